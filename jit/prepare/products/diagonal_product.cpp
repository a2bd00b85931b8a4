#include "jit/prepare/products/diagonal_product.h"

#include "ir/index.h"
#include "ir/matrices.h"
#include "jit/target/offer.h"

namespace weft::jit {
namespace {

using ir::Op;
using ir::formula::Expr;

// Below this, tiles are as fast as the passes that look for infinities.
constexpr double least_diagonal_side = 64;
// Of the ops that a proof goes through.
constexpr int deepest_diagonal_proof = 12;

// Follows the element at an index through the ops that make it.
struct DiagonalProof {
  const ir::Graph& graph;
  ir::Size offset;  // The column less the row.

  [[nodiscard]] ir::Index of_operand(const ir::Node& node, int operand, const ir::Index& index) const {
    return node.kind() == ir::OpKind::view
               ? ir::viewed_index(graph, node, index)
               : ir::broadcast_index(index, graph.type(node.operands[operand]).shape);
  }

  // The element of an integer, up to a multiple of 2^32, if it follows from the index alone.
  [[nodiscard]] std::optional<ir::Size> position(ir::Value value, const ir::Index& index, int depth) const {
    const ir::Node* node = graph.producer(value);
    const DType dtype = graph.type(value).dtype;
    if (node == nullptr || depth == 0 || (dtype != i64 && dtype != i32)) return std::nullopt;
    if (node->op() == Op::iota) return index.front();
    if (node->op() == Op::full) return is_zero(*node) ? std::optional<ir::Size>(0) : std::nullopt;
    if (node->kind() == ir::OpKind::view)
      return position(node->operands[0], of_operand(*node, 0, index), depth - 1);
    return node->op() == Op::sub ? difference(*node, index, depth) : std::nullopt;
  }

  [[nodiscard]] std::optional<ir::Size> difference(const ir::Node& node, const ir::Index& index,
                                                   int depth) const {
    const auto first = position(node.operands[0], of_operand(node, 0, index), depth - 1);
    const auto second = position(node.operands[1], of_operand(node, 1, index), depth - 1);
    return first && second ? std::optional(*first - *second) : std::nullopt;
  }

  static bool is_zero(const ir::Node& full) {
    const auto number = ir::literal_of(full.operation);
    return number && number->to_double() == 0;
  }

  // Whether the element is false, 0 or NaN unless `offset` is 0.
  [[nodiscard]] bool vanishes(ir::Value value, const ir::Index& index, int depth) const {
    const ir::Node* node = graph.producer(value);
    if (node == nullptr || depth == 0) return false;
    const auto operand = [&](int i) {
      return vanishes(node->operands[i], of_operand(*node, i, index), depth - 1);
    };
    // clang-format off
    switch (node->op()) {
      case Op::full:  return is_zero(*node);
      case Op::equal: return difference(*node, index, depth) == offset || difference(*node, index, depth) == -offset;
      case Op::cast:  return graph.type(node->operands[0]).dtype == bool_ && operand(0);
      case Op::neg:   return operand(0);
      case Op::add:   return operand(0) && operand(1);
      case Op::mul:   return operand(0) || operand(1);
      case Op::where: return operand(2) && (operand(0) || operand(1));
      default:        return node->kind() == ir::OpKind::view && operand(0);
    }
    // clang-format on
  }
};

// Whether `x` is one such matrix, apart from axes of length 1.
bool is_large_diagonal(Expr x) {
  const ir::Size side = x.extent(-1);
  if (ir::nominal(side) < least_diagonal_side || x.type().elements() != side * side) return false;
  const ir::Index square = ir::make_full_index({side, side});
  const DiagonalProof proof{x.builder().graph(), square[1] - square[0]};
  return proof.vanishes(x.value(), ir::reshaped_index(square, {side, side}, x.shape()),
                        deepest_diagonal_proof);
}

// The product of matrices `x` and a `diagonal` one, which sums over the same `axis` of x as it scales.
Expr scaled_along(Expr x, int axis, Expr diagonal) {
  using namespace ir::formula;
  const AxisList summed{axis == x.rank() - 1 ? 0 : 1};
  const Expr greatest = reduce_keeping(Op::reduce_max, diagonal, summed);
  const Expr factors = where(less(0, greatest), greatest, reduce_keeping(Op::reduce_min, diagonal, summed));
  const Expr spoils = cast(~is_finite(x), i32);
  // Adding 0 turns -0 into 0, as a sum does.
  return where(less(spoils, sum_keeping(spoils, {axis})), not_a_number, factors * x + 0);
}

}  // namespace

std::optional<ir::Value> scale_by_diagonal(const ir::Site& site) {
  const Expr left(site.builder, site.operands.front());
  const Expr right(site.builder, site.operands.back());
  if (site.operation.op != Op::matmul || (left.dtype() != f32 && left.dtype() != f64) || right.rank() != 2)
    return std::nullopt;
  const bool scales_rows = is_large_diagonal(left);
  if (!scales_rows && !is_large_diagonal(right)) return std::nullopt;
  with_choice(site, "is a scaling, since one factor is diagonal");
  if (!scales_rows) return scaled_along(left, left.rank() - 1, right).value();
  ir::Shape shape = left.shape();
  shape.back() = right.extent(-1);
  return reshape(scaled_along(right, 0, reshape(left, {left.extent(-1), left.extent(-1)})), shape).value();
}

}  // namespace weft::jit
