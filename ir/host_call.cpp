// The integers of a host_call are its flag, the number of outputs, the dtype and the rank of each, and then
// the bytes of its name. Its sizes are the outputs' extents.
#include "ir/host_call.h"

#include "ir/external.h"
#include "ir/passes/passes.h"

namespace weft::ir {
namespace {

void silence(Graph& graph) {
  for (Node& node : graph.nodes) node.operation = without_effects(std::move(node.operation));
  graph.has_effects = false;
  if (graph.identity != 0) graph.identity = ~graph.identity;  // It is another function now.
}

}  // namespace

HostCallLayout HostCallLayout::of(const Operation& call) {
  HostCallLayout layout{{}, std::vector<Type>(call.ints[1]), call.ints[0] != 0};
  auto number = call.ints.begin() + 2;
  auto extent = call.sizes.begin();
  for (Type& output : layout.outputs) {
    output = {static_cast<DType>(number[0]), {extent, extent + number[1]}};
    extent += number[1];
    number += 2;
  }
  for (; number != call.ints.end(); ++number) layout.name += static_cast<char>(*number);
  return layout;
}

Operation HostCallLayout::operation() const {
  Operation call{.op = Op::host_call, .ints = {is_ordered ? 1 : 0, std::ssize(outputs)}};
  for (const Type& output : outputs) {
    call.ints.insert(call.ints.end(), {static_cast<std::int64_t>(output.dtype), output.rank()});
    call.sizes.insert(call.sizes.end(), output.shape.begin(), output.shape.end());
  }
  call.ints.insert(call.ints.end(), name.begin(), name.end());
  return call;
}

Operation without_effects(Operation operation) {
  if (!has_effect(operation)) return operation;
  if (operation.op == Op::host_call) operation.set(Attr::ordered, 0);
  if (operation.external) {
    External pure = *operation.external;
    pure.is_ordered = false;
    operation.external = std::make_shared<const External>(std::move(pure));
  }
  for (auto& region : operation.regions) {
    Graph silent = *region;
    silence(silent);
    region = std::make_shared<const Graph>(std::move(silent));
  }
  return operation;
}

Graph without_effects(Graph graph) {
  silence(graph);
  return remove_dead_code(graph);
}

}  // namespace weft::ir
