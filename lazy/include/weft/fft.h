#pragma once

#include <weft/tensor.h>

#include <optional>

// Discrete Fourier transforms, as NumPy defines them. Any length takes O(n log n). They compute in f64 if the
// operand is f64 or c128, and otherwise in f32.
namespace weft {

/// Which direction divides by the length.
enum class FftNorm : std::uint8_t {
  backward,  ///< The inverse transforms do.
  ortho,     ///< Both divide by its root, which keeps the energy.
  forward    ///< The forward transforms do.
};

/// The options of a transform along one axis.
struct FftOptions {
  /// The length of the signal. The operand is cut, or padded with zeros, to fit. By default it is as the
  /// operand has it, or 2 * (bins - 1) where that is half a spectrum.
  std::optional<Dim> n{};
  Axis axis = -1;                    ///< The axis to transform.
  FftNorm norm = FftNorm::backward;  ///< The scaling.
};

/// The options of a transform along several axes.
struct FftnOptions {
  Shape s{};  ///< If any, the length along each of `axes`, as FftOptions::n. -1 stands for the default.
  /// By default as many last axes as `s` has lengths, or else all; but the last two for the forms with a 2.
  std::optional<Axes> axes{};
  FftNorm norm = FftNorm::backward;  ///< The scaling.
};

/// y[k] = the sum of x[j] * exp(-2 pi i j k / n).
Tensor fft(TensorRef x, const FftOptions& options = {});
/// The inverse of fft.
Tensor ifft(TensorRef x, const FftOptions& options = {});
/// The first n / 2 + 1 bins of the fft of a real signal. The others are their conjugates. A complex `x` is a
/// TypeError.
Tensor rfft(TensorRef x, const FftOptions& options = {});
/// The inverse of rfft, which is real. It ignores the imaginary part of a bin that is its own conjugate.
Tensor irfft(TensorRef x, const FftOptions& options = {});
/// The real spectrum of a signal with conjugate symmetry, of which `x` is the first half.
Tensor hfft(TensorRef x, const FftOptions& options = {});
/// The inverse of hfft.
Tensor ihfft(TensorRef x, const FftOptions& options = {});

/// fft along several axes.
Tensor fftn(TensorRef x, const FftnOptions& options = {});
/// The inverse of fftn.
Tensor ifftn(TensorRef x, const FftnOptions& options = {});
/// rfft along the last of the axes, and then fft along the others.
Tensor rfftn(TensorRef x, const FftnOptions& options = {});
/// The inverse of rfftn.
Tensor irfftn(TensorRef x, const FftnOptions& options = {});

Tensor fft2(TensorRef x, const FftnOptions& options = {});    ///< fftn, by default along the last two axes.
Tensor ifft2(TensorRef x, const FftnOptions& options = {});   ///< The same for ifftn.
Tensor rfft2(TensorRef x, const FftnOptions& options = {});   ///< The same for rfftn.
Tensor irfft2(TensorRef x, const FftnOptions& options = {});  ///< The same for irfftn.

Tensor fftshift(TensorRef x);                     ///< Moves the zero frequency to the centre of each axis.
Tensor fftshift(TensorRef x, const Axes& axes);   ///< The same for `axes` alone.
Tensor ifftshift(TensorRef x);                    ///< The inverse of fftshift.
Tensor ifftshift(TensorRef x, const Axes& axes);  ///< The same for `axes` alone.

/// The frequency of each bin of an fft of `n` samples that lie `d` apart, in cycles for each unit of `d`.
/// Without a `dtype` it is weak. One that is not floating is a TypeError.
Tensor fftfreq(const Dim& n, const Scalar& d = 1, std::optional<DType> dtype = {},
               SourceLine line = SourceLine::current());
/// The same for the n / 2 + 1 bins of an rfft.
Tensor rfftfreq(const Dim& n, const Scalar& d = 1, std::optional<DType> dtype = {},
                SourceLine line = SourceLine::current());

}  // namespace weft
