#include <weft/create.h>
#include <weft/elementwise.h>
#include <weft/fft.h>
#include <weft/move.h>
#include <weft/reduce.h>
#include <weft/signals.h>

#include <numbers>
#include <vector>

#include "lazy/ops/promote.h"
#include "lazy/ops/views.h"

namespace weft {
namespace {

// The weights of cos(0), -cos(t), cos(2t) and so on.
std::vector<double> cosine_weights(WindowShape window) {
  // clang-format off
  switch (window) {
    case WindowShape::hann:           return {0.5, 0.5};
    case WindowShape::hamming:        return {0.54, 0.46};
    case WindowShape::blackman:       return {0.42, 0.5, 0.08};
    case WindowShape::blackmanharris: return {0.35875, 0.48829, 0.14128, 0.01168};
    case WindowShape::nuttall:        return {0.3635819, 0.4891775, 0.1365995, 0.0106411};
    case WindowShape::flattop:        return {0.21557895, 0.41663158, 0.277263158, 0.083578947, 0.006947368};
    default:                     return {1};
  }
  // clang-format on
}

constexpr std::int64_t usual_segment_length = 256;

// The lengths of StftOptions with their defaults filled in, and the window's weights.
struct Segments {
  Segments(const StftOptions& options, std::int64_t usual_length, DType dtype, bool is_weak) {
    const Tensor* given = std::get_if<Tensor>(&options.window);
    if (given != nullptr && given->rank() != 1)
      ir::fail<ShapeError>("the window must be a vector, not {}", lazy::describe(*given));
    if (given != nullptr && ir::is_complex(given->dtype()))
      ir::fail<TypeError>("the window must be real, not {}", lazy::describe(*given));
    length = options.nperseg ? *options.nperseg : given != nullptr ? given->shape(0).value() : usual_length;
    if (given != nullptr && given->shape(0) != length)
      ir::fail<ValueError>("nperseg is {}, but the window is {}", length, lazy::describe(*given));
    if (length < 1) ir::fail<ValueError>("a segment must have at least 1 element, not {}", length);
    const std::int64_t overlap = options.noverlap.value_or(length / 2);
    if (overlap < 0 || overlap >= length)
      ir::fail<ValueError>("noverlap must lie in [0, {}), but is {}", length, overlap);
    if (options.nfft && *options.nfft < length)
      ir::fail<ValueError>("nfft must be at least the {} of a segment, but is {}", length, *options.nfft);
    if (!(options.fs > 0)) ir::fail<ValueError>("fs must be positive, not {}", options.fs);
    hop = length - overlap;
    margin = options.boundary == StftBoundary::none ? 0 : length / 2;
    const Tensor weights = given != nullptr
                               ? *given
                               : get_window(std::get<WindowShape>(options.window), length,
                                            {.dtype = is_weak ? std::nullopt : std::optional(dtype)});
    window = lazy::convert_operand(weights, dtype,
                                   is_weak && (lazy::is_weak(weights) || ir::is_integral(weights.dtype())));
    divisor = options.scaling == StftScaling::spectrum ? sum(window)
              : options.scaling == StftScaling::psd    ? sqrt(sum(square(window)) * options.fs)
                                                       : ones({}, dtype);
  }

  std::int64_t length;
  std::int64_t hop;
  std::int64_t margin;
  Tensor window;
  Tensor divisor;
};

Tensor with_boundary(const Tensor& x, StftBoundary boundary, std::int64_t margin) {
  if (margin == 0) return x;
  if (boundary == StftBoundary::zeros) return pad(x, -1, margin, margin);
  const auto extended = [&](PadMode mode) { return pad(x, -1, margin, margin, mode); };
  if (boundary == StftBoundary::odd) return 2 * extended(PadMode::edge) - extended(PadMode::reflect);
  return extended(boundary == StftBoundary::even ? PadMode::reflect : PadMode::edge);
}

// Adds up [..., segments, length], each `hop` later than the one before. Cut into pieces of a hop, the pieces
// that meet lie on a diagonal, and rows that are read one shorter than they were padded make that a column.
Tensor overlap_add(const Tensor& segments, std::int64_t hop) {
  const int axis = segments.rank() - 2;
  const ir::Shape whole = lazy::type_of(segments).shape;
  const auto shaped = [&](const Tensor& x, std::initializer_list<ir::Size> last) {
    ir::Shape shape(whole.begin(), whole.end() - 2);
    shape.insert(shape.end(), last);
    return lazy::reshape_to(x, std::move(shape));
  };
  const ir::Size& count = whole[axis];
  const std::int64_t length = whole.back().value();
  const std::int64_t pieces = (length + hop - 1) / hop;
  Tensor x = shaped(pad(segments, -1, 0, pieces * hop - length), {count, pieces, hop});
  x = shaped(pad(swapaxes(x, -2, -3), -2, 0, pieces), {pieces * (count + pieces), hop});
  x = shaped(lazy::narrow(x, axis, 0, pieces * (count + pieces - 1)), {pieces, count + pieces - 1, hop});
  return lazy::narrow(shaped(sum(x, axis), {(count + pieces - 1) * hop}), axis, 0,
                      (count - 1) * hop + length);
}

// A length of at least `least` that transforms fast: a power of 2 times at most 32. Under jit, each power
// serves an eightfold range of lengths.
Dim fast_transform_length(const Dim& least) {
  std::int64_t unit = 16;
  while ((least - 1) / 32 >= unit) unit *= 8;
  return (least + unit - 1) / unit * unit;
}

}  // namespace

Tensor get_window(WindowShape window, const Dim& length, const TaperOptions& options, SourceLine line) {
  const ir::CallSite site("get_window", line);
  const DType dtype = options.dtype.value_or(f32);
  if (!ir::is_float(dtype)) ir::fail<TypeError>("a window must be floating, not {}", ir::name(dtype));
  const Dim period =
      maximum(Dim(lazy::checked_count(length, "the length")) - (options.periodic ? 0 : 1), Dim(1));
  // From the centre, which makes it exactly symmetric.
  const Tensor place =
      lazy::convert_operand(abs(2 * arange(length) - period), lazy::working_type(dtype), !options.dtype) /
      period;
  Tensor weights = window == WindowShape::bartlett ? 1 - place : zeros_like(place);
  for (int harmonic = 0; const double weight :
                         window == WindowShape::bartlett ? std::vector<double>() : cosine_weights(window)) {
    weights =
        harmonic == 0 ? weights + weight : weights + weight * cos(place * (harmonic * std::numbers::pi));
    ++harmonic;
  }
  return where(lazy::convert_operand(length, i64, true) == 1, 1, weights).to(dtype);
}

Tensor stft(TensorRef x, const StftOptions& options) {
  const ir::CallSite site("stft", x.line);
  lazy::require_rank(x, 1);
  const DType dtype = lazy::working_type(lazy::float_type(x->dtype()));
  const Segments segments(options, usual_segment_length, ir::real_type(dtype), lazy::is_weak(x));
  Tensor signal = with_boundary(x->to(dtype), options.boundary, segments.margin);
  const Dim beyond = signal.shape(-1) - segments.length;
  if (options.padded) {
    signal = pad(signal, -1, 0, maximum(-beyond, Dim(0)) + -maximum(beyond, Dim(0)) % segments.hop);
  } else if (beyond < 0) {
    ir::fail<ShapeError>("{} is shorter than a segment of {}", lazy::describe(x), segments.length);
  }
  const Tensor frames =
      sliding_window_view(signal, segments.length, -1, {.stride = static_cast<int>(segments.hop)}) *
      (segments.window / segments.divisor);
  const FftOptions padding{.n = options.nfft.value_or(segments.length)};
  return matrix_transpose(options.onesided && !ir::is_complex(dtype) ? rfft(frames, padding)
                                                                     : fft(frames, padding));
}

Tensor istft(TensorRef z, const StftOptions& options) {
  const ir::CallSite site("istft", z.line);
  lazy::require_rank(z, 2);
  if (z->shape(-1) == 0) ir::fail<ShapeError>("{} has no segment", lazy::describe(z));
  const std::int64_t bins = z->shape(-2).value();
  const std::int64_t implied = options.onesided ? 2 * (bins - 1) : bins;
  if (const std::int64_t usual = options.nfft.value_or(usual_segment_length);
      !options.nperseg && std::holds_alternative<WindowShape>(options.window) &&
      implied != usual_segment_length && usual >= usual_segment_length &&
      (bins == usual || (options.onesided && bins == usual / 2 + 1))) {
    ir::fail<ValueError>("{} may come from segments of {} or of {}; pass nperseg", lazy::describe(z),
                         usual_segment_length, implied);
  }
  const Segments segments(options, implied, ir::real_type(ir::complex_type(z->dtype())), lazy::is_weak(z));
  // stft gives a complex signal all bins, whatever `onesided` says.
  const bool is_half = options.onesided && (bins <= 2 || bins != options.nfft.value_or(segments.length));
  const std::int64_t points = options.nfft.value_or(std::max(is_half ? implied : bins, segments.length));
  if ((is_half ? points / 2 + 1 : points) != bins)
    ir::fail<ShapeError>("{} does not have the bins of a transform of {} points", lazy::describe(z), points);

  const Tensor spectra = matrix_transpose(z);
  const Tensor frames =
      slice(is_half ? irfft(spectra, {.n = points}) : ifft(spectra), -1, 0, segments.length);
  const Tensor total = overlap_add(frames * (segments.window * segments.divisor), segments.hop);
  const Tensor cover =
      overlap_add(broadcast_to(square(segments.window), {z->shape(-1), segments.length}), segments.hop);
  const Tensor signal = total / where(cover > 1e-10, cover, 1);
  return lazy::narrow(signal, signal.rank() - 1, segments.margin,
                      (signal.shape(-1) - 2 * segments.margin).expression());
}

Tensor fftconvolve(TensorRef a, const Tensor& b, ConvolveMode mode, const std::optional<Axes>& axes) {
  const ir::CallSite site("fftconvolve", a.line);
  if (a->rank() != b.rank())
    ir::fail<ShapeError>("{} and {} must have one rank", lazy::describe(a), lazy::describe(b));
  const lazy::AxisList along = axes ? lazy::normalize_axes(*axes, b.rank()) : lazy::all_axes(b.rank());
  const lazy::Meeting both{a, b};
  const DType dtype = lazy::float_type(both.dtype());
  const Tensor first = both.convert(a, lazy::working_type(dtype));
  const Tensor second = both.convert(b, lazy::working_type(dtype));
  if (along.empty()) return (first * second).to(dtype);

  std::vector<Dim> lengths;
  for (const std::int64_t axis : along) {
    if (a->shape(axis) < 1 || b.shape(axis) < 1)
      ir::fail<ShapeError>("axis {} of {} or of {} is empty", axis, lazy::describe(a), lazy::describe(b));
    lengths.push_back(fast_transform_length(a->shape(axis) + b.shape(axis) - 1));
  }
  const FftnOptions circle{.s = Shape(lengths), .axes = Axes(along)};
  Tensor y = ir::is_complex(dtype) ? ifftn(fftn(first, circle) * fftn(second, circle), circle)
                                   : irfftn(rfftn(first, circle) * rfftn(second, circle), circle);
  for (const std::int64_t axis : along) {
    const Dim n = a->shape(axis);
    const Dim m = b.shape(axis);
    const Dim kept = mode == ConvolveMode::full   ? n + m - 1
                     : mode == ConvolveMode::same ? n
                                                  : maximum(n, m) - minimum(n, m) + 1;
    y = lazy::narrow(y, static_cast<int>(axis), ((n + m - 1 - kept) / 2).expression(), kept.expression());
  }
  return y.to(dtype);
}

}  // namespace weft
