#include <algorithm>
#include <map>

#include "ir/builder.h"
#include "ir/index.h"
#include "jit/prepare/passes.h"
#include "jit/prepare/products/convolution.h"
#include "jit/prepare/products/tiled_matmul.h"

namespace weft::jit {
namespace {

using ir::Op;
using ir::Value;

// With a shorter side, a tile would be mostly padding or mostly overhead.
constexpr double least_tiled_side = 8;
// Even a few columns beat as many dot products, once those are this long and this many.
constexpr double least_narrow_columns = 2;
constexpr double least_narrow_side = 64;
// Fewer multiplies than this do not repay a launch to pack, nor fewer rows the packing itself.
constexpr double least_tiled_multiplies = 16 * 16 * 16;
constexpr double least_packing_rows = 4;
// In a loop, what is packed beforehand pays as soon as the product is too large for registers.
constexpr double least_looped_multiplies = 17 * 17;
// In elements. A packed matrix up to this size is still in the L2 cache when it is read.
constexpr double largest_repacked = 128 << 10;
// With so many rows, tiles repay the packing of any matrix and are as fast as a library. They also fuse.
constexpr double least_repacking_rows = 128;
// A GPU library's launch costs as much as this many multiplies do in the kernel of a loop.
constexpr double least_gpu_library_multiplies = 64 * 64 * 64;

// For how long a value stays the same.
enum class Steadiness : std::uint8_t {
  none,
  loop,   // Through all steps of the innermost loop.
  input,  // As long as some input of the graph lives: it is that input, rearranged or converted.
};

// What the surroundings of a matmul say about it.
struct Surroundings {
  Steadiness left;
  Steadiness right;
  bool in_loop;
  bool in_map;  // A map is one kernel, and so calls no library.
};

void survey(const ir::Graph& graph, const std::vector<Steadiness>& parameters, bool in_loop, bool in_map,
            std::map<const ir::Node*, Surroundings>& found) {
  std::vector<Steadiness> steady(graph.definitions.size());
  for (std::size_t i = 0; i < parameters.size(); ++i) steady[graph.parameters[i].id] = parameters[i];
  for (const ir::Node& node : graph.nodes) {
    std::vector<Steadiness> operands;
    for (const Value operand : node.operands) operands.push_back(steady[operand.id]);
    const bool rearranges = node.kind() == ir::OpKind::view || node.op() == Op::cast;
    Steadiness own = rearranges ? Steadiness::input : in_loop ? Steadiness::loop : Steadiness::none;
    for (const Steadiness operand : operands) own = std::min(own, operand);
    for (const Value result : node.results) steady[result.id] = own;

    if (node.kind() == ir::OpKind::contraction)
      found.emplace(&node, Surroundings{operands[0], operands[1], in_loop, in_map});
    if (ir::is_loop(node.op())) {
      const ir::LoopLayout layout = ir::LoopLayout::of(node.operation);
      for (int i = 0; i < std::ssize(operands); ++i)
        operands[i] = i < layout.carries + layout.sequences ? Steadiness::none
                                                            : std::max(operands[i], Steadiness::loop);
    }
    for (const auto& region : node.operation.regions)
      survey(*region, operands, in_loop || ir::is_loop(node.op()), in_map || node.op() == Op::map, found);
  }
}

// The extents of a matmul, with every symbol taken as large.
struct MatmulSizes {
  MatmulSizes(const ir::Type& left, const ir::Type& right)
      : rows(ir::nominal(rows_per_right_matrix(left, right))),
        depth(ir::nominal(left.shape.back())),
        columns(ir::nominal(right.shape.back())) {}

  [[nodiscard]] bool repays_tiling(bool packed_before_loop) const {
    const bool is_long = columns >= least_narrow_columns && std::min(rows, depth) >= least_narrow_side;
    return (is_long || std::min(depth, columns) >= least_tiled_side) &&
           rows * depth * columns >= (packed_before_loop ? least_looped_multiplies : least_tiled_multiplies);
  }

  double rows;
  double depth;
  double columns;
};

// A matmul is a sum over a broadcast product, and fusion stores neither.
Value sum_of_products(ir::Builder& builder, Value left, Value right) {
  const Value rows = builder.unsqueeze(left, std::vector<std::int64_t>{builder.type(left).rank()});
  const Value columns = builder.unsqueeze(right, std::vector<std::int64_t>{builder.type(right).rank() - 2});
  const Value products = builder.apply(Op::mul, {rows, columns});
  return builder.reduce(Op::reduce_sum, products, {builder.type(products).rank() - 2});
}

// The builder, with what it adds from now on marked with `choice` for the plan's dump.
ir::Builder& choose(const ir::Site& site, const char* choice) {
  ir::Origin origin = site.operation.origin;
  origin.choice = choice;
  site.builder.set_origin(origin);
  return site.builder;
}

Value lower_matmul(const ir::Site& site, Surroundings around, const Machine& machine, bool is_claimed) {
  ir::Builder& builder = site.builder;
  const Value left = site.operands[0];
  const Value right = site.operands[1];
  const std::vector<ir::Type> types = builder.graph().types(site.operands);
  const MatmulSizes sizes(types[0], types[1]);
  // A library would keep a loop out of one kernel, which costs dear if a symbolic size turns out small.
  const bool is_known = !around.in_loop || ir::product(std::span(types[1].shape).last(2)).is_constant();
  const auto summed = [&](const char* choice) { return sum_of_products(choose(site, choice), left, right); };
  if (machine.gpu) {
    if (std::min(sizes.depth, std::max(sizes.rows, sizes.columns)) < least_tiled_side ||
        sizes.rows * sizes.depth * sizes.columns < least_gpu_library_multiplies)
      return summed("is a sum of products, since it is too small for a library");
    if (!is_claimed) return summed("is a sum of products, since no library here takes its type");
    if (!is_known || around.in_map) return summed("is a sum of products, which lets its loop be one kernel");
    choose(site, "goes to a library, since it is large");
    return site.keep().front();
  }
  // A recurrence A * x is fastest as its transpose, which packs A and not x.
  if (around.in_loop && around.left != Steadiness::none && sizes.columns < least_tiled_side) {
    const Value x = builder.matrix_transpose(right);
    const Value a = builder.matrix_transpose(left);
    if (MatmulSizes(builder.type(x), builder.type(a)).repays_tiling(true)) {
      choose(site, "runs transposed in register tiles, since its left operand is the same in every step");
      return builder.matrix_transpose(tile_matmul(builder, x, a, Packing::before_loop, machine));
    }
  }

  const auto tiled = [&](Packing packing, const char* choice) {
    return tile_matmul(choose(site, choice), left, right, packing, machine);
  };
  const bool before_loop = around.in_loop && around.right != Steadiness::none;
  if (!sizes.repays_tiling(before_loop))
    return summed("is a sum of products, since it is too small for tiles");
  if (before_loop)
    return tiled(Packing::before_loop,
                 "runs in register tiles, packed before the loop, since no step changes its right operand");
  // Outside a loop, a batch of matrices is rarely weights, and often keys that the next call replaces.
  if (around.right == Steadiness::input && types[1].rank() == 2)
    return tiled(Packing::once, "runs in register tiles, packed once, since its right operand is an input");

  if (is_known && sizes.depth * sizes.columns > largest_repacked && sizes.rows < least_repacking_rows &&
      is_claimed && !depth_block(types[0], types[1], machine)) {
    choose(site, "goes to a library, since its right operand is too large to pack for so few rows");
    return site.keep().front();
  }
  if (sizes.rows < least_packing_rows)
    return summed("is a sum of products, since too few rows repay packing");
  return tiled(Packing::each_run,
               "runs in register tiles, packed on every run, since its right operand is computed or batched");
}

Value lower_conv(const ir::Site& site, Surroundings around, const Machine& machine, bool is_claimed) {
  const Convolution conv{ir::ConvLayout::of(site.operation), site.operands[0], site.operands[1]};
  if (is_claimed) {
    choose(site, "goes to a library, which has a fast kernel for these types");
    return site.keep().front();
  }
  if (machine.gpu) return expand_conv(choose(site, "is a sum over windows, since no library takes it"), conv);
  if (!repays_tiles(site.builder.graph(), conv))
    return expand_conv(
        choose(site, "is a sum over windows, since it has too few channels or pixels for tiles"), conv);
  return tile_conv(choose(site, "runs in register tiles, with its channels last"), conv,
                   around.right != Steadiness::none, machine);
}

}  // namespace

ir::Graph lower_contractions(const ir::Graph& graph, ir::Guards& guards, const Target& target,
                             bool may_call_library) {
  std::map<const ir::Node*, Surroundings> surroundings;
  survey(graph, std::vector(graph.parameters.size(), Steadiness::input), false, false, surroundings);
  const ir::Rule lower = [&](const ir::Site& site) -> ir::Values {
    if (site.operation.op != Op::matmul && site.operation.op != Op::conv) return site.keep();
    const bool is_claimed =
        may_call_library && target.claim(site.operation, site.builder.graph().types(site.operands));
    if (site.operation.op == Op::matmul)
      return {lower_matmul(site, surroundings.at(&site.old_node), target.machine(), is_claimed)};
    return {lower_conv(site, surroundings.at(&site.old_node), target.machine(), is_claimed)};
  };
  return ir::rewrite(graph, guards, lower);
}

}  // namespace weft::jit
