// Each follows its namesake in fft_on_jax.py.

#include "fft_cases.h"

namespace weft::bench {
namespace {

Outputs complex_transform(const Inputs& v) { return {fft(v.at("z"))}; }

Outputs fft_filter(const Inputs& v) {
  return {irfft2(rfft2(v.at("image")) * v.at("gain"), {.s = v.at("image").shape()})};
}

Outputs fft_spectrogram(const Inputs& v) { return {abs(stft(v.at("x"), {.window = v.at("window")}))}; }

Outputs fft_split_step(const Inputs& v) {
  const auto step = [&](const Tensor& z, const Tensor& kick) {
    return ifft(fft(z * polar(1, kick * v.at("potential"))) * v.at("turn"));
  };
  return {fold(step, v.at("z"), v.at("kicks"))};
}

}  // namespace

std::vector<Case> fft_cases() {
  return {
      {"fft_long", jit(complex_transform)},      {"fft_prime", jit(complex_transform)},
      {"fft_batch", jit(complex_transform)},     {"fft_filter", jit(fft_filter)},
      {"fft_spectrogram", jit(fft_spectrogram)}, {"fft_split_step", jit(fft_split_step)},
  };
}

}  // namespace weft::bench
