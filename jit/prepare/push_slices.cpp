// Fusion computes an inlined value only where it is read, but a stored one in full. So slices move up past
// the reductions and contractions whose readers all take the same part.
#include <algorithm>
#include <map>
#include <optional>
#include <ranges>

#include "ir/size/swelling.h"
#include "jit/prepare/cuts.h"
#include "jit/prepare/passes.h"

namespace weft::jit {
namespace {

// For each value, whether it is a reduction or a contraction, or is made from one without a loop between.
std::vector<bool> follows_stored_work(const ir::Graph& graph) {
  std::vector<bool> follows(graph.definitions.size());
  for (const ir::Node& node : graph.nodes) {
    if (node.kind() == ir::OpKind::control) continue;
    follows[node.result().id] =
        node.kind() == ir::OpKind::reduction || node.kind() == ir::OpKind::contraction ||
        std::ranges::any_of(node.operands, [&](ir::Value operand) { return follows[operand.id]; });
  }
  return follows;
}

// Whether `node` multiplies a large value that later ops want whole. Unsliced, they can all run in blocks.
bool is_chained(const ir::Graph& graph, const ir::Node& node, std::span<const std::optional<Cuts>> wanted) {
  if (node.op() != ir::Op::matmul || wanted[node.operands.front().id] != Cuts()) return false;
  const ir::Size elements = graph.type(node.operands.front()).elements();
  return graph.producer(node.operands.front()) != nullptr &&
         ir::is_worth_recomputing(
             elements, std::min(ir::swelling(elements, graph.type(node.result()).elements()),
                                ir::swelling(elements, graph.type(node.operands.back()).elements())));
}

class SlicePusher {
 public:
  explicit SlicePusher(const ir::Graph& graph) : graph_(&graph), computed_(graph.definitions.size()) {
    const std::vector<bool> is_worthwhile = follows_stored_work(graph);
    std::vector<std::optional<Cuts>> wanted(graph.definitions.size());  // By all readers so far.
    for (const ir::Value result : graph.results) wanted[result.id].emplace();
    for (const ir::Node& node : graph.nodes | std::views::reverse) {
      if (node.kind() != ir::OpKind::control && is_worthwhile[node.result().id]) {
        const Cuts own = wanted[node.result().id].value_or(Cuts());
        if (!own.empty() && !is_chained(graph, node, wanted))
          computed_[node.result().id] = CutPaths(graph, node).passable(own);
      }
      for (int i = 0; i < std::ssize(node.operands); ++i) {
        std::optional<Cuts>& all = wanted[node.operands[i].id];
        const Cuts read = cuts_read(node, i);
        if (!all) all = read;
        std::erase_if(*all, [&](const Cut& cut) { return std::ranges::count(read, cut) == 0; });
      }
    }
  }

  ir::Values operator()(const ir::Site& site) {
    const ir::Node& node = site.old_node;
    if (node.kind() == ir::OpKind::control) return site.keep();
    ir::Values operands = site.operands;
    for (int i = 0; i < std::ssize(operands); ++i) {
      Cuts rest = cuts_read(node, i);
      const Cuts& done = computed_[node.operands[i].id];
      std::erase_if(rest, [&](const Cut& cut) { return std::ranges::count(done, cut) > 0; });
      operands[i] = slice_by(site.builder, operands[i], rest, parts_);
    }
    if (node.op() == ir::Op::slice) return operands;
    return {apply_to_parts(site.builder, site.operation, operands, computed_[node.result().id], parts_)};
  }

 private:
  // The part of an operand that `node` reads.
  Cuts cuts_read(const ir::Node& node, int operand) {
    if (node.kind() == ir::OpKind::control) return {};
    const Cuts& own = computed_[node.result().id];
    Cuts cuts = own.empty() ? Cuts() : CutPaths(*graph_, node).of_operand(operand, own);
    if (node.op() != ir::Op::slice) return cuts;
    const ir::Operation& slice = node.operation;
    const auto [known, is_new] =
        numbers_.try_emplace({slice.start(), slice.length(), slice.step()}, static_cast<int>(parts_.size()));
    if (is_new) parts_.push_back({slice.start(), slice.length(), slice.step()});
    cuts.push_back({slice.axis(), known->second});
    return cuts;
  }

  const ir::Graph* graph_;
  std::vector<Cuts> computed_;  // For each value, the part of it that the new graph has.
  std::vector<Part> parts_;
  std::map<std::vector<ir::Size>, int, ir::SizeOrder> numbers_;  // Of the parts, by start, length and step.
};

}  // namespace

ir::Graph push_slices(const ir::Graph& graph, ir::Guards& guards) {
  return ir::rewrite(graph, guards,
                     ir::RuleFactory([](const ir::Graph& old_graph) { return SlicePusher(old_graph); }));
}

}  // namespace weft::jit
