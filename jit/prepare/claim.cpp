#include "jit/prepare/claim.h"

#include <algorithm>

namespace weft::jit {
namespace {

// `region` gives the steadiness of the graph's parameters.
void survey_region(const ir::Graph& graph, const Surroundings& region, const std::vector<ir::OpKind>& kinds,
                   std::map<const ir::Node*, Surroundings>& found) {
  std::vector<Steadiness> steady(graph.definitions.size());
  for (std::size_t i = 0; i < region.operands.size(); ++i)
    steady[graph.parameters[i].id] = region.operands[i];
  for (const ir::Node& node : graph.nodes) {
    Surroundings around{
        {}, region.in_loop || ir::is_loop(node.op()), region.in_map || node.op() == ir::Op::map};
    for (const ir::Value operand : node.operands) around.operands.push_back(steady[operand.id]);
    const bool rearranges = node.kind() == ir::OpKind::view || node.op() == ir::Op::cast;
    Steadiness own = rearranges ? Steadiness::input : region.in_loop ? Steadiness::loop : Steadiness::none;
    for (const Steadiness operand : around.operands) own = std::min(own, operand);
    for (const ir::Value result : node.results) steady[result.id] = own;

    if (std::ranges::count(kinds, node.kind()) > 0 && !ir::is_planner_only(node.op()))
      found.emplace(&node, around);
    if (node.op() == ir::Op::associative_scan) around.operands.clear();
    if (ir::is_loop(node.op())) {
      const ir::LoopLayout layout = ir::LoopLayout::of(node.operation);
      for (int i = 0; i < std::ssize(around.operands); ++i)
        around.operands[i] = i < layout.carries + layout.sequences
                                 ? Steadiness::none
                                 : std::max(around.operands[i], Steadiness::loop);
    }
    for (const auto& inner : node.operation.regions) survey_region(*inner, around, kinds, found);
  }
}

ir::Values claim_or_keep(const Target& target, const Offer& offer) {
  ir::Site site = offer.site;
  if (ir::Values results = target.claim(offer); !results.empty()) return results;
  const DType dtype = site.builder.type(site.operands.front()).dtype;
  if (site.old_node.kind() != ir::OpKind::contraction || !ir::is_half(dtype)) return site.keep();
  for (ir::Value& operand : site.operands) operand = site.builder.cast(operand, f32);
  return {site.builder.cast(claim_or_keep(target, {site, offer.around, offer.real_time}).front(), dtype)};
}

}  // namespace

std::map<const ir::Node*, Surroundings> survey(const ir::Graph& graph, const std::vector<ir::OpKind>& kinds) {
  std::map<const ir::Node*, Surroundings> found;
  survey_region(graph, {std::vector(graph.parameters.size(), Steadiness::input)}, kinds, found);
  return found;
}

ir::Graph claim(ir::Graph graph, ir::Guards& guards, const Target& target, bool real_time,
                const std::vector<ir::OpKind>& kinds) {
  const auto offered = survey(graph, kinds);
  if (offered.empty()) return graph;
  const ir::Rule offer = [&](const ir::Site& site) {
    const auto around = offered.find(&site.old_node);
    return around == offered.end() ? site.keep() : claim_or_keep(target, {site, around->second, real_time});
  };
  return ir::rewrite(graph, guards, offer);
}

}  // namespace weft::jit
