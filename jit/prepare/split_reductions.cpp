#include <algorithm>
#include <ranges>

#include "ir/builder.h"
#include "ir/index.h"
#include "jit/prepare/passes.h"

namespace weft::jit {
namespace {

using ir::Site;
using ir::Size;
using ir::Value;
using ir::Values;

struct Blocking {
  std::int64_t block;         // In elements. It is fixed, so threads change no bit of a sum.
  std::int64_t least_length;  // Of a block, along the axis that is cut.
  std::int64_t most_results;  // With more, there are enough of them for the threads.
  bool cuts_rows;             // Otherwise only a leading axis is cut.
};
constexpr Blocking cpu_blocking{32 << 10, 1, 1024, false};
constexpr Blocking gpu_blocking{8 << 10, 64, 32 << 10, true};

Values split_reduction(const Site& site, const Blocking& blocking) {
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
  const auto is_long = [&](const Size& length) {
    return ir::nominal(length) >= static_cast<double>(4 * blocking.block);
  };
  if (!results.is_constant() || results.constant() > blocking.most_results ||
      (elements.is_constant() && !is_long(elements)))
    return site.keep();
  if (!leading && !(blocking.cuts_rows && is_long(ir::floor_div(elements, results)))) return site.keep();
  const Size block = ir::max(ir::floor_div(blocking.block * (leading ? 1 : results), ir::max(slab, 1)),
                             blocking.least_length);
  const Value partial =
      site.builder.apply({.op = site.operation.op, .ints = axes, .sizes = {block}}, site.operands);
  const Value total = site.builder.reduce(site.operation.op, partial, {0});
  ir::Shape expected = shape;
  for (const std::int64_t axis : site.operation.ints | std::views::reverse)
    expected.erase(expected.begin() + axis);
  return {site.builder.reshape(total, std::move(expected))};
}

}  // namespace

ir::Graph split_reductions(const ir::Graph& graph, ir::Guards& guards, const Machine& machine) {
  const Blocking& blocking = machine.gpu ? gpu_blocking : cpu_blocking;
  return ir::rewrite(graph, guards,
                     ir::Rule([&](const Site& site) { return split_reduction(site, blocking); }));
}

}  // namespace weft::jit
