// Each step makes a complex value from real ones, works on it, and gives a part, so that the bounds stay
// real.
#include <weft/weft.h>

#include <complex>

#include "tests/backends/fuzz/generators.h"

namespace weft::testing::fuzz {
namespace {

using namespace std::complex_literals;

bool can_be_part(const Value& value) { return (value.dtype == f32 || value.dtype == f64) && value.exact(); }

// Where a zero part meets an infinity, whether that gives NaN is not specified.
Value pick_finite_part(Builder& b, const Builder::Filter& wanted) {
  const Value x = b.pick([&](const Value& value) { return can_be_part(value) && wanted(value); });
  return b.hazards() == Hazards::none
             ? x
             : b.add({x}, [finite = b.make_finite()](X t) { return finite(t[0]); }, either(x.bound, {3}));
}

Tensor complex_from(const Tensor& x) { return make_complex(x, 1 - flip(x)); }

void complex_arithmetic(Builder& b) {
  const Value x = pick_finite_part(b, has_axes);
  const Bound part = plus(x.bound, {1});
  const Bound bound = rounded(times(times(part, plus(part, {2})), {2}), x.dtype);
  require(bound.error == 0);
  const Builder::Op op = b.random().among<Builder::Op>({
      [](X t) { return complex_from(t[0]) * conj(complex_from(flip(t[0]))); },
      [](X t) { return square(complex_from(t[0])) - 2i; },
      [](X t) { return where(t[0] > 0, complex_from(t[0]) * t[0], 1i); },
      [](X t) { return transpose(complex_from(t[0]) * 1i); },
      [](X t) { return concatenate({complex_from(t[0]), t[0]}, -1); },
  });
  const bool as_pairs = b.random().chance(50);
  b.add(
      {x}, [=](X t) { return as_pairs ? bitcast(op(t), t[0].dtype()) : real(op(t)) - imag(op(t)); },
      times(bound, {2}));
  require(rounded(times(bound, {2}), x.dtype).error == 0);
}

void complex_fold(Builder& b) {
  const Value x = pick_finite_part(b, [](const Value& value) { return value.rank() == 2; });
  const Bound part = plus(x.bound, {1});
  const Bound bound = rounded(times(times(part, part), {2 * longest(x.shape.front())}), x.dtype);
  require(bound.error == 0 && longest(x.shape.back()) <= 100);
  const auto turn_and_add = [](const Tensor& total, const Tensor& row) { return total * 1i + row; };
  const Builder::Op op = b.random().among<Builder::Op>({
      [](X t) { return sum(square(complex_from(t[0])), 0); },
      [](X t) { return cumsum(complex_from(t[0]), 0); },
      [](X t) { return matmul(transpose(conj(complex_from(t[0]))), complex_from(flip(t[0]))); },
      [=](X t) { return fold(turn_and_add, zeros({t[0].shape(1)}), complex_from(t[0])); },
  });
  b.add({x}, [=](X t) { return bitcast(op(t), t[0].dtype()); }, bound);
}

void reread_bits(Builder& b) {
  const Value x = b.pick([](const Value& value) { return ir::is_integer(value.dtype); });
  b.add({x}, [](X t) { return bitcast(t[0], i8); }, {128});
}

}  // namespace

Generators complex_generators() {
  return {
      {"complex_arithmetic", 2, complex_arithmetic},
      {"complex_fold", 2, complex_fold},
      {"reread_bits", 1, reread_bits},
  };
}

}  // namespace weft::testing::fuzz
