#include <weft/profiler.h>

#include "ir/diagnostics.h"
#include "jit/watch/profile_report.h"
#include "lazy/io/file.h"

namespace weft {

class Profiler::Recording : public jit::Profile {};

Profiler::Profiler() : recording_(std::make_unique<Recording>()) {}

Profiler::~Profiler() = default;

void Profiler::stop() noexcept { recording_->close(); }

std::vector<KernelProfile> Profiler::kernels() const {
  std::vector<KernelProfile> kernels;
  for (const jit::Profile::Row& row : jit::slowest_first(recording_->data().rows)) {
    kernels.push_back({row.name, row.device, row.lines, row.calls,
                       std::chrono::duration<double>(row.time).count(), row.bytes, row.flops});
  }
  return kernels;
}

std::string Profiler::table() const { return jit::profile_table(recording_->data()); }

void Profiler::save_trace(const std::filesystem::path& path, SourceLine line) const {
  const ir::CallSite site("Profiler::save_trace", line);
  const std::string text = jit::chrome_trace(recording_->data());
  lazy::OutputFile file(path);
  file.write(text.data(), std::ssize(text));
  file.commit();
}

}  // namespace weft
