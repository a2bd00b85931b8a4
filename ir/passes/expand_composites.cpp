#include <bit>
#include <limits>
#include <numbers>
#include <numeric>

#include "ir/builder.h"
#include "ir/diagnostics.h"
#include "ir/passes/expansions.h"
#include "ir/passes/formula.h"
#include "ir/passes/passes.h"

namespace weft::ir {
namespace {

// Powers of two that keep the squares of a row, and of its deviations from its mean, in range.
struct SquareRange {
  double most;   // Of the sum of squares that needs no scaling.
  double least;  // Likewise, with epsilon added.
  double down;   // The scale above that range.
  double up;     // The scale below it.
  double tiny;   // The least normal number.
};
constexpr SquareRange f32_squares{0x1p120, 0x1p-60, 0x1p-76, 0x1p88, std::numeric_limits<float>::min()};
constexpr SquareRange f64_squares{0x1p1016, 0x1p-800, 0x1p-540, 0x1p600, std::numeric_limits<double>::min()};

// The formulas, over operands of f32 or wider.
class Expansion : Formula {
 public:
  Expansion(Builder& builder, Values operands)
      : Formula(builder, builder.type(operands.front()).dtype),
        operands_(std::move(operands)),
        x_(operands_.front()),
        type_(builder.type(x_)) {}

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
        return expand_attention(builder(), operation, operands_);
      case Op::argmin:
        return first_extreme(Op::reduce_min, operation.axis());
      case Op::argmax:
        return first_extreme(Op::reduce_max, operation.axis());
      case Op::solve:
      case Op::solve_triangular:
      case Op::det:
      case Op::slogdet:
      case Op::cholesky:
        return expand_factorisation(builder(), operation, operands_);
      case Op::threefry:
        return expand_threefry(builder(), x_, operands_[1]);
      case Op::scatter_reduce:
        return expand_scatter(builder(), operation, operands_);
      default:
        internal_error("a composite has no expansion");
    }
  }

 private:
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
    const Value top = builder().reduce(Op::reduce_max, x_, axes);
    const Value shift = op(Op::where, is_finite(top), top, number(0));
    const Value powers = op(Op::exp, op(Op::sub, x_, builder().unsqueeze(shift, axes)));
    return op(Op::add, op(Op::log, builder().reduce(Op::reduce_sum, powers, axes)), shift);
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

  [[nodiscard]] Size row_length() const { return builder().type(operands_[1]).elements(); }

  // Over the axes that a norm's gain has, which stay with length 1.
  Value row_sum(Value value) {
    Axes axes(shape(operands_[1]).size());
    std::iota(axes.begin(), axes.end(), type_.rank() - std::ssize(axes));
    return reduce_keeping(Op::reduce_sum, value, axes);
  }

  Value count() { return builder().cast(integer(row_length()), dtype()); }
  Value mean(Value value) { return op(Op::div, row_sum(value), count()); }

  // A norm is the same for a scaled row with a scaled epsilon. The scale is 1 for all ordinary rows.
  struct Scaling {
    Value scale;
    Value epsilon;
  };

  Scaling row_scaling() {
    const SquareRange& range = dtype() == f32 ? f32_squares : f64_squares;
    const Value epsilon = builder().cast(operands_.back(), dtype());
    const auto epsilon_at = [&](double scale) {
      return op(Op::mul, op(Op::mul, epsilon, number(scale)), number(scale));
    };
    const Value squares = row_sum(op(Op::mul, x_, x_));
    const Value is_large = op(Op::less, number(range.most), squares);
    const Value is_small = op(Op::less, squares, op(Op::sub, number(range.least), epsilon));
    // An ordinary epsilon outweighs all squares that could underflow.
    const Node* given = builder().graph().producer(operands_.back());
    const auto known = given != nullptr ? literal_of(given->operation) : std::nullopt;
    const bool may_be_small = !known || known->to_double() < range.least;
    const auto choose = [&](Value large, Value small, Value otherwise) {
      return op(Op::where, is_large, large,
                may_be_small ? op(Op::where, is_small, small, otherwise) : otherwise);
    };
    // A row of equal elements still needs an epsilon that is not 0.
    const Value shrunk =
        op(Op::maximum, epsilon_at(range.down), op(Op::minimum, epsilon, number(range.tiny)));
    return {choose(number(range.down), number(range.up), number(1)),
            choose(shrunk, epsilon_at(range.up), epsilon)};
  }

  // value / sqrt(mean_square + epsilon) * gain, with one division for each row.
  Value normalise(Value value, Value mean_square, Value epsilon) {
    const Value root = op(Op::sqrt, op(Op::add, mean_square, epsilon));
    return op(Op::mul, op(Op::mul, value, op(Op::div, number(1), root)), operands_[1]);
  }

  Value layer_norm() {
    // The first pass finds the scale and the mean together, so the mean's terms shrink by a constant.
    const Size length = row_length();
    const double headroom = length.is_constant()
                                ? 2 * static_cast<double>(std::bit_ceil<std::uint64_t>(length.constant()))
                                : 0x1p32;
    const Value total = row_sum(op(Op::mul, x_, number(1 / headroom)));
    const auto [scale, epsilon] = row_scaling();
    // Even rounded up, half of a mean is in range.
    const Value half_mean = op(Op::mul, total, op(Op::div, number(headroom / 2), count()));
    const Value shift = op(Op::mul, half_mean, op(Op::mul, scale, number(-2)));
    // A large mean is rounded coarsely. The second pass measures what that left, and takes it out.
    const Value centred = op(Op::fma, x_, scale, shift);
    const Value residue = mean(centred);
    const Value mean_square = mean(op(Op::mul, centred, centred));
    const Value variance = op(Op::sub, mean_square, op(Op::mul, residue, residue));
    const Value clamped = op(Op::maximum, variance, number(0));
    return op(Op::add, normalise(op(Op::sub, centred, residue), clamped, epsilon), operands_[2]);
  }

  Value rms_norm() {
    const auto [scale, epsilon] = row_scaling();
    const Value scaled = op(Op::mul, x_, scale);
    return normalise(scaled, mean(op(Op::mul, scaled, scaled)), epsilon);
  }

  // The least position that holds the extreme. If there is a NaN the extreme is NaN and equals nothing.
  Value first_extreme(Op reduction, int axis) {
    Value found = op(Op::equal, x_, reduce_keeping(reduction, x_, {axis}));
    if (is_float(type_.dtype)) found = op(Op::bit_or, found, op(Op::not_equal, x_, x_));
    Shape column(type_.shape.size() - axis, 1);
    column.front() = type_.shape[axis];
    // Twice as many fit a register as of i64, whose minimum AVX2 lacks.
    const DType narrowest = provably_at_most(column.front(), highest(i32).bits) ? i32 : i64;
    const Value positions = builder().reshape(
        builder().apply({.op = Op::iota, .dtype = narrowest, .sizes = {column.front()}}, {}), column);
    const Value nowhere = builder().apply(make_full(highest(narrowest)), {});
    return builder().cast(builder().reduce(Op::reduce_min, op(Op::where, found, positions, nowhere), {axis}),
                          i64);
  }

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

Graph expand_composites(const Graph& graph, Guards& guards) { return rewrite(graph, guards, Rule(expand)); }

}  // namespace weft::ir
