#include "ir/transforms/cotangents.h"

#include <algorithm>
#include <ranges>

#include "ir/index.h"
#include "ir/scatter.h"

namespace weft::ir::autodiff {

void Cotangents::add(Expr target, Expr term) {
  if (!term) return;
  Expr& whole = sums_[target.value()].whole;
  whole = accumulate(whole, sum_to(term, target.shape()));
}

void Cotangents::add_part(Expr target, int axis, const Size& start, Expr piece) {
  std::vector<Layer>& layers = sums_[target.value()].layers;
  const Part part{start, piece};
  for (Layer& layer : layers) {
    if (layer.axis == axis && layer.insert(part)) return;
  }
  layers.push_back({axis, {part}});
}

Expr Cotangents::total(Expr target) const {
  const auto found = sums_.find(target.value());
  if (found == sums_.end()) return {};
  Expr total = found->second.whole;
  for (const Layer& layer : found->second.layers) total = layer.added_to(total, target);
  return total;
}

bool Cotangents::Layer::insert(const Part& part) {
  const auto precedes = [&](const Part& a, const Part& b) {
    return provably_at_most(a.start + a.piece.extent(axis), b.start);
  };
  const auto next = std::ranges::find_if_not(parts, [&](const Part& other) { return precedes(other, part); });
  if (next == parts.end() || precedes(part, *next)) {
    parts.insert(next, part);
    return true;
  }
  if (next->start != part.start || next->piece.extent(axis) != part.piece.extent(axis)) return false;
  next->piece = next->piece + part.piece;
  return true;
}

Expr Cotangents::Layer::joined(Expr target) const {
  Exprs pieces;
  Size end = 0;
  Shape gap = target.shape();
  const auto fill_up_to = [&](const Size& position) {
    gap[axis] = position - end;
    if (gap[axis] != 0) pieces.push_back(target.filled(0, gap));
  };
  for (const auto& [start, piece] : parts) {
    fill_up_to(start);
    pieces.push_back(piece);
    end = start + piece.extent(axis);
  }
  fill_up_to(target.extent(axis));
  return concatenate(pieces, axis);
}

// A thin part, such as the first row of a table that a loop carries, is worth an update of its own.
Expr Cotangents::Layer::added_to(Expr total, Expr target) const {
  constexpr double thinnest_joined = 1.0 / 16;
  const auto& [start, piece] = parts.front();
  const Size length = piece.extent(axis);
  if (!total || parts.size() > 1 || asymptotic(length) >= thinnest_joined * asymptotic(target.extent(axis)))
    return accumulate(total, joined(target));
  return op({.op = Op::update_slice, .ints = {axis}},
            {total, total.integer(start), slice(total, axis, start, length) + piece});
}

bool is_zeros(const Graph& graph, Value value) {
  const Node* node = graph.producer(value);
  const std::optional<Literal> filling = node != nullptr ? literal_of(node->operation) : std::nullopt;
  return filling && filling->to_double() == 0;
}

std::optional<std::vector<Node>> sparse_terms(const Graph& graph, Value value) {
  std::vector<const Node*> scatters;
  for (; !is_zeros(graph, value); value = graph.producer(value)->operands.front()) {
    const Node* node = graph.producer(value);
    if (node != nullptr && node->op() == Op::reshape) continue;
    if (node == nullptr || node->op() != Op::scatter_reduce || node->operands.size() != 3)
      return std::nullopt;
    const ScatterLayout layout = ScatterLayout::of(node->operation);
    if (layout.combine != Combine::sum || !layout.include_self) return std::nullopt;
    scatters.push_back(node);
  }
  std::vector<Node> terms;
  for (const Node* scatter : scatters | std::views::reverse) terms.push_back(*scatter);
  return terms;
}

Expr scatter_like(const Graph& graph, const Node& scatter, Expr total, Expr index, Expr updates) {
  const Expr into = reshape(total, graph.type(scatter.result()).shape);
  return reshape(scatter_add(into, scatter.operation.axis(), index, cast(updates, total.dtype())),
                 total.shape());
}

bool is_sparse(const Graph& graph, Value value) {
  const auto terms = sparse_terms(graph, value);
  return terms && !terms->empty();
}

Expr accumulate(Expr a, Expr b) {
  if (!a || !b) return a + b;
  Builder& builder = a.builder();
  const DType dtype = a.dtype();
  if (!is_sparse(builder.graph(), b.value())) std::swap(a, b);
  const std::vector<Node> terms = sparse_terms(builder.graph(), b.value()).value_or(std::vector<Node>());
  Expr total = cast(a, dtype);
  for (const Node& term : terms)
    total =
        scatter_like(builder.graph(), term, total, {builder, term.operands[1]}, {builder, term.operands[2]});
  return terms.empty() ? total + cast(b, dtype) : total;
}

}  // namespace weft::ir::autodiff
