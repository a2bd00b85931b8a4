#pragma once

#include "jit/target/target.h"
#include "lazy/pending/node.h"

namespace weft::testing {

/// A device that does what the CPU does, but for what a subclass overrides.
class CpuWrapper : public jit::Target {
 public:
  /// A new `Subclass` as a device. It is never freed, like all others.
  template <class Subclass>
  static Device make(auto... arguments) {
    static auto& all = *new std::vector<Subclass*>;
    return lazy::Access::device(*all.emplace_back(new Subclass(std::move(arguments)...)));
  }

  [[nodiscard]] const jit::Machine& machine() const override { return cpu_.machine(); }
  [[nodiscard]] const jit::Scheduler& scheduler() const override { return cpu_.scheduler(); }
  [[nodiscard]] std::vector<jit::Pass> passes() const override { return cpu_.passes(); }
  [[nodiscard]] ir::Values claim(const jit::Offer& offer) const override { return cpu_.claim(offer); }
  [[nodiscard]] std::vector<std::shared_ptr<const jit::CompiledKernel>> compile(
      std::span<const jit::kernel::Kernel* const> kernels) override {
    return cpu_.compile(kernels);
  }
  [[nodiscard]] std::string list_kernel(const jit::kernel::Kernel& kernel, std::string_view called,
                                        jit::Listing listing) override {
    return cpu_.list_kernel(kernel, called, listing);
  }
  [[nodiscard]] jit::Buffer allocate(std::int64_t bytes) override { return cpu_.allocate(bytes); }
  void copy(jit::Address to, jit::Address from, std::int64_t bytes) override { cpu_.copy(to, from, bytes); }
  void read(void* to, jit::Address from, std::int64_t bytes) override { cpu_.read(to, from, bytes); }

 private:
  jit::Target& cpu_ = dynamic_cast<jit::Target&>(jit::find_backend("cpu"));
};

}  // namespace weft::testing
