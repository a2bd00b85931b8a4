#include "importer/loop_body.h"

#include <algorithm>

namespace weft::importer {
namespace {

using Varying = std::set<std::string_view>;

bool reads_any(const Node& node, const Varying& names) {
  const auto is_named = [&](const std::string& name) { return names.contains(name); };
  const auto captures_any = [&](const auto& attribute) {
    const auto* subgraph = std::get_if<std::shared_ptr<const Graph>>(&attribute.second);
    return subgraph != nullptr && (std::ranges::any_of((*subgraph)->outputs, is_named) ||
                                   std::ranges::any_of((*subgraph)->nodes, [&](const Node& inner) {
                                     return reads_any(inner, names);
                                   }));
  };
  return std::ranges::any_of(node.inputs, is_named) || std::ranges::any_of(node.attributes, captures_any);
}

}  // namespace

bool may_end_early(const Graph& body) {
  if (body.inputs.size() < 2 || body.outputs.empty()) return false;
  Varying varying(body.inputs.begin(), body.inputs.end());
  varying.erase(body.inputs[1]);  // It is true in every step that runs.
  for (const Node& node : body.nodes) {
    if (reads_any(node, varying)) varying.insert(node.outputs.begin(), node.outputs.end());
    varying.erase("");
  }
  return varying.contains(body.outputs.front());
}

}  // namespace weft::importer
