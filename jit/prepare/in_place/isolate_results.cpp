#include <algorithm>
#include <set>

#include "jit/fusion/storage.h"
#include "jit/prepare/passes.h"

namespace weft::jit {
namespace {

// Which results of a region need no memory of their own.
struct Sharing {
  std::vector<int> in_place;   // For each result, the parameter that it may overwrite, or -1.
  int carries = 0;             // Any of these may also take over another's memory as it is.
  std::vector<int> strided{};  // Results whose place is not dense, which only a generated copy can fill.
};

Sharing sharing_in(const ir::Graph& graph, const ir::Node& node) {
  Sharing sharing{std::vector(node.results.size(), -1)};
  if (ir::is_loop(node.op())) {
    const ir::LoopLayout layout = ir::LoopLayout::of(node.operation);
    sharing.carries = layout.carries;
    for (int i = 0; i < std::ssize(node.results); ++i) {
      if (i < layout.carries) {
        sharing.in_place[i] = i;
      } else if (layout.stacked_along(i) != 0) {
        sharing.strided.push_back(i);
      }
    }
  }
  for (int i = 0; i < std::ssize(node.operands); ++i) {
    if (const auto result = donated_to(graph, node.operands[i])) sharing.in_place[*result] = i;
  }
  return sharing;
}

ir::Graph isolate(ir::Graph graph, const Sharing& sharing) {
  for (ir::Node& node : graph.nodes) {
    for (auto& region : node.operation.regions)
      region = std::make_shared<const ir::Graph>(isolate(*region, sharing_in(graph, node)));
  }
  const auto is_in_place = [&](int result) {
    return sharing.in_place[result] >= 0 &&
           storage_of(graph, graph.results[result]) == graph.parameters[sharing.in_place[result]];
  };
  std::set<ir::Value> taken(graph.parameters.begin() + sharing.carries, graph.parameters.end());
  for (int i = 0; i < sharing.carries; ++i) {
    if (is_in_place(i)) taken.insert(graph.parameters[i]);
  }
  for (int i = 0; i < std::ssize(graph.results); ++i) {
    if (is_in_place(i)) continue;
    ir::Value& result = graph.results[i];
    const ir::Value storage = storage_of(graph, result);
    const bool may_share = graph.producer(storage) == nullptr ? i < sharing.carries && result == storage
                                                              : std::ranges::count(sharing.strided, i) == 0;
    if (!may_share || !taken.insert(storage).second)
      result = graph.add_node({.op = ir::Op::copy}, {result}, {graph.type(result)}).front();
  }
  return graph;
}

}  // namespace

ir::Graph isolate_results(ir::Graph graph) {
  const Sharing none{std::vector(graph.results.size(), -1)};
  return isolate(std::move(graph), none);
}

}  // namespace weft::jit
