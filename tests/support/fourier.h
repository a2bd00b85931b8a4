#pragma once

#include <cmath>
#include <complex>

#include "tests/support/library_sizes.h"

// Checks of Fourier transforms, whose errors are relative to a whole signal.
namespace weft::testing::fourier {

/// Whole numbers with a flat spectrum.
inline Tensor noise(const Sizes& shape, DType dtype) { return aperiodic(shape, dtype, 201); }

/// The same in both parts.
inline Tensor complex_noise(const Sizes& shape, DType dtype) {
  return make_complex(noise(shape, dtype), aperiodic(shape, dtype, 157));
}

/// The norm of the error over that of `want`.
inline double relative_error(const Tensor& got, const Tensor& want) {
  REQUIRE(sizes_of(got) == sizes_of(want));
  const auto a = got.to_vector<std::complex<double>>();
  const auto b = want.to_vector<std::complex<double>>();
  double error = 0;
  double total = 0;
  for (std::size_t i = 0; i < a.size(); ++i) {
    error += std::norm(a[i] - b[i]);
    total += std::norm(b[i]);
  }
  return error == 0 ? 0 : std::sqrt(error / total);
}

/// All kinds of transform along `axis`, against the interpreter's, which computes in long double.
inline void check_transforms(const Sizes& shape, int axis, DType dtype, bool is_marked = false) {
  INFO("length ", shape[axis], " of ", shape.size(), " axes, along ", axis);
  const auto results = [&] {
    Tensor z = complex_noise(shape, dtype);
    eval(z);
    if (is_marked) z = dynamic(z, axis, "n");
    const FftOptions along{.n = z.shape(axis), .axis = axis};
    return Tensors{fft(z, along), ifft(z, along), ihfft(real(z), along), irfft(z, along)};
  };
  const Tensors got = results();
  eval(got);
  const OnDevice scope(Device::reference());
  const Tensors want = results();
  for (std::size_t i = 0; i < got.size(); ++i)
    CHECK_MESSAGE(relative_error(got[i], want[i]) < 4 * epsilon(dtype), "transform ", i);
}

}  // namespace weft::testing::fourier
