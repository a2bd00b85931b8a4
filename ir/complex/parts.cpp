#include "ir/complex/parts.h"

#include "ir/index.h"

namespace weft::ir::formula {
namespace {

// The value with a last axis of 2 of which `part` shows the elements at `position`, in their order.
Expr sliced_pairs(Expr part, int position) {
  const Graph& graph = part.builder().graph();
  const Node* node = graph.producer(through_reshapes(graph, part.value()));
  if (node == nullptr || node->op() != Op::slice) return {};
  const Expr whole{part.builder(), node->operands.front()};
  const Operation& cut = node->operation;
  const bool is_column =
      cut.axis() == whole.rank() - 1 && whole.extent(-1) == 2 && cut.start() == position && cut.length() == 1;
  return is_column ? whole : Expr();
}

}  // namespace

Parts parts_of(Expr pairs) {
  const int last = pairs.rank() - 1;
  const auto column = [&](int i) { return reshape(slice(pairs, last, i, 1), part(pairs.shape(), 0, last)); };
  return {column(0), column(1)};
}

Expr pairs_behind(Parts z) {
  const Expr pairs = sliced_pairs(z.re, 0);
  const Expr other = sliced_pairs(z.im, 1);
  if (!pairs || !other || pairs.value() != other.value()) return {};
  return reshape(pairs, joined(z.re.shape(), Shape{2}));
}

Expr side_by_side(Parts z) {
  const int last = z.re.rank();
  return concatenate({unsqueeze(z.re, {last}), unsqueeze(z.im, {last})}, last);
}

Expr pairs_of(Parts z) {
  const Expr pairs = pairs_behind(z);
  return pairs ? pairs : side_by_side(z);
}

bool is_zero_part(Expr part) {
  const Node* node = part.producer();
  if (node == nullptr) return false;
  if (node->kind() == OpKind::view || node->op() == Op::cast)
    return is_zero_part({part.builder(), node->operands.front()});
  const std::optional<Literal> number = literal_of(node->operation);
  return number && number->bits == 0;
}

}  // namespace weft::ir::formula
