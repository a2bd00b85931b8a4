#include <weft/weft.h>

#include <complex>

#include "tests/backends/ops/family.h"

namespace weft::testing::complex_cases {
namespace {

using namespace std::complex_literals;

const std::vector both{c64, c128};

// Off the branch cuts and the poles, which tests/lazy/complex_functions_test.cpp visits.
Tensor shifted(const Tensor& z) { return z + (0.125 + 0.0625i); }

// Positions below `count` along the first axis of `like`, which repeat.
Tensor repeating(const Tensor& like, const Dim& count) { return remainder(arange(like.shape(0)) * 2, count); }

Tensors turning_sums(const Tensor& start, const Tensor& terms, const Tensor& turn) {
  const auto step = [&](const Tensor& total, const Tensor& term) {
    const Tensor next =
        cond(real(sum(turn)) > 0, [&] { return conj(total) + term * turn; }, [&] { return total * 1i; });
    return std::pair{next, next - term};
  };
  const auto [last, all] = scan(step, start, terms);
  return {last, all};
}

// clang-format off
const Family family{
  {"make_complex",       "mild[m,n] mild[n]",   wide, relative, OP(make_complex(x, y), polar(x, y), x * 2i + y)},
  {"complex_parts",      "wild[n]",             both, bits,
   OP(real(x), imag(x), conj(x), -x, isnan(x), isinf(x), isfinite(x), x == conj(x), x.to(bool_), x.to(c128))},
  {"complex_arithmetic", "mild[m,n] mild[n]",   both, relative,
   OP(x + y, x - y, x * y, x / shifted(y), x / (real(y) + 0.125), where(x != y, x, 2), pow(x, 3), pow(shifted(x), y / 4))},
  {"complex_polar",      "mild[n]",             both, elementary, OP(abs(shifted(x)), angle(shifted(x)), sign(shifted(x)))},
  {"complex_growth",     "mild[n]",             both, relative,
   OP(exp(x), exp2(x), expm1(x), sqrt(shifted(x)), log(shifted(x)), log2(shifted(x)), log10(shifted(x)), log1p(shifted(x)))},
  {"complex_circular",   "mild[n]",             both, relative, OP(sin(x), cos(x), tan(x), sinh(x), cosh(x), tanh(x))},
  {"complex_inverses",   "mild[n]",             both, relative,
   OP(asin(shifted(x)), acos(shifted(x)), atan(shifted(x)), asinh(shifted(x)), acosh(shifted(x)), atanh(shifted(x)))},
  {"complex_sums",       "mild[m,n]",           both, relative, OP(sum(x), sum(x, 0), mean(x, 1), var(x, 1), stddev(x), cumsum(x, 1))},
  {"complex_prod",       "factor[m,n]",         both, relative, OP(prod(x / 2, 1), cumprod(x / 2, 1))},
  {"complex_matmul",     "mild[m,k] mild[k,n]", both, value,    OP(matmul(x, y), matmul(real(x), y), einsum("mk,kn->nm", {conj(x), y}))},
  {"complex_conv",       "mild[1,1,n+1] mild[1,1,1]", both, value, OP(conv1d(x, concatenate({y, y * 1i}, 2), {.padding = 1}))},
  {"complex_moves",      "mild[m+1,n]",         both, bits,
   OP(transpose(flip(x)), concatenate({x, conj(x)}), x[repeating(x, x.shape(0))], x.at(0).set(1i), flatten(x))},
  {"complex_scatter",    "mild[m+1,1] factor[n,1]", both, relative,
   OP(x.at(repeating(y, x.shape(0))).set(y), x.at(repeating(y, x.shape(0))).add(y), x.at(repeating(y, x.shape(0))).mul(y / 2),
      index_reduce(x, 0, repeating(y, x.shape(0)), y, Reduce::mean))},
  {"complex_scan",       "mild[n] mild[m,n] mild[n]", both, value, OP(turning_sums(x, y, z))},
  {"bitcast",            "wild[n]",             {i32, u8, u16, u64}, bits,
   OP(bitcast(x, i8), bitcast(bitcast(stack({x, ~x}, -1), i8), x.dtype()))},
  {"bitcast_floats",     "place[n]",            {i64}, bits,
   OP(bitcast(bitcast(x, f64), u32), bitcast(bitcast(x, bf16), u64), bitcast(bitcast(x, c64), u16), bitcast(x.to(f16), i16))},
  {"bitcast_pairs",      "mild[n]",             both, bits,
   OP(bitcast(x, real(x).dtype()), bitcast(stack({imag(x), real(x)}, -1), x.dtype()))},
  {"u16",                "wild[n] divisor[n]",  {u16}, bits,
   OP(x + y, x * y, floor_divide(x, y), maximum(x, y), x < y, right_shift(x, y & 15), sum(x), sort(x), x.to(f32), x.to(f16),
      (x.to(f32) * 1.5 - 9).to(u16), x - y.to(i8))},
};
// clang-format on

}  // namespace
}  // namespace weft::testing::complex_cases
