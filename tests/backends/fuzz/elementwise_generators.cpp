#include <weft/weft.h>

#include <algorithm>
#include <cmath>

#include "tests/backends/fuzz/generators.h"

namespace weft::testing::fuzz {
namespace {

// A second operand for an elementwise op on `first`. It may widen the result, as in an outer product.
Value companion(Builder& b, const Value& first, DType dtype) {
  Extents shape = first.shape;
  for (Extent& extent : shape) {
    if (extent == constant(1) && b.random().chance(50)) extent = b.random_extent();
  }
  if (b.random().chance(10)) shape.insert(shape.begin(), b.random_extent());
  const auto fits = [&](const Value& other) {
    return broadcastable(first.shape, other.shape) && (other.id != first.id || first.id % 4 == 0);
  };
  return b.partner(dtype, fits, b.narrowed(shape));
}

void arithmetic(Builder& b) {
  const Value x = b.pick(is_number);
  const Value y = companion(b, x, x.dtype);
  const Bound sum = rounded(plus(x.bound, y.bound), x.dtype);
  switch (b.random().below(5)) {
    case 0:
      b.add({x, y}, [](X t) { return t[0] + t[1]; }, sum);
      break;
    case 1:
      b.add({x, y}, [](X t) { return t[0] - t[1]; }, sum);
      break;
    case 2:
      b.add(
          {x, y},
          [op = b.random().chance(50)](X t) { return op ? maximum(t[0], t[1]) : minimum(t[0], t[1]); },
          either(x.bound, y.bound));
      break;
    default:
      b.add({x, y}, [](X t) { return t[0] * t[1]; }, rounded(times(x.bound, y.bound), x.dtype));
  }
}

// Numbers that simplify away, numbers that do not, and numbers that change with the sizes.
void with_number(Builder& b) {
  const Value x = b.pick(is_number);
  const int number = b.random().between(0, 3);
  const Builder::Op op = b.random().among<Builder::Op>({
      [=](X t) { return t[0] + number; },
      [=](X t) { return number - t[0]; },
      [=](X t) { return t[0] * number; },
      [](X t) { return t[0] * 2 + 1; },
      [](X t) { return t[0] + t[0].size() % 4; },
      [](X t) { return t[0] * (t[0].size().value() % 4); },
      [](X t) { return -t[0]; },
      [](X t) { return abs(t[0]); },
  });
  b.add({x}, op, rounded(rounded(plus(times(x.bound, {3}), {3}), x.dtype), x.dtype));
}

void divide(Builder& b) {
  const Value x = b.pick(is_real);
  const Value y = companion(b, x, x.dtype);
  require(y.exact());
  b.add({x, y}, [](X t) { return t[0] / where(t[1] == 0, 3, t[1]); }, approximated(x.bound, x.dtype));
}

void divide_whole(Builder& b) {
  const Value x = b.pick(is_exact_number);
  const Value y = companion(b, x, x.dtype);
  const Bound bound = rounded(plus(x.bound, either(y.bound, {3})), x.dtype);
  require(bound.error == 0);
  const bool quotient = b.random().chance(50);
  const auto op = [=](X t) {
    const Tensor divisor = where(t[1] == 0, 3, t[1]);
    return quotient ? floor_divide(t[0], divisor) : remainder(t[0], divisor);
  };
  b.add({x, y}, op, bound);
}

void shrink_large(Builder& b) {
  confine(b, b.pick([](const Value& v) { return is_exact_number(v) && v.bound.magnitude > 8; }), 8);
}

void round_halves(Builder& b) {
  const Value x = b.pick([](const Value& v) { return is_real(v) && v.exact(); });
  const Builder::Op op = b.random().among<Builder::Op>({
      [](X t) { return floor(t[0] * 0.5); },
      [](X t) { return ceil(t[0] * 0.5); },
      [](X t) { return round(t[0] * 0.5); },
      [](X t) { return trunc(t[0] / 4); },
      [](X t) { return sign(t[0]); },
      [](X t) { return relu(t[0]); },
  });
  b.add({x}, op, either(x.bound, {1}));
}

void smooth_function(Builder& b) {
  const Value x = b.pick(is_real);
  const double reach = x.bound.magnitude;
  struct Smooth {
    Builder::Op op;
    double magnitude;
    double slope;
  };
  const auto f = b.random().among<Smooth>({
      {[](X t) { return exp(t[0]); }, std::exp(std::min(reach, 100.0)), std::exp(std::min(reach, 100.0))},
      {[](X t) { return exp(-abs(t[0])); }, 1, 1},
      {[](X t) { return log1p(abs(t[0])); }, std::log1p(reach), 1},
      {[](X t) { return log(maximum(t[0], 1)); }, std::log1p(reach), 1},
      {[](X t) { return sqrt(maximum(t[0], 1)); }, std::sqrt(1 + reach), 0.5},
      {[](X t) { return sin(t[0]); }, 1, 1},
      {[](X t) { return cos(t[0]); }, 1, 1},
      {[](X t) { return atan(t[0]); }, 1.6, 1},
      {[](X t) { return tanh(t[0]); }, 1, 1},
      {[](X t) { return erf(t[0]); }, 1, 1.13},
      {[](X t) { return gelu(t[0]); }, reach, 1.13},
      {[](X t) { return sigmoid(t[0]); }, 1, 0.25},
      {[](X t) { return logaddexp(t[0], 1); }, reach + 2, 1},
      {[](X t) { return expm1(-abs(t[0])); }, 1, 1},
      {[](X t) { return log2(maximum(t[0], 1)); }, std::log2(1 + reach), 1.45},
      {[](X t) { return rsqrt(maximum(t[0], 1)); }, 1, 0.5},
      {[](X t) { return tan(clip(t[0], -1, 1)); }, 1.6, 3.5},
      {[](X t) { return asin(clip(t[0], -4, 4) / 8); }, 0.6, 0.15},
      {[](X t) { return acos(clip(t[0], -4, 4) / 8); }, 2.1, 0.15},
      {[](X t) { return sinh(clip(t[0], -2, 2)); }, 3.7, 3.8},
      {[](X t) { return cosh(clip(t[0], -2, 2)); }, 3.8, 3.7},
      {[](X t) { return lgamma(clip(t[0], 1, 5)); }, 3.2, 1.6},
      {[](X t) { return pow(clip(t[0], 1, 3), 1.5); }, 5.2, 2.6},
      {[](X t) { return atan2(t[0], 2); }, 1.6, 0.5},
      {[](X t) { return silu(t[0]); }, reach, 1.1},
      {[](X t) { return cbrt(maximum(t[0], 1)); }, std::cbrt(1 + reach), 0.34},
      {[](X t) { return hypot(t[0], 1); }, reach + 1, 1},
      {[](X t) { return copysign(t[0], -1); }, reach, 1},
      {[](X t) { return exp2(-abs(t[0])); }, 1, 0.7},
      {[](X t) { return log10(maximum(t[0], 1)); }, std::log10(1 + reach), 0.44},
      {[](X t) { return asinh(t[0]); }, std::asinh(reach), 1},
      {[](X t) { return acosh(clip(t[0], 2, 8)); }, 2.8, 0.58},
      {[](X t) { return atanh(clip(t[0], -4, 4) / 8); }, 0.55, 0.17},
      {[](X t) { return erfc(t[0]); }, 2, 1.13},
      {[](X t) { return erfcx(abs(t[0])); }, 1, 1.13},
      {[](X t) { return erfinv(clip(t[0], -4, 4) / 8); }, 0.5, 0.14},
      {[](X t) { return ndtr(t[0]); }, 1, 0.4},
      {[](X t) { return log_ndtr(maximum(t[0], -2)); }, 3.8, 2.4},
      {[](X t) { return ndtri(clip(t[0], 2, 6) / 8); }, 0.7, 0.4},
      {[](X t) { return i0e(t[0]); }, 1, 1},
      {[](X t) { return i1e(t[0]); }, 0.22, 0.5},
      {[](X t) { return digamma(clip(t[0], 1, 5)); }, 1.6, 1.65},
      {[](X t) { return gammainc(2, abs(t[0])); }, 1, 0.37},
      {[](X t) { return gammaincc(clip(t[0], 1, 5), 2); }, 1, 0.3},
      {[](X t) { return betainc(2, 3, clip(t[0], 0, 4) / 4); }, 1, 0.45},
  });
  b.add({x}, f.op, approximated({f.magnitude, f.slope * x.bound.error}, x.dtype));
}

void compare(Builder& b) {
  const Value x = b.pick(is_exact);
  const Value y = companion(b, x, x.dtype);
  const Builder::Op op = b.random().among<Builder::Op>({
      [](X t) { return t[0] == t[1]; },
      [](X t) { return t[0] != t[1]; },
      [](X t) { return t[0] < t[1]; },
      [](X t) { return t[0] <= t[1]; },
      [](X t) { return t[0] > t[1]; },
      [](X t) { return t[0] >= t[1]; },
  });
  b.add({x, y}, op, {1, y.bound.error});
}

void bitwise(Builder& b) {
  const Value x = b.pick([](const Value& v) { return !is_real(v); });
  const Value y = companion(b, x, x.dtype);
  std::vector<Builder::Op> ops{
      [](X t) { return t[0] & t[1]; },
      [](X t) { return t[0] | t[1]; },
      [](X t) { return ~t[0] ^ t[1]; },
  };
  if (is_number(x)) {
    ops.emplace_back([](X t) { return left_shift(t[0], t[1] & 3); });
    ops.emplace_back([](X t) { return right_shift(t[0], t[1]); });
  }
  if (is_number(x) && b.random().chance(15)) {
    b.add({x, y}, [](X t) { return pow(t[0], t[1]); }, {greatest(u64)});
    return;
  }
  b.add({x, y}, b.random().among(ops), times(plus(either(x.bound, y.bound), {1}), {8}));
}

void choose(Builder& b) {
  const Value yes = b.pick();
  const Value no = companion(b, yes, yes.dtype);
  const Value condition = companion(b, yes, bool_);
  b.add({condition, yes, no}, [](X t) { return where(t[0], t[1], t[2]); }, either(yes.bound, no.bound));
}

void convert(Builder& b) {
  const Value x = b.pick();
  const DType dtype = b.random_dtype();
  require(dtype != x.dtype);
  b.cast(x, dtype);
}

void draw_random(Builder& b) {
  const Value counters = b.pick([](const Value& v) { return ir::is_integer(v.dtype); });
  const auto op = [seed = b.random().below(3), count = b.random().among({1, 3, 17})](X t) {
    return floor(8 * rng::uniform(rng::fold_in(rng::key(seed), t[0]), {count}));
  };
  b.add({counters}, op, {8});
}

}  // namespace

Value confine(Builder& b, const Value& x, int limit) {
  require(is_exact_number(x));
  const int low = is_real(x) || ir::is_signed_integer(x.dtype) ? -limit : 0;
  const bool wrap = b.random().chance(50);
  return b.add({x}, [=](X t) { return wrap ? remainder(t[0], limit - 1) : clip(t[0], low, limit); },
               {1.0 * limit});
}

Generators elementwise_generators() {
  return {
      {"arithmetic", 16, arithmetic},
      {"with_number", 5, with_number},
      {"divide", 2, divide},
      {"divide_whole", 1, divide_whole},
      {"shrink_large", 4, shrink_large},
      {"round_halves", 1, round_halves},
      {"smooth_function", 7, smooth_function},
      {"compare", 2, compare},
      {"bitwise", 2, bitwise},
      {"choose", 3, choose},
      {"convert", 4, convert},
      {"draw_random", 2, draw_random},
  };
}

}  // namespace weft::testing::fuzz
