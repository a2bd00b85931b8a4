#pragma once

#include <array>
#include <chrono>
#include <map>

#include "jit/target/backend.h"

namespace weft::jit {

/// The times of the steps that any thread runs while it is open.
class Profile {
 public:
  /// What it times with.
  using Clock = std::chrono::steady_clock;
  /// It keeps no more events. The rows count them all.
  static constexpr std::size_t most_events = 1'000'000;

  /// All runs of the steps that have one name and the same lines, on one device.
  struct Row {
    std::string name;
    std::string device;
    std::string lines;  ///< Such as "app.cpp:5-7,12 model.cpp:30".
    std::int64_t calls = 0;
    Clock::duration time{};
    double bytes = 0;  ///< See Effort.
    double flops = 0;  ///< Likewise.
  };
  /// One run of one step.
  struct Event {
    Clock::time_point start;
    Clock::duration time;
    std::int32_t row;
    std::int32_t thread;
  };
  /// What has been recorded.
  struct Data {
    std::vector<Row> rows;
    std::vector<Event> events;
  };

  Profile();   ///< Opens it.
  ~Profile();  ///< Closes it.
  Profile(const Profile&) = delete;
  Profile& operator=(const Profile&) = delete;

  /// Ends the recording, unless that has ended.
  void close() noexcept;
  /// All evaluations that have finished so far.
  [[nodiscard]] Data data() const;

  /// Whether any profile is recording.
  static bool is_any_open();
  /// Adds one evaluation to each profile that is.
  static void add_to_open(const Data& evaluation);

 private:
  void add(const Data& evaluation);

  Data data_;
  std::map<std::array<std::string, 3>, std::int32_t> row_numbers_;
};

/// Does what `executable.run` does, and adds its steps to the open profiles with their lines in `recorded`.
Buffers run_profiled(Backend& backend, const Executable& executable, const ir::Graph& recorded,
                     std::span<Buffer> inputs, std::span<const std::int64_t> slots);

}  // namespace weft::jit
