#include "ir/builder.h"
#include "ir/index.h"
#include "ir/scatter.h"
#include "jit/gpu/gpu.h"

namespace weft::jit {
namespace {

// A thread walks this many updates sooner than a sort is launched.
constexpr double most_unsorted_updates = 256;

bool has_atomics(const ir::ScatterLayout& layout, DType dtype, const Machine& machine) {
  const std::int64_t width = ir::byte_width(dtype);
  return layout.combine != ir::Combine::overwrite && width >= 4 && width <= machine.atomic_bytes;
}

ir::Values order_scatter(const ir::Site& site, bool may_sort, const Machine& machine) {
  if (site.operation.op != ir::Op::scatter) return site.keep();
  ir::Builder& builder = site.builder;
  ir::ScatterLayout layout = ir::ScatterLayout::of(site.operation);
  ir::Values operands = site.operands;
  const DType dtype = builder.type(operands[0]).dtype;
  const ir::Size length = builder.type(operands[1]).shape[layout.axis];

  // Integers come out the same in any order.
  layout.any_order = (layout.any_order || ir::is_integer(dtype)) && has_atomics(layout, dtype, machine);
  layout.sorted = !layout.any_order && may_sort && ir::nominal(length) > most_unsorted_updates;
  if (layout.sorted) {
    const ir::Value order =
        builder.apply({.op = ir::Op::argsort, .ints = {layout.axis, 0}, .sizes = {length}}, {operands[1]});
    for (ir::Value& operand : std::span(operands).subspan(1))
      operand = builder.apply({.op = ir::Op::gather, .ints = {layout.axis, 0}}, {operand, order});
  }
  // Without a sort, a long sum costs the square of its length, unless its destination is f64.
  const auto elements = [&](int operand) { return ir::nominal(builder.type(operands[operand]).elements()); };
  const bool widens = !layout.any_order && !layout.sorted && ir::is_long_sum(layout.combine, dtype, length) &&
                      ir::nominal(length) > most_unsorted_updates &&
                      elements(0) <= elements(2) * ir::nominal(length);
  if (!widens) return builder.add(layout.operation(ir::Op::scatter), std::move(operands));
  for (const int operand : {0, 2}) operands[operand] = builder.cast(operands[operand], f64);
  return {builder.cast(builder.apply(layout.operation(ir::Op::scatter), std::move(operands)), dtype)};
}

}  // namespace

ir::Graph order_scatters(const ir::Graph& graph, ir::Guards& guards, const Machine& machine) {
  // A sort would keep a loop out of one kernel.
  const ir::Rule order = [&](const ir::Site& site) {
    return order_scatter(site, &site.old_graph == &graph, machine);
  };
  return ir::rewrite(graph, guards, order);
}

}  // namespace weft::jit
