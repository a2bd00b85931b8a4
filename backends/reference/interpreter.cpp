#include "backends/reference/interpreter.h"

#include <algorithm>
#include <utility>

#include "backends/reference/composites.h"
#include "backends/reference/elementwise.h"
#include "backends/reference/planned_ops.h"
#include "backends/reference/reductions.h"
#include "backends/reference/scatter.h"
#include "backends/reference/sort.h"
#include "ir/associative.h"
#include "ir/diagnostics.h"
#include "jit/runtime/cancel.h"
#include "jit/runtime/host_function.h"
#include "jit/target/backend.h"

namespace weft::reference {
namespace {

using ir::Literal;
using ir::Op;
using ir::Operation;

Array allocate(const ir::Type& type) { return {type.dtype, extents_of(type.shape)}; }

Array source(const Operation& operation, const ir::Type& type) {
  if (operation.op == Op::full) {
    const Literal number{ir::is_integral(type.dtype) ? i64 : f64, operation.bits().constant()};
    const Array element(type.dtype, {});
    Cursor(element).write(number);
    return element.broadcast_to(extents_of(type.shape));
  }
  Array result = allocate(type);
  Cursor out(result);
  for (std::int64_t i = 0; i < result.shape().front(); ++i) out.write(Literal::from_int(i));
  return result;
}

void elementwise(const Operation& operation, const Arrays& operands, const Array& result) {
  std::vector<Cursor> in;
  for (const Array& operand : operands) in.emplace_back(operand.broadcast_to(result.shape()));
  Cursor out(result);
  std::vector<Literal> elements(in.size());
  for (std::int64_t left = result.size(); left > 0; --left) {
    std::ranges::transform(in, elements.begin(), &Cursor::read);
    out.write(apply_elementwise(operation, elements));
  }
}

Array view(const Operation& operation, const Array& x, const ir::Type& type) {
  const Extents shape = extents_of(type.shape);
  switch (operation.op) {
    case Op::reshape:
      return {x.dtype(), shape, x.copy().buffer()};
    case Op::broadcast_to:
      return x.broadcast_to(shape);
    case Op::transpose:
      return x.transpose(operation.order());
    case Op::flip: {
      const std::int64_t extent = x.shape()[operation.axis()];
      return x.slice(operation.axis(), extent - 1, extent, -1);
    }
    case Op::slice:
      return x.slice(operation.axis(), operation.start().constant(), shape[operation.axis()],
                     operation.step());
    case Op::window:
      return x.windows(operation.axis(), shape[operation.axis()], operation.stride(),
                       shape[operation.axis() + 1], operation.dilation());
    default:
      ir::internal_error("the interpreter has no such view");
  }
}

// The part of `x` that a dynamic_slice reads or an update_slice writes, which has `shape`.
Array window(const Operation& operation, Array x, std::span<const Array> starts, const Extents& shape) {
  for (int axis = operation.axis(); const Array& start : starts) {
    const std::int64_t first = Cursor(start).read().bits;
    const std::int64_t extent = x.shape()[axis];
    if (first < 0 || first > extent - shape[axis])
      throw jit::Fault(operation.op, operation.origin, first, shape[axis], extent);
    x = x.slice(axis, first, shape[axis]);
    ++axis;
  }
  return x;
}

void gather(const Operation& operation, const Array& x, std::span<const Array> indices, const Array& result) {
  Array corner = x;
  std::vector<Cursor> positions;
  for (int axis = operation.axis(); const Array& index : indices) {
    corner = corner.slice(axis++, 0, 1);
    positions.emplace_back(index.broadcast_to(result.shape()));
  }
  Cursor firsts(corner.broadcast_to(result.shape()));
  Cursor out(result);
  for (std::int64_t left = result.size(); left > 0; --left) {
    std::int64_t offset = 0;
    for (int axis = operation.axis(); Cursor & position : positions) {
      const std::int64_t given = position.read().bits;
      const std::int64_t extent = x.shape()[axis];
      if (given < (operation.from_end() ? -extent : 0) || given >= extent)
        throw jit::Fault(operation.op, operation.origin, given, 1, extent);
      offset += (given < 0 ? given + extent : given) * x.stride(axis++);
    }
    std::copy_n(firsts.next() + offset, ir::byte_width(x.dtype()), out.next());
  }
}

void move_elements(const Operation& operation, const Arrays& operands, const Array& result) {
  const std::span<const Array> rest = std::span(operands).subspan(1);
  switch (operation.op) {
    case Op::dynamic_slice:
      return result.assign(window(operation, operands[0], rest, result.shape()));
    case Op::update_slice:
      result.assign(operands[0]);
      return window(operation, result, rest.first(rest.size() - 1), rest.back().shape()).assign(rest.back());
    case Op::gather:
      return gather(operation, operands[0], rest, result);
    case Op::scatter:
      return scatter(operation, operands, result);
    case Op::concatenate:
      return result.assign_joined(operands, operation.axis());
    default:
      ir::internal_error("the interpreter has no such move");
  }
}

bool keeps_bits(Op op) {
  return op == Op::bitcast || op == Op::real || op == Op::imag || op == Op::make_complex;
}

// These move bytes, since a Literal keeps only some of a NaN's bits.
Array same_bits_as(Op op, const Arrays& operands, const ir::Type& type) {
  const auto part = [](const Array& dense, int number) {
    return Array(ir::real_type(dense.dtype()), {dense.size(), 2}, dense.buffer()).slice(1, number, 1);
  };
  if (op == Op::bitcast) return {type.dtype, operands[0].shape(), operands[0].copy().buffer()};
  Array result = allocate(type);
  if (op == Op::make_complex) {
    for (const int number : {0, 1})
      part(result, number).assign(operands[number].broadcast_to(result.shape()));
  } else {
    result.assign(part(operands[0].copy(), op == Op::real ? 0 : 1));
  }
  return result;
}

// Any op that has one result.
Array apply(const Operation& operation, const Arrays& operands, const ir::Type& type) {
  const ir::OpKind kind = ir::info(operation.op).kind;
  if (kind == ir::OpKind::source) return source(operation, type);
  if (keeps_bits(operation.op)) return same_bits_as(operation.op, operands, type);
  if (kind == ir::OpKind::view) return view(operation, operands[0], type);
  Array result = allocate(type);
  switch (kind) {
    case ir::OpKind::elementwise:
      elementwise(operation, operands, result);
      break;
    case ir::OpKind::move:
      move_elements(operation, operands, result);
      break;
    case ir::OpKind::reduction:
      reduce(operation, operands[0], result);
      break;
    case ir::OpKind::contraction:
      contract(operation, operands[0], operands[1], result);
      break;
    case ir::OpKind::ordering:
      argsort(operation, operands[0], result);
      break;
    case ir::OpKind::composite:
      apply_composite(operation, operands, result);
      break;
    default:
      ir::internal_error("calls are inlined before the interpreter runs");
  }
  return result;
}

Array slice_at(const Array& x, int axis, std::int64_t position) {
  return x.transpose(ir::order_moving(std::ssize(x.shape()), axis, 0))[position];
}

Arrays scan(const Operation& operation, const Arrays& operands, const std::vector<ir::Type>& types,
            Observer& observer) {
  const ir::LoopLayout layout = ir::LoopLayout::of(operation);
  const std::int64_t steps = operation.steps().constant();
  const std::size_t carries = layout.carries;
  const std::size_t first_capture = carries + layout.sequences;

  Arrays results(operands.begin(), operands.begin() + layout.carries);
  for (std::size_t i = carries; i < types.size(); ++i) results.push_back(allocate(types[i]));
  const bool is_self_contained =
      layout.sequences == 0 && types.size() == carries && operation.regions.front()->symbols.empty();

  for (std::int64_t step = 0; step < steps; ++step) {
    const std::int64_t t = layout.reverse ? steps - 1 - step : step;
    Arrays arguments = operands;
    for (std::size_t i = 0; i < carries; ++i) arguments[i] = results[i];
    for (std::size_t i = carries; i < first_capture; ++i) arguments[i] = operands[i][t];

    const std::int64_t effects = observer.effects;
    const Arrays yielded = observer.run_step(t, [&] {
      return interpret_at(*operation.regions.front(), {&step, 1}, std::move(arguments), observer);
    });
    // All further steps would do the same, as those of a bounded while_loop do after its end.
    if (is_self_contained && effects == observer.effects && std::ranges::equal(results, yielded, &Array::is))
      break;
    for (std::size_t i = 0; i < carries; ++i) results[i] = yielded[i];
    for (int i = layout.carries; i < std::ssize(results); ++i)
      slice_at(results[i], layout.stacked_along(i), t).assign(yielded[i]);
  }
  return results;
}

Arrays associative_scan(const Operation& operation, const Arrays& operands,
                        const std::vector<ir::Type>& types, Observer& observer) {
  const ir::AssociativeLayout layout = ir::AssociativeLayout::of(operation);
  const auto slices = [&](const Arrays& leaves, std::int64_t t) {
    Arrays found;
    for (const int axis : layout.axes) found.push_back(slice_at(leaves[found.size()], axis, t));
    return found;
  };
  Arrays results;
  for (const ir::Type& type : types) results.push_back(allocate(type));

  const std::int64_t steps = operands.front().shape()[layout.axes.front()];
  Arrays total;
  for (std::int64_t step = 0; step < steps; ++step) {
    const std::int64_t t = layout.reverse ? steps - 1 - step : step;
    const Arrays next = slices(operands, t);
    total.insert(total.end(), next.begin(), next.end());
    if (step > 0) {
      total.insert(total.end(), operands.begin() + std::ssize(results), operands.end());
      total = observer.run_step(
          t, [&] { return interpret(*operation.regions.front(), std::move(total), observer); });
    }
    const Arrays places = slices(results, t);
    for (std::size_t i = 0; i < places.size(); ++i) places[i].assign(total[i]);
  }
  return results;
}

bool is_true(const Array& predicate) { return Cursor(predicate).read().bits != 0; }

Arrays while_loop(const Operation& operation, Arrays arguments, Observer& observer) {
  for (std::int64_t step = 0; is_true(arguments.front()); ++step) {
    const Arrays carries = observer.run_step(
        step, [&] { return interpret_at(*operation.regions.front(), {&step, 1}, arguments, observer); });
    std::ranges::copy(carries, arguments.begin());
  }
  arguments.resize(operation.carries());
  return arguments;
}

Arrays host_call(const Operation& call, const Arrays& operands, const std::vector<ir::Type>& types,
                 Observer& observer) {
  Arrays dense;
  for (const Array& operand : operands) dense.push_back(operand.copy());
  for (const ir::Type& type : types) dense.push_back(allocate(type));
  std::vector<jit::HostTensor> tensors;
  for (const Array& array : dense) {
    tensors.push_back({array.dtype(), array.shape(), array.buffer().memory.get()});
    if (tensors.size() > operands.size())
      std::fill_n(tensors.back().first, array.buffer().bytes, std::byte{0});
  }
  if (!call.ordered() || observer.allows_effects) {
    observer.effects += call.ordered() ? 1 : 0;
    jit::run_host_call(std::span(tensors).first(operands.size()), std::span(tensors).last(types.size()));
  }
  return {dense.begin() + std::ssize(operands), dense.end()};
}

Arrays run_node(const ir::Graph& graph, const ir::Node& node, const Arrays& operands, Observer& observer) {
  if (is_planned(node.operation))
    return run_planned(node.operation, operands, graph.types(node.results), observer);
  switch (node.op()) {
    case Op::scan:
      return scan(node.operation, operands, graph.types(node.results), observer);
    case Op::associative_scan:
      return associative_scan(node.operation, operands, graph.types(node.results), observer);
    case Op::while_loop:
      return while_loop(node.operation, operands, observer);
    case Op::cond:
      return interpret(*node.operation.regions[is_true(operands.front()) ? 0 : 1], operands, observer);
    case Op::host_call:
      return host_call(node.operation, operands, graph.types(node.results), observer);
    case Op::custom_gradient:
    case Op::custom_jvp:
    case Op::custom_root:
      return {operands.begin(), operands.begin() + std::ssize(node.results)};
    default:
      if (node.results.size() == 1) return {apply(node.operation, operands, graph.type(node.result()))};
  }
  Arrays results;
  for (const ir::Value result : node.results) results.push_back(allocate(graph.type(result)));
  apply_composite(node.operation, operands, results);
  return results;
}

}  // namespace

Arrays arguments_of(const ir::Graph& graph, std::span<const jit::Buffer> inputs) {
  Arrays arguments;
  for (const ir::Type& type : graph.types(graph.parameters))
    arguments.emplace_back(type.dtype, extents_of(type.shape), inputs[arguments.size()]);
  return arguments;
}

Arrays interpret(const ir::Graph& graph, Arrays arguments, Observer& observer) {
  jit::throw_if_cancelled();
  Arrays values(graph.definitions.size());
  std::vector<int> uses_left = graph.use_counts();
  const auto define = [&](const ir::Values& names, Arrays arrays) {
    for (std::size_t i = 0; i < names.size(); ++i) {
      if (uses_left[names[i].id] > 0) values[names[i].id] = std::move(arrays[i]);
    }
  };
  // A value's memory goes with its last use, so a long chain needs no more than a short one.
  const auto use = [&](const ir::Values& names) {
    Arrays arrays;
    for (const ir::Value name : names) {
      arrays.push_back(values[name.id]);
      if (--uses_left[name.id] == 0) values[name.id] = {};
    }
    return arrays;
  };

  define(graph.parameters, std::move(arguments));
  for (const ir::Node& node : graph.nodes) {
    const auto compute = [&](const Arrays& operands) { return run_node(graph, node, operands, observer); };
    define(node.results, observer.run_node(node.operation, use(node.operands), compute));
  }
  return use(graph.results);
}

Arrays interpret_at(const ir::Graph& region, std::span<const std::int64_t> values, Arrays arguments,
                    Observer& observer) {
  if (region.symbols.empty()) return interpret(region, std::move(arguments), observer);
  const auto bind = [&](const ir::Symbol& symbol) -> std::optional<ir::Size> {
    const auto found = std::ranges::find(region.symbols, symbol);
    if (found == region.symbols.end()) return std::nullopt;
    return values[found - region.symbols.begin()];
  };
  return interpret(ir::substitute(region, bind), std::move(arguments), observer);
}

}  // namespace weft::reference
