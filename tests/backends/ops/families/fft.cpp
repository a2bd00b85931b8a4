#include <weft/weft.h>

#include "tests/backends/ops/family.h"

namespace weft::testing::fft_cases {
namespace {

using enum FftNorm;

// The harness differentiates real tensors.
Tensor parts(const Tensor& z) { return stack({real(z), imag(z)}); }

// A filter in each step of a loop, which is straight-line code for a short constant length.
Tensor filtered_in_loop(const Tensor& signals, const Tensor& gains) {
  const auto step = [](const Tensor& signal, const Tensor& gain) {
    return irfft(rfft(signal) * polar(0.5, gain), {.n = signal.shape(-1)});
  };
  return fold(step, signals, gains);
}

const StftOptions short_segments{.window = WindowShape::hamming, .nperseg = 6, .noverlap = 4, .nfft = 8};

// clang-format off
const Family family{
  {"fft",      "mild[m,n] mild[m,n]", wide, factorised, OP(parts(fft(make_complex(x, y), {.norm = ortho})), parts(ifft(x, {.axis = 0})))},
  {"rfft",     "mild[m,n]",           wide, factorised, OP(parts(rfft(x, {.norm = forward})), parts(ihfft(x, {.n = 6, .axis = 0})))},
  {"irfft",    "mild[m,n+1] mild[m,n+1]", wide, factorised, OP(irfft(make_complex(x, y)), hfft(make_complex(y, x), {.n = 5, .axis = 0, .norm = ortho}))},
  {"fftn",     "mild[m,n]",           {f32}, factorised, OP(parts(ifft2(fftn(x) * 2) + ifftn(x) + fft2(x, {.norm = forward})))},
  {"rfftn",    "mild[m,n]",           {f32}, factorised,
   OP(irfft2(conj(rfftn(x)), {.s = x.shape()}), irfftn(rfft2(x, {.s = {3, 4}, .axes = Axes{1, 0}})))},
  {"fftshift", "mild[m,n]",           {f32}, bits,       OP(fftshift(x), ifftshift(x, -1))},
  {"fftfreq",  "mild[n]",             wide, relative,    OP(x + fftfreq(x.shape(0), 0.1), x + slice(rfftfreq(2 * x.shape(0), 3), 0, 1))},
  {"fft_in_loop", "mild[m,n] mild[k]", {f32}, factorised, OP(filtered_in_loop(x, y))},
  {"get_window", "mild[n]",           wide, relative,
   OP(x * get_window(WindowShape::blackman, x.shape(0)), x * get_window(WindowShape::bartlett, x.shape(0), {.periodic = false}))},
  {"stft",     "mild[m,n]",           {f32}, factorised, OP(parts(stft(x, short_segments)), istft(conj(stft(x, short_segments)), short_segments))},
  {"fftconvolve", "mild[m,n+1] mild[m,k+1]", {f32}, factorised, OP(fftconvolve(x, y / 8, ConvolveMode::same, -1))},
};
// clang-format on

}  // namespace

}  // namespace weft::testing::fft_cases
