#include "jit/prepare/products/contractions.h"

#include <algorithm>

#include "ir/index.h"
#include "jit/prepare/products/convolution.h"

namespace weft::jit {
namespace {

using ir::Value;

// Even a few columns beat as many dot products, once those are this long and this many.
constexpr double least_narrow_columns = 2;
constexpr double least_narrow_side = 64;
// In elements. A sum of products that is unrolled further is slow, however many registers there are.
constexpr int most_unrolled = 256;
// A launch to pack costs as much as a product that fills the registers so many times.
constexpr double packing_launch_fills = 16;
// Packing reads and writes each element once, which fewer rows do not repay.
constexpr double least_packing_rows = 4;

Value lower_matmul(const ir::Site& site, const Surroundings& around, const Machine& machine) {
  ir::Builder& builder = site.builder;
  const Value left = site.operands[0];
  const Value right = site.operands[1];
  const MatmulSizes sizes(builder.type(left), builder.type(right));
  // A recurrence A * x is fastest as its transpose, which packs A and not x.
  if (around.in_loop && around.operands[0] != Steadiness::none &&
      sizes.columns < MatmulSizes::least_tiled_side) {
    const Value x = builder.matrix_transpose(right);
    const Value a = builder.matrix_transpose(left);
    if (MatmulSizes(builder.type(x), builder.type(a)).repays_tiling(Packing::before_loop, machine)) {
      with_choice(site,
                  "runs transposed in register tiles, since its left operand is the same in every step");
      return builder.matrix_transpose(tile_matmul(builder, x, a, Packing::before_loop, machine));
    }
  }

  const Packing packing = packing_of(builder.type(right), around);
  const auto summed = [&](const char* choice) {
    return sum_of_products(with_choice(site, choice), left, right);
  };
  const auto tiled = [&](const char* choice) {
    return tile_matmul(with_choice(site, choice), left, right, packing, machine);
  };
  if (!sizes.repays_tiling(packing, machine))
    return summed("is a sum of products, since it is too small for tiles");
  if (packing == Packing::before_loop)
    return tiled("runs in register tiles, packed before the loop, since no step changes its right operand");
  if (packing == Packing::once)
    return tiled("runs in register tiles, packed once, since its right operand is an input");
  if (sizes.rows < least_packing_rows)
    return summed("is a sum of products, since too few rows repay packing");
  return tiled("runs in register tiles, packed on every run, since its right operand is computed or batched");
}

Value lower_conv(const ir::Site& site, const Surroundings& around, const Machine& machine) {
  const Convolution conv{ir::ConvLayout::of(site.operation), site.operands[0], site.operands[1]};
  if (!repays_tiles(site.builder.graph(), conv))
    return expand_conv(
        with_choice(site, "is a sum over windows, since it has too few channels or pixels for tiles"), conv);
  return tile_conv(with_choice(site, "runs in register tiles, with its channels last"), conv,
                   around.operands[1] != Steadiness::none, machine);
}

}  // namespace

MatmulSizes::MatmulSizes(const ir::Type& left, const ir::Type& right)
    : rows(ir::nominal(rows_per_right_matrix(left, right))),
      depth(ir::nominal(left.shape.back())),
      columns(ir::nominal(right.shape.back())) {}

bool MatmulSizes::repays_tiling(Packing packing, const Machine& machine) const {
  const bool is_deep =
      std::min(rows, columns) >= least_packing_rows && depth >= least_narrow_side * least_narrow_side;
  const bool is_long =
      is_deep || (columns >= least_narrow_columns && std::min(rows, depth) >= least_narrow_side);
  if (!is_long && std::min(depth, columns) < least_tiled_side) return false;
  const double in_registers =
      std::min(machine.vector_registers * machine.lanes(sizeof(float)), most_unrolled);
  const double multiplies = rows * depth * columns;
  return packing == Packing::before_loop ? multiplies > in_registers
                                         : multiplies >= packing_launch_fills * in_registers;
}

Packing packing_of(const ir::Type& right, const Surroundings& around) {
  if (around.in_loop && around.operands[1] != Steadiness::none) return Packing::before_loop;
  // Outside a loop, a batch of matrices is rarely weights, and often keys that the next call replaces.
  return around.operands[1] == Steadiness::input && right.rank() == 2 ? Packing::once : Packing::each_run;
}

bool has_known_size(const ir::Type& right, const Surroundings& around) {
  return !around.in_loop || ir::product(std::span(right.shape).last(2)).is_constant();
}

Value sum_of_products(ir::Builder& builder, Value left, Value right) {
  const Value rows = builder.unsqueeze(left, std::vector<std::int64_t>{builder.type(left).rank()});
  const Value columns = builder.unsqueeze(right, std::vector<std::int64_t>{builder.type(right).rank() - 2});
  const Value products = builder.apply(ir::Op::mul, {rows, columns});
  return builder.reduce(ir::Op::reduce_sum, products, {builder.type(products).rank() - 2});
}

Value lower_contraction(const ir::Site& site, const Surroundings& around, const Machine& machine) {
  return (site.operation.op == ir::Op::matmul ? lower_matmul : lower_conv)(site, around, machine);
}

}  // namespace weft::jit
