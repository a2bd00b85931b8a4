#include <weft/weft.h>

#include "tests/backends/fuzz/generators.h"

namespace weft::testing::fuzz {
namespace {

// Each result is a mean of the elements, turned by some angles.
void fourier_transform(Builder& b) {
  Random& random = b.random();
  const Value x = b.pick([](const Value& v) { return has_axes(v) && (v.dtype == f32 || v.dtype == f64); });
  const int axis = random.below(x.rank());
  const auto n = random.chance(30) ? std::optional<Dim>(random.among({4, 12, 37, 128})) : std::nullopt;
  const auto finite = b.make_finite();
  const Builder::Op op = random.among<Builder::Op>({
      [=](X t) { return imag(fft(finite(t[0]), {n, axis, FftNorm::forward})); },
      [=](X t) { return real(ifft(finite(t[0]), {n, axis})); },
      [=](X t) { return imag(rfft(finite(t[0]), {n, axis, FftNorm::forward})); },
      [=](X t) { return irfft(make_complex(0, finite(t[0])), {n, axis}); },
  });
  const Bound mean{x.bound.magnitude, x.bound.error + 4 * x.bound.magnitude * working_accuracy(x.dtype)};
  b.add({x}, op, approximated(mean, x.dtype));
}

}  // namespace

Generators fourier_generators() { return {{"fourier_transform", 5, fourier_transform}}; }

}  // namespace weft::testing::fuzz
