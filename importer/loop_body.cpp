#include "importer/loop_body.h"

#include <algorithm>

namespace weft::importer {
namespace {

using ValueNames = std::set<std::string_view>;

bool reads_any(const Node& node, const ValueNames& names) {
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

std::ptrdiff_t count_readers(const Graph& graph, const std::string& name) {
  return std::ranges::count(graph.outputs, name) +
         std::ranges::count_if(graph.nodes, [&](const Node& node) { return reads_any(node, {name}); });
}

std::vector<Node>::iterator find_producer(Graph& graph, std::string_view op, const std::string& name) {
  return std::ranges::find_if(graph.nodes,
                              [&](const Node& node) { return node.op == op && node.outputs == Texts{name}; });
}

// Stacks the list that is input `position` of both the loop and its body, if the body only appends to it.
void stack_list(Node& loop, Graph& body, std::ptrdiff_t position) {
  const auto append = find_producer(body, "SequenceInsert", body.outputs[position - 1]);
  if (append == body.nodes.end() || append->inputs.size() != 2 ||
      append->inputs[0] != body.inputs[position] || append->inputs[1].empty() ||
      count_readers(body, append->inputs[0]) != 1 || count_readers(body, append->outputs[0]) != 1)
    return;
  loop.outputs.resize(body.outputs.size() - 1);
  std::rotate(loop.outputs.begin() + position - 2, loop.outputs.begin() + position - 1, loop.outputs.end());
  loop.inputs.erase(loop.inputs.begin() + position);
  body.inputs.erase(body.inputs.begin() + position);
  body.outputs.erase(body.outputs.begin() + position - 1);
  body.outputs.push_back(append->inputs[1]);
  body.nodes.erase(append);
}

}  // namespace

bool may_end_early(const Graph& body) {
  if (body.inputs.size() < 2 || body.outputs.empty()) return false;
  ValueNames varying(body.inputs.begin(), body.inputs.end());
  varying.erase(body.inputs[1]);  // It is true in every step that runs.
  for (const Node& node : body.nodes) {
    if (reads_any(node, varying)) varying.insert(node.outputs.begin(), node.outputs.end());
    varying.erase("");
  }
  return varying.contains(body.outputs.front());
}

void stack_appended_lists(Graph& graph) {
  for (Node& loop : graph.nodes) {
    if (loop.op != "Loop" || !loop.attributes.contains("body")) continue;
    auto* original = std::get_if<std::shared_ptr<const Graph>>(&loop.attributes.at("body"));
    if (original == nullptr) continue;
    Graph body = **original;
    if (body.inputs.size() != loop.inputs.size() || body.outputs.size() + 1 < body.inputs.size() ||
        loop.outputs.size() >= body.outputs.size())
      continue;
    for (std::ptrdiff_t position = std::ssize(loop.inputs) - 1; position >= 2; --position) {
      if (find_producer(graph, "SequenceEmpty", loop.inputs[position]) != graph.nodes.end())
        stack_list(loop, body, position);
    }
    *original = std::make_shared<const Graph>(std::move(body));
  }
  for (auto node = graph.nodes.begin(); node != graph.nodes.end();) {
    const bool is_unused = node->op == "SequenceEmpty" && node->outputs.size() == 1 &&
                           count_readers(graph, node->outputs[0]) == 0;
    node = is_unused ? graph.nodes.erase(node) : node + 1;
  }
}

}  // namespace weft::importer
