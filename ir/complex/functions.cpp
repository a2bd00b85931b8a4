// The elementwise ops on complex numbers. Branch cuts, and the sides that signed zeros choose, are those of
// C. The inverse functions follow Kahan, "Branch cuts for complex elementary functions" (1987).
#include <cmath>
#include <numbers>

#include "ir/complex/parts.h"
#include "ir/diagnostics.h"

namespace weft::ir::formula {
namespace {

using std::numbers::ln2;

Expr with_sign_of(const Arg& magnitude, Expr sign) {
  return op(Op::copysign, {magnitude.number ? sign.filled(*magnitude.number) : magnitude.expr, sign});
}

Expr is_infinite_part(Expr x) { return equal(abs(x), infinity); }

Parts swapped_parts(Parts z) { return {z.im, z.re}; }
Parts turned_left(Parts z) { return {-z.im, z.re}; }   // i z
Parts turned_right(Parts z) { return {z.im, -z.re}; }  // -i z

// |z|, by way of z times a power of two that keeps the squares of its parts in range.
class Modulus {
 public:
  explicit Modulus(Parts z)
      : is_single_(z.re.dtype() == f32),
        is_infinite_(is_infinite_part(z.re) | is_infinite_part(z.im)),
        larger_(maximum(abs(z.re), abs(z.im))),
        squares_(where(is_infinite_, infinity, sum_of_squares(scaled(z.re), scaled(z.im)))) {}

  // A square outside this bound, or inside its inverse, is out of range or nearly.
  [[nodiscard]] double bound() const { return is_single_ ? 0x1p50 : 0x1p400; }
  [[nodiscard]] Expr is_infinite() const { return is_infinite_; }
  [[nodiscard]] Expr is_large() const { return is_infinite_ | less(bound(), larger_); }

  // The scale to the given power.
  [[nodiscard]] Expr scale(double power) const {
    return by_range(std::exp2(-shift() * power), std::exp2(shift() * power), 1);
  }
  [[nodiscard]] Expr scaled(Expr x) const { return x * scale(1); }
  [[nodiscard]] Expr scaled_squares() const { return squares_; }

  [[nodiscard]] Expr value() const { return sqrt(squares_) * scale(-1); }

  // log |z|. Near the unit circle `excess`, which is |z|^2 - 1, restores what rounding took from the squares.
  [[nodiscard]] Expr logarithm(Expr excess = {}) const {
    Expr twice = log(squares_);
    if (excess) twice = twice + where(less(abs(excess), 0.5), (excess - (squares_ - 1)) / squares_, 0);
    return twice * 0.5 + by_range(shift() * ln2, -shift() * ln2, 0);
  }

 private:
  static Expr sum_of_squares(Expr x, Expr y) { return x * x + y * y; }
  [[nodiscard]] double shift() const { return is_single_ ? 90 : 700; }
  [[nodiscard]] Expr by_range(double large, double small, double otherwise) const {
    return where(less(bound(), larger_), large,
                 where(less(larger_, 1 / bound()), small, larger_.filled(otherwise)));
  }

  bool is_single_;
  Expr is_infinite_;
  Expr larger_;
  Expr squares_;
};

// Smith's method: both are multiplied by a number near conj(b) / |b|, so nothing is squared.
Parts complex_quotient(Parts a, Parts b) {
  if (is_zero_part(b.im)) return {(a.re + a.im * 0) / b.re, (a.im - a.re * 0) / b.re};
  const Expr is_flat = less_equal(abs(b.im), abs(b.re));
  const Expr lesser = where(is_flat, b.im, b.re);
  const Expr ratio = where(equal(lesser, 0), 0, lesser / where(is_flat, b.re, b.im));
  // Each sum below may be twice as large as its terms.
  const double half_range = greatest_finite(a.re.dtype()) / 2;
  const auto is_huge = [&](Parts z) { return less(half_range, abs(z.re)) | less(half_range, abs(z.im)); };
  const Expr unit = where(is_huge(a) | is_huge(b), 0.5, ratio.filled(1));
  const Expr s = where(is_flat, 1, ratio) * unit;
  const Expr t = where(is_flat, ratio, 1) * unit;
  const Expr divisor = b.re * s + b.im * t;
  return {(a.re * s + a.im * t) / divisor, (a.im * s - a.re * t) / divisor};
}

Parts complex_root(Parts z) {
  const Modulus modulus(z);
  const Expr greater =
      sqrt((modulus.scaled(abs(z.re)) + sqrt(modulus.scaled_squares())) * 0.5) * modulus.scale(-0.5);
  const Expr lesser = where(equal(greater, 0), 0, abs(z.im) / (greater * 2));
  const Expr is_left = less(z.re, 0);
  const Expr is_upright = is_infinite_part(z.im);
  return {where(is_upright, infinity, where(is_left, lesser, greater)),
          where(is_upright, z.im, with_sign_of(where(is_left, greater, lesser), z.im))};
}

Parts complex_logarithm(Parts z) {
  const Expr greater = maximum(abs(z.re), abs(z.im));
  const Expr lesser = minimum(abs(z.re), abs(z.im));
  return {Modulus(z).logarithm((greater - 1) * (greater + 1) + lesser * lesser), op(Op::atan2, {z.im, z.re})};
}

Parts complex_log1p(Parts z) {
  const Parts sum{z.re + 1, z.im};
  return {Modulus(sum).logarithm(z.re * (z.re + 2) + z.im * z.im), op(Op::atan2, {sum.im, sum.re})};
}

// From here on an exponential is taken as the square of one of half the argument. Times a sine or a cosine it
// may then be in range although it is not by itself.
constexpr double least_halved = 40;

// `growth`(x) times the unit at `angle`.
Parts complex_exponential(Op growth, Expr x, Expr angle) {
  const Expr is_halved = less(least_halved, x);
  const Expr first = op(growth, {where(is_halved, x * 0.5, x)});
  const Expr second = where(is_halved, first, 1);
  // At an infinite x the modulus is known whatever the angle.
  const Expr has_no_angle = is_infinite_part(x) & ~is_finite(angle);
  return {where(has_no_angle, first, first * op(Op::cos, {angle}) * second),
          where(equal(angle, 0), angle,
                where(has_no_angle & less(x, 0), 0, first * op(Op::sin, {angle}) * second))};
}

Parts complex_expm1(Parts z) {
  const Parts power = complex_exponential(Op::exp, z.re, z.im);
  const Expr sine = op(Op::sin, {z.im * 0.5});
  const Expr near = op(Op::expm1, {z.re}) * op(Op::cos, {z.im}) - 2 * sine * sine;
  return {where(less(abs(z.re), 1), near, power.re - 1), power.im};
}

// In f64, since the result's error is that of the logarithm times its size.
Parts complex_power(Parts a, Parts b) {
  const DType dtype = a.re.dtype();
  const auto wide = [](Parts z) { return Parts{cast(z.re, f64), cast(z.im, f64)}; };
  const Parts exponent = wide(b) * complex_logarithm(wide(a));
  const Parts power = complex_exponential(Op::exp, exponent.re, exponent.im);
  const auto is_origin = [](Parts z) { return equal(z.re, 0) & equal(z.im, 0); };
  const Expr of_origin = where(less(0, b.re), 0, b.re.filled(not_a_number));
  return {where(is_origin(b), 1, where(is_origin(a), of_origin, cast(power.re, dtype))),
          where(is_origin(b), 0, where(is_origin(a), of_origin, cast(power.im, dtype)))};
}

// The hyperbolic functions of z, from one exponential of its real part.
class Hyperbolic {
 public:
  explicit Hyperbolic(Parts z)
      : z_(z),
        is_halved_(less(least_halved, abs(z.re))),
        sin_(op(Op::sin, {z.im})),
        cos_(op(Op::cos, {z.im})) {
    const Expr excess = op(Op::expm1, {where(is_halved_, abs(z.re) * 0.5, abs(z.re))});
    const Expr power = excess + 1;
    const Expr inverse = 1 / power;
    sinh_ = with_sign_of(where(is_halved_, power, excess + excess * inverse) * 0.5, z.re);
    cosh_ = where(is_halved_, power, power + inverse) * 0.5;
    rest_ = where(is_halved_, power, 1);
  }

  [[nodiscard]] Parts sinh() const {
    const Expr is_known = (equal(z_.re, 0) | is_infinite_part(z_.re)) & ~is_finite(z_.im);
    return {where(is_known, z_.re, sinh_ * cos_ * rest_),
            where(equal(z_.im, 0), z_.im, cosh_ * sin_ * rest_)};
  }

  [[nodiscard]] Parts cosh() const {
    const Expr is_real = equal(z_.re, 0) | equal(z_.im, 0);
    const Expr im = sinh_ * sin_ * rest_;
    return {where(is_infinite_part(z_.re) & ~is_finite(z_.im), infinity, cosh_ * cos_ * rest_),
            where(is_real & is_nan(im), with_sign_of(0.0, z_.re) * with_sign_of(1.0, z_.im), im)};
  }

  [[nodiscard]] Parts tanh() const {
    const Expr divisor = sinh_ * sinh_ + cos_ * cos_;
    const Expr im = sin_ * cos_ / divisor / rest_ / rest_;
    return {where(is_halved_, where(is_finite(z_.im) | is_infinite_part(z_.re), with_sign_of(1.0, z_.re), im),
                  where(equal(z_.re, 0), z_.re, sinh_ * cosh_ / divisor)),
            where(equal(z_.im, 0), z_.im, where(is_infinite_part(z_.re) & is_nan(im), 0, im))};
  }

 private:
  Parts z_;
  Expr is_halved_;
  Expr sin_;
  Expr cos_;
  Expr sinh_;  // These two are yet to be multiplied by rest_.
  Expr cosh_;
  Expr rest_;
};

// What asin(z) and acos(z) share. Their real parts are the angles of a triangle with the legs real(z) and
// `leg`.
struct InverseSine {
  explicit InverseSine(Parts argument) : z(argument) {
    const Parts below = complex_root({1 - z.re, -z.im});
    const Parts above = complex_root({1 + z.re, z.im});
    const Modulus modulus(z);
    leg = where(equal(z.re, 0), 1,
                where(modulus.is_large(), abs(z.im), below.re * above.re - below.im * above.im));
    im = with_sign_of(where(modulus.is_large(), modulus.logarithm() + ln2,
                            op(Op::asinh, {below.re * above.im - below.im * above.re})),
                      z.im);
  }

  [[nodiscard]] Parts asin() const { return {op(Op::atan2, {z.re, leg}), im}; }
  [[nodiscard]] Parts acos() const { return {op(Op::atan2, {leg, z.re}), -im}; }
  [[nodiscard]] Parts acosh() const { return {abs(im), with_sign_of(acos().re, z.im)}; }

  Parts z;
  Expr leg;
  Expr im;
};

Parts complex_atanh(Parts z) {
  const Modulus modulus(z);
  const Expr x = abs(z.re);
  const Expr gap = 1 - x;
  // Beside a pole the square of the imaginary part underflows, so the logarithm takes a fourth root.
  const Expr is_pole = equal(gap, 0) & less(abs(z.im), 1 / modulus.bound());
  const Expr ratio = where(is_pole, std::numbers::sqrt2 / sqrt(abs(z.im)), 4 * x / (gap * gap + z.im * z.im));
  const Expr near = op(Op::log1p, {ratio}) * where(is_pole, 1, x.filled(0.25));
  const Expr far = modulus.scaled(modulus.scaled(x) / modulus.scaled_squares());
  const Expr re = where(modulus.is_infinite() | equal(x, 0), 0, where(modulus.is_large(), far, near));
  const Expr angle = op(Op::atan2, {z.im * 2, gap * (1 + x) - z.im * z.im}) * 0.5;
  return {with_sign_of(re, z.re),
          where(modulus.is_large() & ~is_nan(z.im), with_sign_of(std::numbers::pi / 2, z.im), angle)};
}

Parts parts_times(Parts z, double factor) { return {z.re * factor, z.im * factor}; }

}  // namespace

Parts complex_function(Op op, Parts a, Parts b) {
  // clang-format off
  switch (op) {
    case Op::copy:      return a;
    case Op::real:      return {a.re};
    case Op::imag:      return {a.im};
    case Op::abs:       return {Modulus(a).value()};
    case Op::equal:     return {equal(a.re, b.re) & equal(a.im, b.im)};
    case Op::not_equal: return {~(equal(a.re, b.re) & equal(a.im, b.im))};
    case Op::conj:      return {a.re, -a.im};
    case Op::neg:       return {-a.re, -a.im};
    case Op::add:       return {a.re + b.re, a.im + b.im};
    case Op::sub:       return {a.re - b.re, a.im - b.im};
    case Op::mul:       return a * b;
    case Op::div:       return complex_quotient(a, b);
    case Op::pow:       return complex_power(a, b);
    case Op::sqrt:      return complex_root(a);
    case Op::exp:       return complex_exponential(Op::exp, a.re, a.im);
    case Op::exp2:      return complex_exponential(Op::exp2, a.re, a.im * ln2);
    case Op::expm1:     return complex_expm1(a);
    case Op::log:       return complex_logarithm(a);
    case Op::log2:      return parts_times(complex_logarithm(a), std::numbers::log2e);
    case Op::log10:     return parts_times(complex_logarithm(a), std::numbers::log10e);
    case Op::log1p:     return complex_log1p(a);
    case Op::sinh:      return Hyperbolic(a).sinh();
    case Op::cosh:      return Hyperbolic(a).cosh();
    case Op::tanh:      return Hyperbolic(a).tanh();
    case Op::sin:       return turned_right(Hyperbolic(turned_left(a)).sinh());
    case Op::cos:       return Hyperbolic(turned_left(a)).cosh();
    case Op::tan:       return turned_right(Hyperbolic(turned_left(a)).tanh());
    case Op::asin:      return InverseSine(a).asin();
    case Op::acos:      return InverseSine(a).acos();
    case Op::acosh:     return InverseSine(a).acosh();
    case Op::asinh:     return swapped_parts(InverseSine(swapped_parts(a)).asin());
    case Op::atanh:     return complex_atanh(a);
    case Op::atan:      return swapped_parts(complex_atanh(swapped_parts(a)));
    default:            internal_error("an op has no formula for complex numbers");
  }
  // clang-format on
}

}  // namespace weft::ir::formula
