#include "jit/fusion/spread.h"

#include <algorithm>

#include "ir/size/swelling.h"

namespace weft::jit {

std::vector<Spread> spread_of(const ir::Graph& graph) {
  using ir::OpKind;
  std::vector<Spread> spreads;
  spreads.reserve(graph.definitions.size());
  for (const ir::Graph::Definition& definition : graph.definitions)
    spreads.push_back({false, definition.type.elements()});
  for (const ir::Node& node : graph.nodes) {
    if (node.kind() != OpKind::source && node.kind() != OpKind::elementwise && node.kind() != OpKind::view &&
        node.op() != ir::Op::gather)
      continue;
    Spread& own = spreads[node.result().id];
    const auto is_smaller = [&](ir::Value operand) {
      return spreads[operand.id].is_spread || ir::swelling(own.source, spreads[operand.id].source) > 1;
    };
    if (!std::ranges::all_of(node.operands, is_smaller)) continue;
    own = {true, 1};
    for (const ir::Value operand : node.operands)
      own.source = std::ranges::max(own.source, spreads[operand.id].source, {}, ir::asymptotic);
  }
  return spreads;
}

}  // namespace weft::jit
