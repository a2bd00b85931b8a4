#include <algorithm>
#include <ranges>

#include "ir/builder.h"
#include "jit/prepare/passes.h"

namespace weft::jit {
namespace {

using ir::Site;
using ir::Size;
using ir::Value;
using ir::Values;

// In elements: one thread's share of a long reduction. It is fixed, so threads change no bit of a sum.
constexpr std::int64_t reduction_block = 32 << 10;
// With more results than this, a reduction over its leading axis has columns enough for the threads.
constexpr std::int64_t most_blocked_columns = 1024;

Values split_reduction(const Site& site) {
  if (ir::info(site.operation.op).kind != ir::OpKind::reduction) return site.keep();
  const ir::Shape shape = site.builder.type(site.operands.front()).shape;
  std::vector<std::int64_t> axes = site.operation.ints;
  std::erase_if(axes, [&](std::int64_t axis) { return shape[axis] == 1; });
  if (axes.empty()) return site.keep();

  Size results = 1;
  Size slab = 1;  // The elements at one position of the axis to be cut.
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    if (std::ranges::count(axes, axis) == 0) results = results * shape[axis];
    if (axis != axes.front()) slab = slab * shape[axis];
  }
  const bool leading = ir::product(std::span(shape).first(axes.front())) == 1;
  const Size elements = ir::product(shape);
  if (!leading || !results.is_constant() || results.constant() > most_blocked_columns ||
      (elements.is_constant() && elements.constant() < 4 * reduction_block)) {
    return site.keep();
  }
  const Size block = ir::max(ir::floor_div(reduction_block, ir::max(slab, 1)), 1);
  const Value partial =
      site.builder.apply({.op = site.operation.op, .ints = axes, .sizes = {block}}, site.operands);
  const Value total = site.builder.reduce(site.operation.op, partial, {0});
  ir::Shape expected = shape;
  for (const std::int64_t axis : site.operation.ints | std::views::reverse)
    expected.erase(expected.begin() + axis);
  return {site.builder.reshape(total, std::move(expected))};
}

}  // namespace

ir::Graph split_reductions(const ir::Graph& graph, ir::Guards& guards) {
  return ir::rewrite(graph, guards, ir::Rule(split_reduction));
}

}  // namespace weft::jit
