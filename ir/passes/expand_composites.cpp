#include <limits>
#include <numbers>
#include <numeric>

#include "ir/builder.h"
#include "ir/diagnostics.h"
#include "ir/passes/passes.h"

namespace weft::ir {
namespace {

using Axes = std::vector<std::int64_t>;

// The formulas, over operands of f32 or wider.
class Expansion {
 public:
  Expansion(Builder& builder, Values operands)
      : builder_(builder), operands_(std::move(operands)), x_(operands_.front()), type_(builder.type(x_)) {}

  Value expand(const Operation& operation) {
    switch (operation.op) {
      case Op::softmax:
        return softmax(operation.ints);
      case Op::log_softmax:
        return log_softmax(operation.ints);
      case Op::logsumexp:
        return logsumexp(operation.ints);
      case Op::logaddexp:
        return logaddexp();
      case Op::gelu:
        return gelu();
      case Op::layer_norm:
        return layer_norm();
      case Op::argmin:
        return first_extreme(Op::reduce_min, operation.axis());
      case Op::argmax:
        return first_extreme(Op::reduce_max, operation.axis());
      default:
        internal_error("a composite has no expansion");
    }
  }

 private:
  template <class... Operands>
  Value op(Op op, Operands... operands) {
    return builder_.apply(op, {operands...});
  }
  Value number(double value) { return builder_.constant(value, type_.dtype); }
  Value reduce_keeping(Op op, Value value, const Axes& axes) {
    return builder_.unsqueeze(builder_.reduce(op, value, axes), axes);
  }
  Value below_maximum(const Axes& axes) { return op(Op::sub, x_, reduce_keeping(Op::reduce_max, x_, axes)); }

  Value softmax(const Axes& axes) {
    const Value powers = op(Op::exp, below_maximum(axes));
    const Value total = reduce_keeping(Op::reduce_sum, powers, axes);
    return op(Op::mul, powers, op(Op::div, number(1), total));
  }

  Value log_softmax(const Axes& axes) {
    const Value shifted = below_maximum(axes);
    return op(Op::sub, shifted, op(Op::log, reduce_keeping(Op::reduce_sum, op(Op::exp, shifted), axes)));
  }

  Value logsumexp(const Axes& axes) {
    // An infinite maximum would make NaN of the differences, and needs no shift.
    const Value top = builder_.reduce(Op::reduce_max, x_, axes);
    const Value magnitude = op(Op::abs, top);
    const Value finite = op(Op::less, magnitude, number(std::numeric_limits<double>::infinity()));
    const Value shift = op(Op::where, finite, top, number(0));
    const Value powers = op(Op::exp, op(Op::sub, x_, builder_.unsqueeze(shift, axes)));
    return op(Op::add, op(Op::log, builder_.reduce(Op::reduce_sum, powers, axes)), shift);
  }

  Value logaddexp() {
    const Value y = operands_[1];
    // Equal infinities have no difference.
    const Value same = op(Op::equal, x_, y);
    const Value distance = op(Op::abs, op(Op::sub, x_, y));
    const Value gap = op(Op::where, same, number(0), distance);
    const Value excess = op(Op::log1p, op(Op::exp, op(Op::neg, gap)));
    return op(Op::add, op(Op::maximum, x_, y), excess);
  }

  Value gelu() {
    const Value half = op(Op::mul, x_, number(0.5));
    const Value error = op(Op::erf, op(Op::mul, x_, number(std::numbers::sqrt2 / 2)));
    return op(Op::mul, half, op(Op::add, error, number(1)));
  }

  Value layer_norm() {
    const Type gain = builder_.type(operands_[1]);
    Axes axes(gain.shape.size());
    std::iota(axes.begin(), axes.end(), type_.rank() - gain.rank());
    const Value count = builder_.cast(
        builder_.apply({.op = Op::full, .dtype = i64, .sizes = {gain.elements()}}, {}), type_.dtype);
    const auto mean = [&](Value value) {
      return op(Op::div, reduce_keeping(Op::reduce_sum, value, axes), count);
    };

    // A large mean is rounded coarsely. The second pass measures what that left, and takes it out.
    const Value centred = op(Op::sub, x_, mean(x_));
    const Value residue = mean(centred);
    const Value mean_square = mean(op(Op::mul, centred, centred));
    const Value variance = op(Op::sub, mean_square, op(Op::mul, residue, residue));
    const Value clamped = op(Op::maximum, variance, number(0));
    const Value deviation = op(Op::sqrt, op(Op::add, clamped, builder_.cast(operands_[3], type_.dtype)));
    const Value scale = op(Op::div, number(1), deviation);
    const Value normalised = op(Op::mul, op(Op::sub, centred, residue), scale);
    return op(Op::add, op(Op::mul, normalised, operands_[1]), operands_[2]);
  }

  // The least position that holds the extreme. If there is a NaN the extreme is NaN and equals nothing.
  Value first_extreme(Op reduction, int axis) {
    Value found = op(Op::equal, x_, reduce_keeping(reduction, x_, {axis}));
    if (is_float(type_.dtype)) found = op(Op::bit_or, found, op(Op::not_equal, x_, x_));
    Shape column(type_.shape.size() - axis, 1);
    column.front() = type_.shape[axis];
    const Value positions = builder_.reshape(
        builder_.apply({.op = Op::iota, .dtype = i64, .sizes = {column.front()}}, {}), column);
    const Value nowhere = builder_.apply(make_full(highest(i64)), {});
    return builder_.reduce(Op::reduce_min, op(Op::where, found, positions, nowhere), {axis});
  }

  Builder& builder_;
  Values operands_;
  Value x_;
  Type type_;
};

Values expand(const Site& site) {
  if (info(site.operation.op).kind != OpKind::composite) return site.keep();
  Builder& builder = site.builder;
  const DType dtype = builder.type(site.operands.front()).dtype;
  Values operands = site.operands;
  for (Value& operand : operands) {
    if (is_half(builder.type(operand).dtype)) operand = builder.cast(operand, f32);
  }
  const Value result = Expansion(builder, std::move(operands)).expand(site.operation);
  return {is_float(builder.type(result).dtype) ? builder.cast(result, dtype) : result};
}

}  // namespace

Graph expand_composites(const Graph& graph, Guards& guards) { return rewrite(graph, guards, Rule(expand)); }

}  // namespace weft::ir
