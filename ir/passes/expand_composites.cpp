#include <limits>
#include <numbers>
#include <numeric>

#include "ir/builder.h"
#include "ir/diagnostics.h"
#include "ir/passes/expansions.h"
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
      case Op::sigmoid:  // Where exp overflows, the quotient is the 0 that it should be.
        return op(Op::div, number(1), op(Op::add, number(1), op(Op::exp, op(Op::neg, x_))));
      case Op::relu:  // A tie goes to the second operand, so -0 stays -0.
        return op(Op::maximum, number(0), x_);
      case Op::layer_norm:
        return layer_norm();
      case Op::rms_norm:
        return rms_norm();
      case Op::attention:
        return op(Op::matmul, attention_weights(operation.ints.front() != 0), operands_[2]);
      case Op::argmin:
        return first_extreme(Op::reduce_min, operation.axis());
      case Op::argmax:
        return first_extreme(Op::reduce_max, operation.axis());
      case Op::solve:
      case Op::solve_triangular:
      case Op::det:
      case Op::slogdet:
      case Op::cholesky:
        return expand_factorisation(builder_, operation, operands_);
      case Op::threefry:
        return expand_threefry(builder_, x_, operands_[1]);
      case Op::scatter_reduce:
        return expand_scatter(builder_, operation, operands_);
      default:
        internal_error("a composite has no expansion");
    }
  }

  Value attention_weights(bool causal) {
    const Value scores = attention_scores(causal);
    const Axes keys{builder_.type(scores).rank() - 1};
    // A row of only minus infinity gets a finite shift, so that its powers are 0. Any other row has a power
    // of 1. Both remedies cost one op for a row, and none for an element.
    const Value least = number(type_.dtype == f32 ? std::numeric_limits<float>::lowest()
                                                  : std::numeric_limits<double>::lowest());
    const Value shift = op(Op::maximum, reduce_keeping(Op::reduce_max, scores, keys), least);
    const Value powers = op(Op::exp, op(Op::sub, scores, shift));
    const Value total = reduce_keeping(Op::reduce_sum, powers, keys);
    const Value share = op(Op::div, number(1), op(Op::maximum, total, number(1)));
    return op(Op::mul, powers, share);
  }

 private:
  template <class... Operands>
  Value op(Op op, Operands... operands) {
    return builder_.apply(op, {operands...});
  }
  Value number(double value) { return builder_.constant(value, type_.dtype); }
  Value integer(const Size& value) {
    return builder_.apply({.op = Op::full, .dtype = i64, .sizes = {value}}, {});
  }
  Value iota(const Size& extent) {
    return builder_.apply({.op = Op::iota, .dtype = i64, .sizes = {extent}}, {});
  }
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

  // Over the axes that a norm's gain has, which stay with length 1.
  Value mean(Value value) {
    const Type gain = builder_.type(operands_[1]);
    Axes axes(gain.shape.size());
    std::iota(axes.begin(), axes.end(), type_.rank() - gain.rank());
    const Value count = builder_.cast(integer(gain.elements()), type_.dtype);
    return op(Op::div, reduce_keeping(Op::reduce_sum, value, axes), count);
  }

  // value / sqrt(mean_square + epsilon) * gain, with one division for each row.
  Value normalise(Value value, Value mean_square) {
    const Value root = op(Op::sqrt, op(Op::add, mean_square, builder_.cast(operands_.back(), type_.dtype)));
    return op(Op::mul, op(Op::mul, value, op(Op::div, number(1), root)), operands_[1]);
  }

  Value layer_norm() {
    // A large mean is rounded coarsely. The second pass measures what that left, and takes it out.
    const Value centred = op(Op::sub, x_, mean(x_));
    const Value residue = mean(centred);
    const Value mean_square = mean(op(Op::mul, centred, centred));
    const Value variance = op(Op::sub, mean_square, op(Op::mul, residue, residue));
    const Value clamped = op(Op::maximum, variance, number(0));
    return op(Op::add, normalise(op(Op::sub, centred, residue), clamped), operands_[2]);
  }

  Value rms_norm() { return normalise(x_, mean(op(Op::mul, x_, x_))); }

  Value attention_scores(bool causal) {
    const Shape key = builder_.type(operands_[1]).shape;
    Axes order(key.size());
    std::iota(order.begin(), order.end(), 0);
    std::swap(order[order.size() - 2], order.back());
    const Value products =
        op(Op::matmul, x_, builder_.apply({.op = Op::transpose, .ints = order}, {operands_[1]}));
    Value scores = op(Op::mul, products, builder_.cast(operands_[3], type_.dtype));

    const auto keep_where = [&](Value attends) {
      return op(Op::where, attends, scores, number(-std::numeric_limits<double>::infinity()));
    };
    if (operands_.size() > 4) {
      const Value mask = operands_.back();
      scores = builder_.type(mask).dtype == bool_ ? keep_where(mask)
                                                  : op(Op::add, scores, builder_.cast(mask, type_.dtype));
    }
    if (!causal) return scores;
    const Size& queries = type_.shape[type_.rank() - 2];
    const Size& keys = key[key.size() - 2];
    const Value query = builder_.reshape(iota(queries), {queries, 1});
    const Value last_key = op(Op::add, query, integer(keys - queries));
    return keep_where(op(Op::less_equal, iota(keys), last_key));
  }

  // The least position that holds the extreme. If there is a NaN the extreme is NaN and equals nothing.
  Value first_extreme(Op reduction, int axis) {
    Value found = op(Op::equal, x_, reduce_keeping(reduction, x_, {axis}));
    if (is_float(type_.dtype)) found = op(Op::bit_or, found, op(Op::not_equal, x_, x_));
    Shape column(type_.shape.size() - axis, 1);
    column.front() = type_.shape[axis];
    // Twice as many fit a register as of i64, whose minimum AVX2 lacks.
    const DType narrowest = provably_at_most(column.front(), highest(i32).bits) ? i32 : i64;
    const Value positions = builder_.reshape(
        builder_.apply({.op = Op::iota, .dtype = narrowest, .sizes = {column.front()}}, {}), column);
    const Value nowhere = builder_.apply(make_full(highest(narrowest)), {});
    return builder_.cast(builder_.reduce(Op::reduce_min, op(Op::where, found, positions, nowhere), {axis}),
                         i64);
  }

  Builder& builder_;
  Values operands_;
  Value x_;
  Type type_;
};

Values expand(const Site& site) {
  if (site.operation.op == Op::scatter) return {expand_scatter(site.builder, site.operation, site.operands)};
  // These two matter only to derivatives, which have been taken.
  if (site.operation.op == Op::stop_gradient || site.operation.op == Op::custom_gradient)
    return {site.operands.begin(), site.operands.begin() + std::ssize(site.old_node.results)};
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

Value attention_weights(Builder& builder, const Operation& attention, const Values& operands) {
  return Expansion(builder, operands).attention_weights(attention.ints.front() != 0);
}

Graph expand_composites(const Graph& graph, Guards& guards) { return rewrite(graph, guards, Rule(expand)); }

}  // namespace weft::ir
