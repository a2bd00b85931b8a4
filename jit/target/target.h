#pragma once

#include "jit/kernel/kernel.h"
#include "jit/runtime/device.h"
#include "jit/target/backend.h"
#include "jit/target/kernel_cache.h"
#include "jit/target/machine.h"
#include "jit/target/offer.h"

namespace weft::jit {

struct Scheduler;

/// A pass over a graph that only some targets run.
struct Pass {
  std::string_view name;
  std::function<ir::Graph(ir::Graph, ir::Guards&, const Machine&)> run;
};

/// A backend that generates code. It supplies the pieces below; fusion, scheduling, the memory plan and the
/// kernel cache are the same for all such backends.
class Target : public Backend, public DeviceMemory {
 public:
  [[nodiscard]] bool compiles() const final { return true; }
  [[nodiscard]] std::unique_ptr<Executable> prepare(Computation computation) final;
  [[nodiscard]] std::string list(Computation computation, Listing listing) final;

  /// The machine that plans are made for.
  [[nodiscard]] virtual const Machine& machine() const = 0;
  /// See jit/lower/scheduler.h.
  [[nodiscard]] virtual const Scheduler& scheduler() const = 0;
  /// Its own passes, which run once products and loops have their strategies.
  [[nodiscard]] virtual std::vector<Pass> passes() const { return {}; }
  /// Throws DeviceError if it cannot run a plan without locks and allocation.
  virtual void require_real_time() const {}
  /// The values that stand for the results of the op on offer, or nothing to leave it to generated code. It
  /// is offered each composite before that expands, and each contraction and Op::argsort. It must take the
  /// last.
  [[nodiscard]] virtual ir::Values claim(const Offer& offer) const = 0;

  /// Machine code for each of `kernels`. It counts in kernels_built those that a DiskCache did not have.
  [[nodiscard]] virtual std::vector<std::shared_ptr<const CompiledKernel>> compile(
      std::span<const kernel::Kernel* const> kernels) = 0;
  /// The kernel at Listing::code or Listing::assembly.
  [[nodiscard]] virtual std::string list_kernel(const kernel::Kernel& kernel, std::string_view name,
                                                Listing listing) = 0;
  /// What begins a comment at Listing::code.
  [[nodiscard]] virtual std::string_view comment_mark() const { return "//"; }

 private:
  std::vector<std::shared_ptr<const CompiledKernel>> find_or_compile(std::span<const kernel::Kernel> kernels);

  KernelCache kernels_;
};

}  // namespace weft::jit
