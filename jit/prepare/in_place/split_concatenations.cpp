// A concatenation is a tree of branches in its kernel. So one that only feeds another joins it, which
// balances the tree, and a large one is cut up, since LLVM's time grows faster than the tree.
#include <algorithm>

#include "ir/builder.h"
#include "jit/prepare/passes.h"

namespace weft::jit {
namespace {

constexpr std::ptrdiff_t most_pieces = 32;

class Regrouping {
 public:
  explicit Regrouping(const ir::Graph& graph)
      : is_inner_(graph.definitions.size()), pieces_(is_inner_.size()) {
    const std::vector<int> uses = graph.use_counts();
    for (const ir::Node& node : graph.nodes) {
      if (node.op() != ir::Op::concatenate) continue;
      for (const ir::Value piece : node.operands) {
        const ir::Node* maker = graph.producer(piece);
        is_inner_[piece.id] = maker != nullptr && maker->op() == node.op() && uses[piece.id] == 1 &&
                              maker->operation.axis() == node.operation.axis();
      }
    }
  }

  ir::Values operator()(const ir::Site& site) {
    if (site.operation.op != ir::Op::concatenate) return site.keep();
    ir::Values& pieces = pieces_[site.old_node.result().id];
    for (std::size_t i = 0; i < site.operands.size(); ++i) {
      const int old = site.old_node.operands[i].id;
      const ir::Values more = is_inner_[old] ? std::move(pieces_[old]) : ir::Values{site.operands[i]};
      pieces.insert(pieces.end(), more.begin(), more.end());
    }
    if (is_inner_[site.old_node.result().id]) return {ir::Value{}};
    if (std::ssize(pieces) <= most_pieces) return site.builder.add(site.operation, pieces);
    ir::Values parts;
    for (auto first = pieces.begin(); first != pieces.end();) {
      const auto last = first + std::min(most_pieces, pieces.end() - first);
      parts.push_back(
          site.builder.apply(ir::Op::copy, {site.builder.apply(site.operation, ir::Values(first, last))}));
      first = last;
    }
    return site.builder.add({.op = ir::Op::assemble, .ints = site.operation.ints}, std::move(parts));
  }

 private:
  std::vector<bool> is_inner_;
  std::vector<ir::Values> pieces_;  // Of each concatenation, in the new graph.
};

}  // namespace

ir::Graph split_concatenations(const ir::Graph& graph, ir::Guards& guards) {
  return ir::rewrite(graph, guards,
                     ir::RuleFactory([](const ir::Graph& old_graph) { return Regrouping(old_graph); }));
}

}  // namespace weft::jit
