#include "ir/expr.h"

#include <algorithm>

#include "ir/associative.h"
#include "ir/index.h"
#include "ir/scatter.h"

namespace weft::ir::formula {
namespace {

Expr beside(const Arg& argument, const Arg& other) {
  return argument.number ? other.expr.filled(*argument.number) : argument.expr;
}

Expr binary(Op name, const Arg& a, const Arg& b) {
  return a.is_nothing() || b.is_nothing() ? Expr() : op(name, {beside(a, b), beside(b, a)});
}

}  // namespace

Expr Expr::filled(double number, const Shape& shape) const {
  return {*builder_, builder_->apply(make_full(Literal::from_double(number, dtype()), shape), {})};
}

Expr Expr::integer(const Size& size, DType dtype) const {
  return {*builder_, builder_->apply({.op = Op::full, .dtype = dtype, .sizes = {size}}, {})};
}

Expr Expr::positions(const Size& count, int axis, int rank, DType dtype) const {
  Shape shape(rank, 1);
  shape[axis] = count;
  return reshape({*builder_, builder_->apply({.op = Op::iota, .dtype = dtype, .sizes = {count}}, {})},
                 std::move(shape));
}

Values values_of(const Exprs& exprs) {
  Values values;
  for (const Expr& expr : exprs) values.push_back(expr.value());
  return values;
}

Exprs exprs_of(Builder& builder, const Values& values) {
  Exprs exprs;
  for (const Value value : values) exprs.emplace_back(builder, value);
  return exprs;
}

Exprs add_parameters(Builder& builder, const std::vector<Type>& types) {
  Exprs parameters;
  for (const Type& type : types) parameters.emplace_back(builder, builder.parameter(type));
  return parameters;
}

Exprs add_node(Builder& builder, Operation operation, const Exprs& operands) {
  return exprs_of(builder, builder.add(std::move(operation), values_of(operands)));
}

Graph make_region(const Builder& outer, const std::vector<Type>& types, const RegionBody& body) {
  Builder inner(outer.guards());
  inner.set_origin(outer.origin());
  Values results = values_of(body(add_parameters(inner, types)));
  return std::move(inner).finish(std::move(results));
}

Exprs add_cond(const Exprs& operands, const RegionBody& yes, const RegionBody& no) {
  Builder& builder = operands.front().builder();
  Operation cond{.op = Op::cond};
  for (const RegionBody* branch : {&yes, &no})
    cond.regions.push_back(std::make_shared<const Graph>(
        make_region(builder, builder.graph().types(values_of(operands)), *branch)));
  return add_node(builder, std::move(cond), operands);
}

Exprs add_scan(const LoopLayout& layout, const Size& steps, const Exprs& operands, const RegionBody& body) {
  Builder& builder = operands.front().builder();
  std::vector<Type> types = builder.graph().types(values_of(operands));
  for (Type& sequence : std::span(types).subspan(layout.carries, layout.sequences))
    sequence = slice_type(sequence, 0);
  return add_node(builder, layout.operation(steps, make_region(builder, types, body)), operands);
}

Expr op(Operation operation, const Exprs& operands) {
  if (std::ranges::any_of(operands, std::logical_not())) return {};
  return add_node(operands.front().builder(), std::move(operation), operands).front();
}

Expr operator-(Expr x) { return op(Op::neg, {x}); }

Expr operator+(const Arg& a, const Arg& b) {
  return a.is_nothing() ? b.expr : b.is_nothing() ? a.expr : binary(Op::add, a, b);
}

Expr operator-(const Arg& a, const Arg& b) {
  return a.is_nothing() ? -b.expr : b.is_nothing() ? a.expr : binary(Op::sub, a, b);
}

Expr operator*(const Arg& a, const Arg& b) { return binary(Op::mul, a, b); }
Expr operator/(const Arg& a, const Arg& b) { return binary(Op::div, a, b); }
Expr less(const Arg& a, const Arg& b) { return binary(Op::less, a, b); }
Expr equal(const Arg& a, const Arg& b) { return binary(Op::equal, a, b); }
Expr less_equal(const Arg& a, const Arg& b) { return binary(Op::less_equal, a, b); }
Expr minimum(const Arg& a, const Arg& b) { return binary(Op::minimum, a, b); }
Expr maximum(const Arg& a, const Arg& b) { return binary(Op::maximum, a, b); }
Expr is_nan(Expr x) { return op(Op::not_equal, {x, x}); }
Expr is_finite(Expr x) {
  return x && is_complex(x.dtype()) ? is_finite(real(x)) & is_finite(imag(x)) : less(abs(x), infinity);
}

Expr where(Expr condition, const Arg& yes, const Arg& no) {
  const Expr typed = yes.expr ? yes.expr : no.expr;
  if (!typed) return {};
  const auto chosen = [&](const Arg& arm) {
    return arm.expr ? arm.expr : typed.filled(arm.number.value_or(0));
  };
  return op(Op::where, {condition, chosen(yes), chosen(no)});
}

Expr real(Expr x) { return x && is_complex(x.dtype()) ? op(Op::real, {x}) : x; }
Expr imag(Expr x) { return !x || is_complex(x.dtype()) ? op(Op::imag, {x}) : x.zeros(); }
Expr conj(Expr x) { return x && is_complex(x.dtype()) ? op(Op::conj, {x}) : x; }

Expr squared_abs(Expr x) {
  if (!x || !is_complex(x.dtype())) return x * x;
  const Expr a = real(x);
  const Expr b = imag(x);
  const Expr first = a * a;
  return first + b * b;
}

Expr make_complex(Expr real_part, Expr imaginary_part) {
  if (!real_part && !imaginary_part) return {};
  return op(Op::make_complex, {real_part ? real_part : imaginary_part.filled(0),
                               imaginary_part ? imaginary_part : real_part.filled(0)});
}

Expr bitcast(Expr x, DType dtype) {
  if (!x || x.dtype() == dtype) return x;
  if (is_complex(x.dtype()))
    return concatenate({unsqueeze(real(x), {x.rank()}), unsqueeze(imag(x), {x.rank()})}, x.rank());
  if (!is_complex(dtype)) return op({.op = Op::bitcast, .dtype = dtype}, {x});
  const int last = x.rank() - 1;
  const auto column = [&](int i) { return reshape(slice(x, last, i, 1), part(x.shape(), 0, last)); };
  return op(Op::make_complex, {column(0), column(1)});
}

Expr cast(Expr x, DType dtype) {
  return !x || x.dtype() == dtype ? x : op({.op = Op::cast, .dtype = dtype}, {x});
}

Expr widened(Expr x) { return x && is_half(x.dtype()) ? cast(x, f32) : x; }

Expr reshape(Expr x, Shape shape) {
  return !x || x.shape() == shape ? x : op({.op = Op::reshape, .sizes = std::move(shape)}, {x});
}

Expr broadcast(Expr x, Shape shape) {
  return !x || x.shape() == shape ? x : op({.op = Op::broadcast_to, .sizes = std::move(shape)}, {x});
}

Expr transpose(Expr x, AxisList order) {
  return std::ranges::is_sorted(order) ? x : op({.op = Op::transpose, .ints = std::move(order)}, {x});
}

Expr move_axis(Expr x, int from, int to) { return x ? transpose(x, order_moving(x.rank(), from, to)) : x; }

Expr matrix_transpose(Expr x) { return x ? move_axis(x, x.rank() - 1, x.rank() - 2) : x; }

Expr unsqueeze(Expr x, const AxisList& axes) {
  return x ? Expr(x.builder(), x.builder().unsqueeze(x.value(), axes)) : x;
}

Expr with_rank(Expr x, int rank) {
  Shape shape = x.shape();
  shape.insert(shape.begin(), rank - x.rank(), 1);
  return reshape(x, std::move(shape));
}

Expr merge_axes(Expr x, int first, int last) {
  Shape shape = x.shape();
  shape[first] = product(std::span(shape).subspan(first, last - first + 1));
  shape.erase(shape.begin() + first + 1, shape.begin() + last + 1);
  return reshape(x, std::move(shape));
}

Expr split_axis(Expr x, int axis, const Size& outer, const Size& inner) {
  Shape shape = x.shape();
  shape[axis] = inner;
  shape.insert(shape.begin() + axis, outer);
  return reshape(x, std::move(shape));
}

Expr split_groups(Expr x, int axis, std::int64_t groups) {
  return split_axis(x, axis, groups, floor_div(x.extent(axis), groups));
}

Expr sum(Expr x, const AxisList& axes) {
  return axes.empty() ? x : op({.op = Op::reduce_sum, .ints = axes}, {x});
}

Expr sum_keeping(Expr x, const AxisList& axes) { return unsqueeze(sum(x, axes), axes); }

Expr reduce_keeping(Op reduction, Expr x, const AxisList& axes) {
  return unsqueeze(op({.op = reduction, .ints = axes}, {x}), axes);
}

Expr slice(Expr x, int axis, const Size& start, const Size& length) {
  if (!x || (start == 0 && length == x.extent(axis))) return x;
  return op(make_slice(axis, start, length), {x});
}

Expr concatenate(const Exprs& pieces, int axis) {
  return pieces.size() == 1 ? pieces.front() : op({.op = Op::concatenate, .ints = {axis}}, pieces);
}

Expr pad(Expr x, int axis, const Size& before, const Size& after) {
  Exprs pieces{x};
  Shape margin = x.shape();
  if (margin[axis] = before; before != 0) pieces.insert(pieces.begin(), x.filled(0, margin));
  if (margin[axis] = after; after != 0) pieces.push_back(x.filled(0, margin));
  return concatenate(pieces, axis);
}

Exprs on_one_axis(int axis, const Exprs& operands) {
  const IndexedAxes axes(ScatterLayout{axis}.operation(Op::scatter), operands.size());
  if (axes.count == 1) return operands;
  const Expr self = operands.front();
  Expr flat = self.integer(0);
  for (int i = 0; i < axes.count; ++i) {
    const Size extent = self.extent(axis + i);
    // A gather from 0, 1, 2... leaves only its check in a kernel.
    const Expr checked = taken(self.positions(extent, axis + i, self.rank()), axis + i, operands[1 + i]);
    flat = flat * self.integer(extent) + checked;
  }
  Exprs merged{self, broadcast(flat, axes.spliced(flat.shape(), operands.back().shape())), operands.back()};
  for (Expr& operand : merged) operand = merge_axes(operand, axis, axis + axes.count - 1);
  return merged;
}

Expr scatter_add(Expr into, int axis, Expr index, Expr updates) {
  return op(ScatterLayout{axis, Combine::sum}.operation(Op::scatter_reduce), {into, index, updates});
}

Expr reached_by(Expr table, int axis, Expr index, const Shape& updates) {
  for (int other = 0; other < table.rank(); ++other) {
    if (other != axis) table = slice(table, other, 0, updates[other]);
  }
  return broadcast(taken(table, axis, index), updates);
}

bool is_stretched(const Size& from, const Size& to, Guards& guards) {
  return guards.resolve(from) == 1 ? guards.resolve(to) != 1 : !guards.equal(from, to);
}

Expr sum_to(Expr x, const Shape& shape) {
  const Shape own = x.shape();
  const auto lead = std::ssize(own) - std::ssize(shape);
  AxisList axes;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (is_stretched(axis < lead ? Size(1) : shape[axis - lead], own[axis], x.builder().guards()))
      axes.push_back(axis);
  }
  const Expr total = sum(x, axes);
  // Sizes that are equal without being one expression need no reshape.
  return axes.empty() && lead == 0 ? total : reshape(total, shape);
}

Expr matmul_summed_to(Expr a, Expr b, const Shape& shape, Expr (*multiply)(Expr, Expr)) {
  Guards& guards = a.builder().guards();
  const int batch = std::max(a.rank(), b.rank()) - 2;
  const int lead = batch + 2 - static_cast<int>(shape.size());
  Expr left = with_rank(matrix_transpose(a), batch + 2);
  Expr right = with_rank(b, batch + 2);

  AxisList order;
  AxisList joined;
  for (int axis = 0; axis < batch; ++axis) {
    const Size wanted = axis < lead ? Size(1) : shape[axis - lead];
    const bool joins =
        is_stretched(wanted, left.extent(axis), guards) && is_stretched(wanted, right.extent(axis), guards);
    (joins ? joined : order).push_back(axis);
  }
  if (joined.empty()) return sum_to(matmul(a, b), shape);
  order.insert(order.end(), joined.begin(), joined.end());
  order.insert(order.end(), {batch, batch + 1});
  for (Expr* operand : {&left, &right}) {
    Shape merged = operand->shape();
    for (const std::int64_t axis : joined) merged[batch] = merged[batch] * std::exchange(merged[axis], 1);
    // Leading axes of length 1 would hide from the planner that this is one plain product.
    const auto first =
        std::find_if(merged.begin(), merged.end() - 2, [](const Size& size) { return size != 1; });
    *operand = reshape(transpose(*operand, order), {first, merged.end()});
  }
  const Expr product = multiply(matrix_transpose(left), right);
  return sum_to(with_rank(product, std::max(product.rank(), static_cast<int>(shape.size()))), shape);
}

}  // namespace weft::ir::formula
