#include "jit/target.h"

#include "ir/diagnostics.h"
#include "ir/print.h"
#include "jit/dump/picture.h"
#include "jit/plan/plan.h"
#include "jit/prepare/prepare.h"

namespace weft::jit {

std::unique_ptr<Executable> Target::prepare(Program program) {
  if (program.real_time && limits().gpu)
    ir::fail<DeviceError>("{} cannot run in real time, since its driver locks and allocates; bind on the cpu",
                          name());
  prepare_graph(program, *this);
  const auto prepared = std::make_shared<const Program>(std::move(program));
  PlannedProgram planned = make_plan(*prepared, *this);
  planned.plan.program = prepared;
  return make_executable(std::move(planned.plan), find_or_compile(planned.kernels), *this);
}

std::string Target::list(Program program, Listing listing) {
  const std::vector<ir::Condition> conditions = program.guards.open_conditions();
  prepare_graph(program, *this);
  if (listing == Listing::optimized) return ir::to_string(program.graph, conditions, program.names);
  const PlannedProgram planned = make_plan(program, *this);
  if (listing == Listing::plan) return to_string(planned.plan, program.names);
  if (listing == Listing::dot) return to_dot(program, planned.titles);
  const bool is_llvm_ir = listing == Listing::code && !limits().gpu;
  const std::vector<std::string> headers = kernel_headers(planned, is_llvm_ir ? ";" : "//");
  std::string text;
  for (std::size_t i = 0; i < planned.kernels.size(); ++i) {
    const std::string name = fmt::format("kernel{}", i);
    text += (i == 0 ? "" : "\n") + headers[i];
    text += listing == Listing::kernels ? to_string(planned.kernels[i], name)
                                        : list_kernel(planned.kernels[i], name, listing);
  }
  return text;
}

std::vector<std::shared_ptr<const CompiledKernel>> Target::find_or_compile(
    std::span<const kernel::Kernel> kernels) {
  return kernels_.find_or_compile(kernels, [this](auto missing) { return compile(missing); });
}

}  // namespace weft::jit
