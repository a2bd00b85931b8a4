#pragma once

#include <weft/tensor.h>

// Ops that treat each element by itself. Operands broadcast as in NumPy and promote to one type, in which
// integers wrap and floats follow IEEE.
namespace weft {

// ---- Arithmetic ----

Tensor operator+(const Operand& a, const Operand& b);  ///< The sum; of two bools, their or.
Tensor operator-(const Operand& a, const Operand& b);  ///< The difference; of two bools, a TypeError.
Tensor operator*(const Operand& a, const Operand& b);  ///< The product; of two bools, their and.
Tensor operator/(const Operand& a, const Operand& b);  ///< True division: integers give f32.
Tensor operator-(const Operand& x);                    ///< The negation; of a bool, a TypeError.

/// The power. For integers, a negative number as `exponent` is a ValueError, while a negative element of
/// a tensor gives 0 unless the base is 1 or -1.
Tensor pow(const Operand& base, const Operand& exponent);
/// Python's `//`. An integer divisor of 0 is a ValueError on evaluation.
Tensor floor_divide(const Operand& a, const Operand& b);
/// Python's `%`, which has the sign of `b`. An integer divisor of 0 is a ValueError on evaluation.
Tensor remainder(const Operand& a, const Operand& b);
/// The smaller, or NaN if either is.
Tensor minimum(const Operand& a, const Operand& b);
/// The larger, or NaN if either is.
Tensor maximum(const Operand& a, const Operand& b);
/// minimum(maximum(x, low), high).
Tensor clip(const Operand& x, const Operand& low, const Operand& high);

Tensor abs(TensorRef x);     ///< The magnitude.
Tensor sign(TensorRef x);    ///< -1, 0 or 1, in the type of `x`. NaN gives 0.
Tensor floor(TensorRef x);   ///< Rounds down, keeping the type.
Tensor ceil(TensorRef x);    ///< Rounds up, keeping the type.
Tensor round(TensorRef x);   ///< Rounds to the nearest integer, and halves to the even one.
Tensor trunc(TensorRef x);   ///< Rounds toward zero, keeping the type.
Tensor square(TensorRef x);  ///< x * x. Bools give i64.

// ---- Functions. Integers and bools give f32. ----

Tensor sqrt(TensorRef x);        ///< The square root.
Tensor rsqrt(TensorRef x);       ///< 1 / sqrt(x).
Tensor cbrt(TensorRef x);        ///< The real cube root.
Tensor reciprocal(TensorRef x);  ///< 1 / x.
Tensor exp(TensorRef x);         ///< e to the power x.
Tensor exp2(TensorRef x);        ///< 2 to the power x.
Tensor expm1(TensorRef x);       ///< exp(x) - 1, accurate near 0.
Tensor log(TensorRef x);         ///< The natural logarithm.
Tensor log1p(TensorRef x);       ///< log(1 + x), accurate near 0.
Tensor log2(TensorRef x);        ///< The binary logarithm.
Tensor log10(TensorRef x);       ///< The decimal logarithm.
Tensor sin(TensorRef x);         ///< The sine of radians.
Tensor cos(TensorRef x);         ///< The cosine of radians.
Tensor tan(TensorRef x);         ///< The tangent of radians.
Tensor asin(TensorRef x);        ///< The inverse sine.
Tensor acos(TensorRef x);        ///< The inverse cosine.
Tensor atan(TensorRef x);        ///< The inverse tangent.
Tensor sinh(TensorRef x);        ///< The hyperbolic sine.
Tensor cosh(TensorRef x);        ///< The hyperbolic cosine.
Tensor tanh(TensorRef x);        ///< The hyperbolic tangent.
Tensor asinh(TensorRef x);       ///< The inverse hyperbolic sine.
Tensor acosh(TensorRef x);       ///< The inverse hyperbolic cosine.
Tensor atanh(TensorRef x);       ///< The inverse hyperbolic tangent.
Tensor erf(TensorRef x);         ///< The error function.
Tensor lgamma(TensorRef x);      ///< The logarithm of the gamma function's magnitude.

/// The angle of the point (x, y), in [-pi, pi].
Tensor atan2(const Operand& y, const Operand& x);
/// log(exp(a) + exp(b)), without overflow.
Tensor logaddexp(const Operand& a, const Operand& b);
/// sqrt(a * a + b * b), without overflow or underflow.
Tensor hypot(const Operand& a, const Operand& b);
/// The magnitude of `a` with the sign of `b`, also where that is a zero or NaN.
Tensor copysign(const Operand& a, const Operand& b);

// ---- Comparisons. They give bool, and only != holds for NaN. ----

Tensor operator==(const Operand& a, const Operand& b);  ///< Equal.
Tensor operator!=(const Operand& a, const Operand& b);  ///< Not equal.
Tensor operator<(const Operand& a, const Operand& b);   ///< Less.
Tensor operator<=(const Operand& a, const Operand& b);  ///< Less or equal.
Tensor operator>(const Operand& a, const Operand& b);   ///< Greater.
Tensor operator>=(const Operand& a, const Operand& b);  ///< Greater or equal.

Tensor isnan(TensorRef x);     ///< Whether it is NaN.
Tensor isinf(TensorRef x);     ///< Whether it is either infinity.
Tensor isfinite(TensorRef x);  ///< Whether it is neither NaN nor an infinity.

/// Whether `a == b`, or both are finite and `|a - b| <= atol + rtol * |b|`.
Tensor isclose(const Operand& a, const Operand& b, double rtol = 1e-5, double atol = 1e-8,
               bool equal_nan = false);
/// Whether isclose holds everywhere, as a bool of rank 0.
Tensor allclose(const Operand& a, const Operand& b, double rtol = 1e-5, double atol = 1e-8,
                bool equal_nan = false);

// ---- Bits and logic ----

Tensor operator&(const Operand& a, const Operand& b);  ///< Bitwise and, of integers or bools.
Tensor operator|(const Operand& a, const Operand& b);  ///< Bitwise or, of integers or bools.
Tensor operator^(const Operand& a, const Operand& b);  ///< Bitwise exclusive or, of integers or bools.
Tensor operator~(TensorRef x);                         ///< The complement; of a bool, its negation.

/// Shifts integers left. A count that is negative or at least the width gives 0.
Tensor left_shift(const Operand& x, const Operand& count);
/// Shifts integers right, keeping the sign. A count that is negative or at least the width shifts every
/// bit out.
Tensor right_shift(const Operand& x, const Operand& count);

Tensor logical_and(const Operand& a, const Operand& b);  ///< Whether both are non-zero.
Tensor logical_or(const Operand& a, const Operand& b);   ///< Whether either is non-zero.
Tensor logical_xor(const Operand& a, const Operand& b);  ///< Whether just one is non-zero.
Tensor logical_not(TensorRef x);                         ///< Whether it is zero.

/// `yes` where `condition` is non-zero, and otherwise `no`. It is not a branch: both may be computed.
Tensor where(const Operand& condition, const Operand& yes, const Operand& no);
/// Replaces NaN and the infinities, the latter by default with the type's extreme finite values.
Tensor nan_to_num(TensorRef x, double nan = 0, std::optional<double> posinf = {},
                  std::optional<double> neginf = {});

// ---- Compound assignment. It rebinds `a`, whose copies keep their value. ----

Tensor& operator+=(Tensor& a, const Operand& b);  ///< a = a + b.
Tensor& operator-=(Tensor& a, const Operand& b);  ///< a = a - b.
Tensor& operator*=(Tensor& a, const Operand& b);  ///< a = a * b.
Tensor& operator/=(Tensor& a, const Operand& b);  ///< a = a / b.
Tensor& operator&=(Tensor& a, const Operand& b);  ///< a = a & b.
Tensor& operator|=(Tensor& a, const Operand& b);  ///< a = a | b.
Tensor& operator^=(Tensor& a, const Operand& b);  ///< a = a ^ b.

}  // namespace weft
