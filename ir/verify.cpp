#include "ir/verify.h"

#include "ir/diagnostics.h"
#include "ir/infer.h"

namespace weft::ir {

void verify(const Graph& graph) {
  std::vector<bool> defined(graph.definitions.size());
  const auto in_range = [&](Value value) { return value.id >= 0 && value.id < std::ssize(defined); };
  const auto define = [&](Value value, const Node* producer) {
    ensure(in_range(value) && !defined[value.id], "a value is defined twice");
    ensure(graph.producer(value) == producer, "a value names the wrong producer");
    defined[value.id] = true;
  };
  const auto use = [&](Value value) {
    ensure(in_range(value) && defined[value.id], "a value is used before it is defined");
    return &graph.type(value);
  };

  Guards guards;
  for (const Value parameter : graph.parameters) define(parameter, nullptr);
  for (const Node& node : graph.nodes) {
    std::vector<const Type*> operands;
    for (const Value operand : node.operands) operands.push_back(use(operand));
    for (const auto& region : node.operation.regions) verify(*region);
    const std::vector<Type> types = infer(node.operation, operands, guards);
    ensure(types.size() == node.results.size(), "a node has the wrong number of results");
    for (std::size_t i = 0; i < types.size(); ++i) {
      define(node.results[i], &node);
      const Type& stated = graph.type(node.results[i]);
      ensure(stated.dtype == types[i].dtype && same_shape(stated.shape, types[i].shape, guards),
             "a value does not have the type that its op gives");
    }
  }
  for (const Value result : graph.results) use(result);
}

}  // namespace weft::ir
