// An analytic function has the same derivative on complex numbers as on real ones. These are the ops that are
// not analytic, and those whose real rule compares numbers or would take the wrong side of a branch cut.
#include "ir/transforms/tangents.h"

namespace weft::ir::autodiff {
namespace {

// 1 + z and 1 - z. Their imaginary parts keep the sign of a zero, which chooses the side of a cut.
Expr one_plus(Expr z) { return make_complex(1 + real(z), imag(z)); }
Expr one_minus(Expr z) { return one_plus(-z); }
Expr times_i(Expr z) { return make_complex(-imag(z), real(z)); }

Expr complex_cosine_of_asin(Expr z) { return sqrt(one_minus(z)) * sqrt(one_plus(z)); }

// 1 / cosh(z)^2. It cancels nowhere, as 1 - tanh(z)^2 would.
Expr complex_tanh_slope(Expr z) {
  const Expr decay = exp(where(less(real(z), 0), z, -z));
  const Expr secant = decay * 2 / (1 + decay * decay);
  return secant * secant;
}

// Where the formulas would give 0 times infinity, the function is constant.
Expr complex_power_tangent(Expr a, Expr b, Expr y, Expr da, Expr db) {
  const Expr is_origin = equal(a, 0);
  const Expr by_base = da ? da * (b * op(Op::pow, {where(is_origin & equal(b, 0), 1, a), b - 1})) : da;
  return by_base + db * (y * log(where(is_origin, 1, a)));
}

}  // namespace

Expr complex_tangent(const Application& at) {
  const Expr a = at.x.front();
  const Expr da = at.dx.front();
  // clang-format off
  switch (at.operation.op) {
    case Op::make_complex: return make_complex(da, at.dx.back());
    case Op::real:         return real(da);
    case Op::imag:         return imag(da);
    case Op::conj:         return conj(da);
    case Op::abs:          return real(da * (conj(a) / cast(where(equal(at.y, 0), 1, at.y), a.dtype())));
    case Op::pow:          return complex_power_tangent(a, at.x.back(), at.y, da, at.dx.back());
    case Op::tan:          return da * complex_tanh_slope(times_i(a));
    case Op::tanh:         return da * complex_tanh_slope(a);
    case Op::asin:         return da / complex_cosine_of_asin(a);
    case Op::acos:         return -da / complex_cosine_of_asin(a);
    case Op::asinh:        return da / complex_cosine_of_asin(times_i(a));
    case Op::acosh:        return da / (sqrt(make_complex(real(a) - 1, imag(a))) * sqrt(one_plus(a)));
    case Op::atan:         return da / one_plus(times_i(a)) / one_minus(times_i(a));
    case Op::atanh:        return da / one_plus(a) / one_minus(a);
    default:               return elementwise_tangent(at);
  }
  // clang-format on
}

}  // namespace weft::ir::autodiff
