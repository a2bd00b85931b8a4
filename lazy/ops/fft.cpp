#include <weft/create.h>
#include <weft/elementwise.h>
#include <weft/fft.h>
#include <weft/move.h>

#include "ir/fft.h"
#include "lazy/ops/promote.h"
#include "lazy/ops/views.h"

namespace weft {
namespace {

using RealSide = ir::FftLayout::RealSide;

// What sets one of the public transforms apart.
struct FftKind {
  RealSide real_side;
  bool is_inverse;
};

ir::FftLayout::Scaling fft_scaling(FftNorm norm, bool is_inverse) {
  using enum ir::FftLayout::Scaling;
  if (norm == FftNorm::ortho) return over_root;
  return (norm == FftNorm::backward) == is_inverse ? over_length : none;
}

// Cut or padded with zeros. Which of the two it is takes no guard.
Tensor with_extent(const Tensor& x, int axis, const ir::Size& wanted) {
  const ir::Size extent = lazy::type_of(x).shape[axis];
  if (extent == wanted) return x;
  const bool is_cut = ir::provably_at_most(wanted, extent);
  return lazy::narrow(is_cut ? x : pad(x, axis, 0, Dim(ir::max(wanted - extent, 0))), axis, 0, wanted);
}

Tensor transform_along(const Tensor& x, int axis, const std::optional<Dim>& n, FftKind kind, FftNorm norm) {
  const bool from_real = kind.real_side == RealSide::operand;
  if (from_real && ir::is_complex(x.dtype()))
    ir::fail<TypeError>("needs a real signal, but got {}", lazy::describe(x));
  Dim length = n.value_or(x.shape(axis));
  if (!n && kind.real_side == RealSide::result) length = length >= 1 ? 2 * (length - 1) : Dim(0);
  const ir::FftLayout layout{axis, lazy::checked_count(length, "the length"), kind.real_side, kind.is_inverse,
                             fft_scaling(norm, kind.is_inverse)};
  const DType complex = ir::complex_type(x.dtype());
  return lazy::record(
      layout.operation(),
      {with_extent(x, axis, layout.operand_extent()).to(from_real ? ir::real_type(complex) : complex)});
}

Tensor transform_once(std::string_view name, TensorRef x, const FftOptions& options, FftKind kind) {
  const ir::CallSite site(name, x.line);
  lazy::require_rank(x, 1);
  return transform_along(x, lazy::normalize_axis(options.axis, x->rank()), options.n, kind, options.norm);
}

// `usual` is how many of the last axes it takes if the options name none.
Tensor transform_each(std::string_view name, TensorRef x, const FftnOptions& options, FftKind kind,
                      std::optional<int> usual = {}) {
  const ir::CallSite site(name, x.line);
  const int rank = x->rank();
  lazy::AxisList axes = options.axes ? lazy::normalize_axes(*options.axes, rank) : lazy::all_axes(rank);
  if (!options.axes) {
    const int count = usual.value_or(options.s.empty() ? rank : static_cast<int>(options.s.size()));
    lazy::require_rank(x, count);
    axes.erase(axes.begin(), axes.end() - count);
  }
  if (!options.s.empty() && options.s.size() != axes.size())
    ir::fail<ValueError>("needs a length for each of {} axes, but got {}", axes.size(), options.s.size());
  if (axes.empty() && kind.real_side != RealSide::neither) ir::fail<ShapeError>("needs at least one axis");

  // The last of the axes is the real one, so it comes first from a real signal and last on the way to one.
  Tensor y = axes.empty() ? x->to(ir::complex_type(x->dtype())) : x.tensor;
  for (std::size_t step = 0; step < axes.size(); ++step) {
    const std::size_t i = kind.real_side == RealSide::result ? step : axes.size() - 1 - step;
    const bool is_given = !options.s.empty() && options.s[i] != -1;
    y = transform_along(y, static_cast<int>(axes[i]), is_given ? std::optional(options.s[i]) : std::nullopt,
                        {i + 1 == axes.size() ? kind.real_side : RealSide::neither, kind.is_inverse},
                        options.norm);
  }
  return y;
}

Tensor shift_by_halves(std::string_view name, TensorRef x, const std::optional<Axes>& axes, bool is_inverse) {
  const ir::CallSite site(name, x.line);
  Tensor y = lazy::unchanged(x);
  for (const std::int64_t axis : axes ? lazy::normalize_axes(*axes, x->rank()) : lazy::all_axes(x->rank())) {
    const auto along = static_cast<int>(axis);
    const ir::Size extent = lazy::type_of(y).shape[axis];
    const ir::Size cut = ir::floor_div(is_inverse ? extent : extent + 1, 2);
    y = concatenate({lazy::narrow(y, along, cut, extent - cut), lazy::narrow(y, along, 0, cut)}, along);
  }
  return y;
}

// The frequencies of `cycles` in `n` samples.
Tensor frequencies_of(const Tensor& cycles, const Dim& n, const Scalar& d, std::optional<DType> dtype) {
  if (dtype && !ir::is_float(*dtype))
    ir::fail<TypeError>("frequencies must be floating, not {}", ir::name(*dtype));
  const DType working = lazy::working_type(dtype.value_or(f32));
  const Tensor frequencies =
      lazy::convert_operand(cycles, working, !dtype) / (Scalar(maximum(n, Dim(1))) * d);
  return frequencies.to(dtype.value_or(f32));
}

}  // namespace

Tensor fft(TensorRef x, const FftOptions& options) {
  return transform_once("fft", x, options, {RealSide::neither, false});
}

Tensor ifft(TensorRef x, const FftOptions& options) {
  return transform_once("ifft", x, options, {RealSide::neither, true});
}

Tensor rfft(TensorRef x, const FftOptions& options) {
  return transform_once("rfft", x, options, {RealSide::operand, false});
}

Tensor irfft(TensorRef x, const FftOptions& options) {
  return transform_once("irfft", x, options, {RealSide::result, true});
}

Tensor hfft(TensorRef x, const FftOptions& options) {
  return transform_once("hfft", x, options, {RealSide::result, false});
}

Tensor ihfft(TensorRef x, const FftOptions& options) {
  return transform_once("ihfft", x, options, {RealSide::operand, true});
}

Tensor fftn(TensorRef x, const FftnOptions& options) {
  return transform_each("fftn", x, options, {RealSide::neither, false});
}

Tensor ifftn(TensorRef x, const FftnOptions& options) {
  return transform_each("ifftn", x, options, {RealSide::neither, true});
}

Tensor rfftn(TensorRef x, const FftnOptions& options) {
  return transform_each("rfftn", x, options, {RealSide::operand, false});
}

Tensor irfftn(TensorRef x, const FftnOptions& options) {
  return transform_each("irfftn", x, options, {RealSide::result, true});
}

Tensor fft2(TensorRef x, const FftnOptions& options) {
  return transform_each("fft2", x, options, {RealSide::neither, false}, 2);
}

Tensor ifft2(TensorRef x, const FftnOptions& options) {
  return transform_each("ifft2", x, options, {RealSide::neither, true}, 2);
}

Tensor rfft2(TensorRef x, const FftnOptions& options) {
  return transform_each("rfft2", x, options, {RealSide::operand, false}, 2);
}

Tensor irfft2(TensorRef x, const FftnOptions& options) {
  return transform_each("irfft2", x, options, {RealSide::result, true}, 2);
}

Tensor fftshift(TensorRef x) { return shift_by_halves("fftshift", x, {}, false); }

Tensor fftshift(TensorRef x, const Axes& axes) { return shift_by_halves("fftshift", x, axes, false); }

Tensor ifftshift(TensorRef x) { return shift_by_halves("ifftshift", x, {}, true); }

Tensor ifftshift(TensorRef x, const Axes& axes) { return shift_by_halves("ifftshift", x, axes, true); }

Tensor fftfreq(const Dim& n, const Scalar& d, std::optional<DType> dtype, SourceLine line) {
  const ir::CallSite site("fftfreq", line);
  const Tensor bin = arange(Dim(lazy::checked_count(n, "the length")));
  return frequencies_of(where(2 * bin < n, bin, bin - n), n, d, dtype);
}

Tensor rfftfreq(const Dim& n, const Scalar& d, std::optional<DType> dtype, SourceLine line) {
  const ir::CallSite site("rfftfreq", line);
  return frequencies_of(arange(Dim(lazy::checked_count(n, "the length")) / 2 + 1), n, d, dtype);
}

}  // namespace weft
