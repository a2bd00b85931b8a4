#include "lazy/transforms/traced_call.h"

#include "ir/passes/passes.h"
#include "lazy/tracing/trace.h"
#include "lazy/tree.h"

namespace weft::lazy {

std::vector<TracedArgument> all_tensors(const detail::Leaves& leaves) {
  std::vector<TracedArgument> arguments;
  for_each_tensor(leaves, [&](const Tensor& leaf, std::size_t position) {
    arguments.push_back({position, type_of(leaf)});
  });
  return arguments;
}

TracedCall trace_call(const detail::TreeFunction& function, detail::Leaves leaves,
                      std::span<const TracedArgument> arguments) {
  Trace trace(ir::CallSite::name(), ir::CallSite::line());
  for (const auto& [position, type] : arguments)
    leaves[position] = trace.add_placeholder(type, Access::node(std::get<Tensor>(leaves[position]))->backend);

  TracedCall call;
  {
    const ir::CallSite::Pause users_code;
    call.result = function(leaves);
  }
  reject_unusable_tensors(call.result, "result");
  std::vector<Tensor> results;
  append_tensors(results, call.result.leaves);
  auto [graph, captures] = trace.close(results);
  call.graph = ir::remove_dead_code(ir::inline_calls(graph, guards()));
  call.captures = std::move(captures);
  return call;
}

}  // namespace weft::lazy
