#include <bit>
#include <numbers>
#include <numeric>

#include "ir/builder.h"
#include "ir/diagnostics.h"
#include "ir/passes/expansions.h"
#include "ir/passes/factorisations/expand.h"
#include "ir/passes/passes.h"
#include "ir/special/functions.h"
#include "ir/spectra/spectra.h"

namespace weft::ir {
namespace formula {
namespace {

// Powers of two that keep the squares of a row, and of its deviations from its mean, in range.
struct SquareRange {
  double most;   // Of the sum of squares that needs no scaling.
  double least;  // Likewise, with epsilon added.
  double down;   // The scale above that range.
  double up;     // The scale below it.
};
constexpr SquareRange f32_squares{0x1p120, 0x1p-60, 0x1p-76, 0x1p88};
constexpr SquareRange f64_squares{0x1p1016, 0x1p-800, 0x1p-540, 0x1p600};

Expr below_maximum(Expr x, const AxisList& axes) { return x - reduce_keeping(Op::reduce_max, x, axes); }

Expr softmax(Expr x, const AxisList& axes) {
  const Expr powers = exp(below_maximum(x, axes));
  return powers * (1 / reduce_keeping(Op::reduce_sum, powers, axes));
}

Expr log_softmax(Expr x, const AxisList& axes) {
  const Expr shifted = below_maximum(x, axes);
  return shifted - log(reduce_keeping(Op::reduce_sum, exp(shifted), axes));
}

Expr logsumexp(Expr x, const AxisList& axes) {
  // An infinite maximum would make NaN of the differences, and needs no shift.
  const Expr top = op({.op = Op::reduce_max, .ints = axes}, {x});
  const Expr shift = where(is_finite(top), top, 0);
  return log(sum(exp(x - unsqueeze(shift, axes)), axes)) + shift;
}

Expr logaddexp(Expr a, Expr b) {
  const Expr same = equal(a, b);  // Equal infinities have no difference.
  const Expr excess = op(Op::log1p, {exp(-where(same, 0, abs(a - b)))});
  return maximum(a, b) + excess;
}

Expr gelu(Expr x) {
  const Expr half = x * 0.5;
  return half * (op(Op::erf, {x * (std::numbers::sqrt2 / 2)}) + 1);
}

// The least position that holds the extreme. If there is a NaN the extreme is NaN and equals nothing.
Expr first_extreme(Op reduction, Expr x, int axis) {
  Expr found = equal(x, reduce_keeping(reduction, x, {axis}));
  if (is_float(x.dtype())) found = found | is_nan(x);
  // Twice as many fit a register as of i64, whose minimum AVX2 lacks.
  const DType narrowest = provably_at_most(x.extent(axis), highest(i32).bits) ? i32 : i64;
  const Expr positions = x.positions(x.extent(axis), 0, x.rank() - axis, narrowest);
  const Expr candidates = where(found, positions, x.integer(highest(narrowest).bits, narrowest));
  return cast(op({.op = Op::reduce_min, .ints = {axis}}, {candidates}), i64);
}

// Over as many last axes as the gain has. They stay with length 1.
class Norm {
 public:
  explicit Norm(const Exprs& operands)
      : x_(operands[0]), gain_(operands[1]), epsilon_(operands.back()), axes_(gain_.rank()) {
    std::iota(axes_.begin(), axes_.end(), x_.rank() - gain_.rank());
  }

  [[nodiscard]] Expr centred() const {
    // The first pass finds the scale and the mean together, so the mean's terms shrink by a constant.
    const Size length = gain_.type().elements();
    const double headroom = length.is_constant()
                                ? 2 * static_cast<double>(std::bit_ceil<std::uint64_t>(length.constant()))
                                : 0x1p32;
    const Expr total = row_sum(x_ * (1 / headroom));
    const auto [scale, epsilon] = row_scaling();
    // Even rounded up, half of a mean is in range.
    const Expr half_mean = total * (headroom / 2 / count());
    // A large mean is rounded coarsely. The second pass measures what that left, and takes it out.
    const Expr rough = op(Op::fma, {x_, scale, half_mean * (scale * -2)});
    const Expr residue = mean(rough);
    const Expr mean_square = mean(rough * rough);
    const Expr variance = maximum(mean_square - residue * residue, 0);
    return normalise(rough - residue, variance, epsilon);
  }

  [[nodiscard]] Expr uncentred() const {
    const auto [scale, epsilon] = row_scaling();
    const Expr scaled = x_ * scale;
    return normalise(scaled, mean(scaled * scaled), epsilon);
  }

 private:
  [[nodiscard]] Expr row_sum(Expr x) const { return reduce_keeping(Op::reduce_sum, x, axes_); }
  [[nodiscard]] Expr count() const { return cast(x_.integer(gain_.type().elements()), x_.dtype()); }
  [[nodiscard]] Expr mean(Expr x) const { return row_sum(x) / count(); }

  // With one division for each row.
  [[nodiscard]] Expr normalise(Expr x, Expr mean_square, Expr epsilon) const {
    return x * (1 / sqrt(mean_square + epsilon)) * gain_;
  }

  // A scale, and the epsilon that leaves the norm of the scaled row the same. It is 1 for all ordinary rows.
  [[nodiscard]] std::pair<Expr, Expr> row_scaling() const {
    const SquareRange& range = x_.dtype() == f32 ? f32_squares : f64_squares;
    const Expr epsilon = cast(epsilon_, x_.dtype());
    const Expr squares = row_sum(x_ * x_);
    const Expr is_large = less(range.most, squares);
    const Expr is_small = less(squares, range.least - epsilon);
    // An ordinary epsilon outweighs all squares that could underflow.
    const Node* given = epsilon_.producer();
    const auto known = given != nullptr ? literal_of(given->operation) : std::nullopt;
    const bool may_be_small = !known || known->to_double() < range.least;
    const auto choose = [&](const Arg& large, const Arg& small, Expr otherwise) {
      return where(is_large, large, may_be_small ? where(is_small, small, otherwise) : otherwise);
    };
    // A row of equal elements still needs an epsilon that is not 0.
    const Expr shrunk =
        maximum(epsilon * range.down * range.down, minimum(epsilon, least_normal(x_.dtype())));
    return {choose(range.down, range.up, x_.filled(1)),
            choose(shrunk, epsilon * range.up * range.up, epsilon)};
  }

  Expr x_;
  Expr gain_;
  Expr epsilon_;
  AxisList axes_;
};

// The formulas, over operands of f32 or wider.
Expr expansion(const Operation& operation, const Exprs& operands) {
  if (is_special(operation.op)) return expand_special(operation, operands);
  const Expr x = operands.front();
  // clang-format off
  switch (operation.op) {
    case Op::softmax:        return softmax(x, {operation.axis()});
    case Op::log_softmax:    return log_softmax(x, {operation.axis()});
    case Op::logsumexp:      return logsumexp(x, operation.axes());
    case Op::logaddexp:      return logaddexp(x, operands[1]);
    case Op::gelu:           return gelu(x);
    case Op::sigmoid:        return 1 / (1 + exp(-x));  // Where exp overflows, that is the 0 that it should be.
    case Op::relu:           return maximum(0, x);      // A tie goes to the second operand, so -0 stays -0.
    case Op::layer_norm:     return Norm(operands).centred() + operands[2];
    case Op::rms_norm:       return Norm(operands).uncentred();
    case Op::attention:      return expand_attention(operation, operands);
    case Op::argmin:         return first_extreme(Op::reduce_min, x, operation.axis());
    case Op::argmax:         return first_extreme(Op::reduce_max, x, operation.axis());
    case Op::fft:            return expand_fft(operation, x);
    case Op::threefry:       return expand_threefry(x, operands[1]);
    case Op::scatter_reduce: return expand_scatter(operation, operands);
    default:                 internal_error("a composite has no expansion");
  }
  // clang-format on
}

// The same for any number of results.
Exprs expansions(const Operation& operation, const Exprs& operands) {
  // clang-format off
  switch (operation.op) {
    case Op::solve:
    case Op::solve_triangular:
    case Op::tridiagonal_solve:
    case Op::det:
    case Op::slogdet:
    case Op::cholesky:
    case Op::lu:
    case Op::qr: return expand_factorisation(operation, operands);
    default:     return {expansion(operation, operands)};
  }
  // clang-format on
}

Values expand(const Site& site, spectra::Expansions& spectral) {
  Exprs operands = exprs_of(site.builder, site.operands);
  if (site.operation.op == Op::scatter) return {expand_scatter(site.operation, operands).value()};
  // These matter only to derivatives, which have been taken.
  if (site.operation.op == Op::stop_gradient || holds_rule(site.operation.op))
    return {site.operands.begin(), site.operands.begin() + std::ssize(site.old_node.results)};
  if (info(site.operation.op).kind != OpKind::composite) return site.keep();
  for (Expr& operand : operands) operand = widened(operand);
  Exprs results = spectra::covers(site.operation.op) ? spectral.of(site.operation, operands)
                                                     : expansions(site.operation, operands);
  for (std::size_t i = 0; i < results.size(); ++i)
    results[i] = cast(results[i], site.old_graph.type(site.old_node.results[i]).dtype);
  return values_of(results);
}

}  // namespace
}  // namespace formula

Graph expand_composites(const Graph& graph, Guards& guards) {
  return rewrite(graph, guards, RuleFactory([](const Graph&) {
                   return [spectral = formula::spectra::Expansions()](const Site& site) mutable {
                     return formula::expand(site, spectral);
                   };
                 }));
}

}  // namespace weft::ir
