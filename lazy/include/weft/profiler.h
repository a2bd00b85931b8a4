#pragma once

#include <weft/error.h>

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

namespace weft {

/// All runs of the kernels, library calls or copies that have one name and the same lines.
struct KernelProfile {
  std::string name;        ///< Made of its dearest ops, such as "matmul_add_gelu".
  std::string device;      ///< Where it ran.
  std::string lines;       ///< Of its ops, such as "app.cpp:5-7,12 model.cpp:30".
  std::int64_t calls = 0;  ///< How often it ran.
  double seconds = 0;      ///< In all calls, as are the next two.
  double bytes = 0;        ///< Of the elements that it reads and writes, each counted once in a call.
  double flops = 0;        ///< Float ops, with two for a multiply-add. NaN where data decides how many.
};

/// Times every kernel that any thread runs, from its construction until stop(). Ops are lazy, so evaluate
/// them before that. Any thread may use it, and several may record at once.
class Profiler {
 public:
  [[nodiscard]] Profiler();  ///< Begins to record.
  ~Profiler();               ///< Stops.
  Profiler(const Profiler&) = delete;
  Profiler& operator=(const Profiler&) = delete;

  /// Ends the recording, and keeps what it has.
  void stop() noexcept;

  /// What has run so far, with the kernel that took longest first.
  [[nodiscard]] std::vector<KernelProfile> kernels() const;
  /// The same as text.
  [[nodiscard]] std::string table() const;
  /// Writes the first million runs as a Chrome trace, which Perfetto opens. A failure is a FormatError.
  void save_trace(const std::filesystem::path& path, SourceLine line = SourceLine::current()) const;

 private:
  class Recording;
  std::unique_ptr<Recording> recording_;
};

}  // namespace weft
