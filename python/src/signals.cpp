#include <weft/fft.h>
#include <weft/grid.h>
#include <weft/signals.h>

#include "python/src/define.h"

namespace weft::python {

template <>
inline constexpr auto keywords<FftOptions> = std::tuple{
    Keyword{"n", &FftOptions::n}, Keyword{"axis", &FftOptions::axis}, Keyword{"norm", &FftOptions::norm}};
template <>
inline constexpr auto keywords<FftnOptions> = std::tuple{
    Keyword{"s", &FftnOptions::s}, Keyword{"axes", &FftnOptions::axes}, Keyword{"norm", &FftnOptions::norm}};
template <>
inline constexpr auto keywords<TaperOptions> =
    std::tuple{Keyword{"periodic", &TaperOptions::periodic}, Keyword{"dtype", &TaperOptions::dtype}};
template <>
inline constexpr auto keywords<StftOptions> = std::tuple{Keyword{"window", &StftOptions::window},
                                                         Keyword{"nperseg", &StftOptions::nperseg},
                                                         Keyword{"noverlap", &StftOptions::noverlap},
                                                         Keyword{"nfft", &StftOptions::nfft},
                                                         Keyword{"onesided", &StftOptions::onesided},
                                                         Keyword{"boundary", &StftOptions::boundary},
                                                         Keyword{"padded", &StftOptions::padded},
                                                         Keyword{"scaling", &StftOptions::scaling},
                                                         Keyword{"fs", &StftOptions::fs}};
template <>
inline constexpr auto keywords<MeshgridOptions> =
    std::tuple{Keyword{"indexing", &MeshgridOptions::indexing}, Keyword{"sparse", &MeshgridOptions::sparse}};
template <>
inline constexpr auto keywords<WindowOptions> =
    std::tuple{Keyword{"stride", &WindowOptions::stride}, Keyword{"dilation", &WindowOptions::dilation}};
template <>
inline constexpr auto keywords<DiffOptions> =
    std::tuple{Keyword{"n", &DiffOptions::n}, Keyword{"axis", &DiffOptions::axis},
               Keyword{"prepend", &DiffOptions::prepend}, Keyword{"append", &DiffOptions::append}};
template <>
inline constexpr auto keywords<TrapezoidOptions> =
    std::tuple{Keyword{"x", &TrapezoidOptions::x}, Keyword{"dx", &TrapezoidOptions::dx},
               Keyword{"axis", &TrapezoidOptions::axis}};

void bind_signals(nb::module_& core) {
  functions<Tensor(TensorRef, const FftOptions&)>(
      core,
      {{"fft", fft}, {"ifft", ifft}, {"rfft", rfft}, {"irfft", irfft}, {"hfft", hfft}, {"ihfft", ihfft}},
      "x"_a);
  functions<Tensor(TensorRef, const FftnOptions&)>(core,
                                                   {{"fftn", fftn},
                                                    {"ifftn", ifftn},
                                                    {"rfftn", rfftn},
                                                    {"irfftn", irfftn},
                                                    {"fft2", fft2},
                                                    {"ifft2", ifft2},
                                                    {"rfft2", rfft2},
                                                    {"irfft2", irfft2}},
                                                   "x"_a);
  function(core, "fftshift", overload_cast<TensorRef>(fftshift), "x"_a);
  function(core, "ifftshift", overload_cast<TensorRef>(ifftshift), "x"_a);
  function(core, "fftshift", overload_cast<TensorRef, const Axes&>(fftshift), "x"_a, "axes"_a);
  function(core, "ifftshift", overload_cast<TensorRef, const Axes&>(ifftshift), "x"_a, "axes"_a);
  function(core, "fftfreq", fftfreq, "n"_a, "d"_a = 1, "dtype"_a = nb::none());
  function(core, "rfftfreq", rfftfreq, "n"_a, "d"_a = 1, "dtype"_a = nb::none());
  function(core, "get_window", get_window, "window"_a, "length"_a);
  function(core, "stft", stft, "x"_a);
  function(core, "istft", istft, "z"_a);
  function(core, "fftconvolve", fftconvolve, "a"_a, "b"_a, "mode"_a = ConvolveMode::full,
           "axes"_a = nb::none());
  function(core, "meshgrid", overload_cast<const std::vector<Tensor>&, MeshgridOptions, SourceLine>(meshgrid),
           "vectors"_a);
  function(core, "meshgrid", overload_cast<TensorRef, TensorRef, MeshgridOptions>(meshgrid), "x"_a, "y"_a);
  function(core, "pad", overload_cast<TensorRef, Axis, const Dim&, const Dim&, PadMode>(pad), "x"_a, "axis"_a,
           "before"_a, "after"_a, "mode"_a);
  function(core, "sliding_window_view",
           overload_cast<TensorRef, const Dim&, Axis, WindowOptions>(sliding_window_view), "x"_a, "length"_a,
           "axis"_a = -1);
  function(core, "sliding_window_view",
           overload_cast<TensorRef, const Shape&, const Axes&, WindowOptions>(sliding_window_view), "x"_a,
           "lengths"_a, "axes"_a);
  function(core, "diff", diff, "x"_a);
  function(core, "trapezoid", overload_cast<TensorRef, const TrapezoidOptions&>(trapezoid), "y"_a);
  function(core, "trapezoid", overload_cast<TensorRef, TensorRef>(trapezoid), "y"_a, "x"_a);
  function(core, "convolve", convolve, "a"_a, "v"_a, "mode"_a = ConvolveMode::full);
  function(core, "correlate", correlate, "a"_a, "v"_a, "mode"_a = ConvolveMode::valid);
}

}  // namespace weft::python
