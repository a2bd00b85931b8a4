#include "ir/transforms/cotangents.h"

#include <algorithm>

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
  for (const Layer& layer : found->second.layers) total = accumulate(total, layer.joined(target));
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

bool is_zeros(const Graph& graph, Value value) {
  const Node* node = graph.producer(value);
  const std::optional<Literal> filling = node != nullptr ? literal_of(node->operation) : std::nullopt;
  return filling && filling->to_double() == 0;
}

bool is_sparse(const Graph& graph, Value value) {
  const Node* node = graph.producer(value);
  return node != nullptr && node->op() == Op::scatter_reduce && node->operands.size() == 3 &&
         ScatterLayout::of(node->operation).combine == Combine::sum &&
         is_zeros(graph, node->operands.front());
}

Expr accumulate(Expr a, Expr b) {
  if (!a || !b) return a + b;
  Builder& builder = a.builder();
  const DType dtype = a.dtype();
  if (!is_sparse(builder.graph(), b.value())) std::swap(a, b);
  if (!is_sparse(builder.graph(), b.value())) return cast(a, dtype) + cast(b, dtype);
  const Node scatter = *builder.graph().producer(b.value());
  const Exprs operands = exprs_of(builder, scatter.operands);
  return scatter_add(cast(a, dtype), scatter.operation.axis(), operands[1], cast(operands[2], dtype));
}

}  // namespace weft::ir::autodiff
