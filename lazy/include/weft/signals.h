#pragma once

#include <weft/grid.h>
#include <weft/tensor.h>

#include <optional>
#include <variant>

// Windows, the short-time Fourier transform and fast convolution, as scipy.signal defines them.
namespace weft {

/// The shapes of window that get_window knows.
enum class WindowShape : std::uint8_t {
  boxcar,
  bartlett,
  hann,
  hamming,
  blackman,
  blackmanharris,
  nuttall,
  flattop
};

/// The options of get_window.
struct TaperOptions {
  /// One period, as spectra want it: the symmetric window of one more element, without its last. Otherwise it
  /// is symmetric, as filters want it and as NumPy's are.
  bool periodic = true;
  std::optional<DType> dtype{};  ///< Without one it is weak. One that is not floating is a TypeError.
};
/// A window of `length` elements. That of one element is 1.
Tensor get_window(WindowShape window, const Dim& length, const TaperOptions& options = {},
                  SourceLine line = SourceLine::current());

/// What extends a signal by half a segment at each end, so that the first segment is centred on its start.
enum class StftBoundary : std::uint8_t {
  none,     ///< Nothing.
  zeros,    ///< Zeros.
  even,     ///< Its mirror image.
  odd,      ///< That, turned upside down about the last element.
  constant  ///< The last element.
};

/// What the spectrum of a segment is divided by.
enum class StftScaling : std::uint8_t {
  spectrum,  ///< The sum of the window, so that a complex tone shows its amplitude.
  psd,       ///< The root of `fs` times the sum of its squares, so that squared magnitudes are a density.
  none       ///< Nothing, as in PyTorch.
};

/// The options of stft. The same ones make istft its inverse.
struct StftOptions {
  std::variant<WindowShape, Tensor> window =
      WindowShape::hann;  ///< A periodic window, or a real vector of weights.
  /// The length of a segment. By default it is that of the weights, or else 256 in stft and what the bins
  /// imply in istft.
  std::optional<int> nperseg{};
  std::optional<int> noverlap{};  ///< How many elements two segments share; by default half.
  std::optional<int> nfft{};      ///< The length to which a segment is padded with zeros; by default its own.
  bool onesided = true;  ///< Half of each spectrum. The stft of a complex signal always has all of it.
  StftBoundary boundary = StftBoundary::zeros;  ///< What extends the signal, which istft cuts off again.
  bool padded = true;  ///< Zeros complete the last segment. Otherwise what is left over is dropped.
  StftScaling scaling = StftScaling::spectrum;  ///< The scaling.
  double fs = 1;                                ///< The sampling rate, for StftScaling::psd.
};

/// The spectra of overlapping segments of the last axis: [..., samples] gives [..., bins, segments]. A signal
/// that is shorter than a segment and is not `padded` is a ShapeError, and lengths that contradict each other
/// are a ValueError.
Tensor stft(TensorRef x, const StftOptions& options = {});
/// The signal whose stft is closest to `z` in least squares, with any zeros that completed its last segment.
/// Where the windows cover nothing it is 0.
Tensor istft(TensorRef z, const StftOptions& options = {});

/// The convolution of two tensors of one rank along `axes`, by default all, in O(n log n). The other axes
/// broadcast. ConvolveMode::same gives the lengths of `a`. Errors are relative to the largest element of the
/// result. An empty one of those axes is a ShapeError.
Tensor fftconvolve(TensorRef a, const Tensor& b, ConvolveMode mode = ConvolveMode::full,
                   const std::optional<Axes>& axes = {});

}  // namespace weft
