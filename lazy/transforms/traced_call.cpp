#include "lazy/transforms/traced_call.h"

#include "ir/passes/passes.h"
#include "lazy/tree.h"

namespace weft::lazy {

std::vector<TracedArgument> all_tensors(const detail::Leaves& leaves) {
  std::vector<TracedArgument> arguments;
  for_each_tensor(leaves, [&](const Tensor& leaf, std::size_t position) {
    arguments.push_back({position, type_of(leaf).shape});
  });
  return arguments;
}

TracedCall trace_call(const detail::TreeFunction& function, detail::Leaves leaves,
                      std::span<const TracedArgument> arguments) {
  Trace trace(ir::CallSite::name(), ir::CallSite::line());
  for (const auto& [position, shape] : arguments)
    leaves[position] = trace.add_placeholder(std::get<Tensor>(leaves[position]), shape);

  TracedCall call;
  {
    const ir::CallSite::Pause users_code;
    call.result = function(leaves);
  }
  reject_unusable_tensors(call.result, "result");
  call.closure = trace.close(tensors_of(call.result.leaves));
  return call;
}

ir::Graph TracedCall::graph() const {
  return ir::remove_dead_code(ir::inline_calls(*closure.graph, guards()));
}

}  // namespace weft::lazy
