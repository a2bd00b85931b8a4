#include <weft/complex.h>
#include <weft/conv.h>
#include <weft/create.h>
#include <weft/elementwise.h>
#include <weft/grid.h>
#include <weft/move.h>
#include <weft/reduce.h>

#include "ir/conv.h"
#include "lazy/ops/promote.h"
#include "lazy/ops/vectors.h"

namespace weft {
namespace {

// Each order is a further op, and floats have long lost all their digits by then.
constexpr int highest_difference = 1000;

// One period of what follows `x` along `axis`.
Tensor continuation_of(const Tensor& x, int axis, PadMode mode) {
  const ir::Size length = lazy::type_of(x).shape[axis];
  const auto after_first = [&](const Tensor& all, const ir::Size& skipped) {
    return lazy::narrow(all, axis, skipped, length - skipped);
  };
  const Tensor backward = lazy::reversed(x, axis);
  switch (mode) {
    case PadMode::edge:
      return lazy::narrow(backward, axis, 0, ir::min(length, 1));
    case PadMode::reflect:  // A single element is its own reflection.
      return concatenate(
          {after_first(backward, ir::min(length, 1)), after_first(x, ir::min(ir::max(length - 1, 0), 1))},
          axis);
    case PadMode::symmetric:
      return concatenate({backward, x}, axis);
    case PadMode::wrap:
      return x;
  }
  ir::fail<ValueError>("{} is not a PadMode", static_cast<int>(mode));
}

// It is made of views, so it fuses as a constant margin does, and its gradient needs no scatter.
Tensor margin_after(const Tensor& x, int axis, const ir::Size& width, PadMode mode) {
  const Tensor period = continuation_of(x, axis, mode);
  ir::Shape shape = lazy::type_of(period).shape;
  shape.insert(shape.begin() + axis, ir::ceil_div(width, ir::max(shape[axis], 1)));
  const Tensor periods = flatten(lazy::stretch_to(unsqueeze(period, axis), std::move(shape)), axis, axis + 1);
  return lazy::narrow(periods, axis, 0, width);
}

// All positions along `axis` but the last, and all but the first.
std::pair<Tensor, Tensor> neighbours(const Tensor& x, int axis) {
  const ir::Size length = lazy::type_of(x).shape[axis];
  const ir::Size pairs = ir::max(length - 1, 0);
  return {lazy::narrow(x, axis, 0, pairs), lazy::narrow(x, axis, ir::min(length, 1), pairs)};
}

// The `count` sums that begin with the last tap on the first element of `signal`. No product with the
// padding counts, since a tap may be infinite.
Tensor partial_overlaps(const Tensor& signal, const Tensor& taps, const Dim& skipped, const Dim& count) {
  const Dim m = taps.shape(0);
  const auto windows = [&](const Tensor& x) {
    return lazy::narrow(sliding_window_view(pad(x, 0, m - 1, 0), m), 0, skipped.expression(),
                        count.expression());
  };
  const Tensor is_inside = unsqueeze(arange(count) + skipped, 1) + arange(m) >= m - 1;
  const Tensor products = windows(lazy::narrow(signal, 0, 0, m.expression())) * taps;
  return lazy::record({.op = ir::Op::reduce_sum, .ints = {1}}, {where(is_inside, products, 0)});
}

// Slides `taps` along `signal`, which is no shorter.
Tensor slide_along(const Tensor& signal, const Tensor& taps, ConvolveMode mode) {
  Tensor covered = conv1d(reshape(signal, {1, signal.shape(0)}), reshape(taps, {1, 1, taps.shape(0)}))[0];
  if (mode == ConvolveMode::valid) return covered;
  const Dim margin = taps.shape(0) - 1;
  const Dim before = mode == ConvolveMode::full ? margin : taps.shape(0) / 2;
  const Dim after = mode == ConvolveMode::full ? margin : margin - before;
  return concatenate({partial_overlaps(signal, taps, margin - before, before), covered,
                      flip(partial_overlaps(flip(signal), flip(taps), margin - after, after))});
}

// Serves convolve or correlate with `formula`, on operands in one type.
template <class Formula>
Tensor of_two_signals(const Tensor& a, const Tensor& v, const Formula& formula) {
  for (const Tensor& operand : {a, v}) {
    lazy::require_vector(operand, "each operand");
    if (operand.shape(0) < 1) ir::fail<ShapeError>("{} is empty", lazy::describe(operand));
  }
  const lazy::Meeting both{a, v};
  const DType dtype = lazy::working_type(both.dtype());
  return formula(both.convert(a, dtype), both.convert(v, dtype)).to(both.dtype());
}

}  // namespace

std::vector<Tensor> meshgrid(const std::vector<Tensor>& vectors, MeshgridOptions options, SourceLine line) {
  const ir::CallSite site("meshgrid", line);
  const auto axis_of = [&](std::size_t i) {
    return options.indexing == Indexing::xy && vectors.size() > 1 && i < 2 ? 1 - i : i;
  };
  ir::Shape whole(vectors.size());
  for (std::size_t i = 0; i < vectors.size(); ++i) whole[axis_of(i)] = vectors[i].size().expression();
  std::vector<Tensor> grids;
  for (std::size_t i = 0; i < vectors.size(); ++i) {
    ir::Shape own(vectors.size(), 1);
    own[axis_of(i)] = whole[axis_of(i)];
    const Tensor alone = lazy::reshape_to(vectors[i], std::move(own));
    grids.push_back(options.sparse ? alone : lazy::stretch_to(alone, whole));
  }
  return grids;
}

std::pair<Tensor, Tensor> meshgrid(TensorRef x, TensorRef y, MeshgridOptions options) {
  const std::vector<Tensor> grids = meshgrid({x.tensor, y.tensor}, options, x.line);
  return {grids[0], grids[1]};
}

Tensor pad(TensorRef x, Axis axis, const Dim& before, const Dim& after, PadMode mode) {
  const ir::CallSite site("pad", x.line);
  const int along = lazy::normalize_axis(axis, x->rank());
  const ir::Size front = lazy::checked_count(before, "the padding");
  const ir::Size back = lazy::checked_count(after, "the padding");
  if (minimum(before + after, Dim(1)) > x->shape(along))
    ir::fail<ShapeError>("axis {} of {} has no element to pad with", along, lazy::describe(x));
  return concatenate({lazy::reversed(margin_after(lazy::reversed(x, along), along, front, mode), along), x,
                      margin_after(x, along, back, mode)},
                     along);
}

Tensor sliding_window_view(TensorRef x, const Dim& length, Axis axis, WindowOptions options) {
  const ir::CallSite site("sliding_window_view", x.line);
  const int along = lazy::normalize_axis(axis, x->rank());
  if (options.stride < 1 || options.dilation < 1) {
    ir::fail<ValueError>("the stride and the dilation must be 1 or more, but are {} and {}", options.stride,
                         options.dilation);
  }
  const ir::Slide slide{.stride = options.stride, .dilation = options.dilation};
  if (length < 1 || Dim(slide.span(length.expression())) > x->shape(along))
    ir::fail<ShapeError>("a window of {} does not fit axis {} of {}", length.value(), along,
                         lazy::describe(x));
  return lazy::move_to_end(lazy::record(slide.windows(along, length.expression()), {x}), {along + 1});
}

Tensor sliding_window_view(TensorRef x, const Shape& lengths, const Axes& axes, WindowOptions options) {
  const ir::CallSite site("sliding_window_view", x.line);
  if (lengths.size() != axes.values.size())
    ir::fail<ShapeError>("got {} lengths for {} axes", lengths.size(), axes.values.size());
  Tensor windows = lazy::unchanged(x);
  for (std::size_t i = 0; i < lengths.size(); ++i)
    windows =
        sliding_window_view(windows, lengths[i], lazy::normalize_axis(axes.values[i], x->rank()), options);
  return windows;
}

Tensor diff(TensorRef x, const DiffOptions& options) {
  const ir::CallSite site("diff", x.line);
  const int along = lazy::normalize_axis(options.axis, x->rank());
  if (options.n < 0) ir::fail<ValueError>("n must be 0 or more, but is {}", options.n);
  if (options.n > highest_difference)
    ir::fail<LimitError>("n is {}, which is above the limit of {}", options.n, highest_difference);
  Tensor result = lazy::unchanged(x);
  if (options.n == 0) return result;
  const auto as_piece = [&](const Operand& end) {
    if (end.tensor() != nullptr && end.tensor()->rank() > 0) return *end.tensor();
    ir::Shape shape = lazy::type_of(x).shape;
    shape[along] = 1;
    const Operand whole = result;
    return lazy::fill(end, lazy::common_type({whole, end}), shape, lazy::is_weak(end));
  };
  if (options.prepend) result = concatenate({as_piece(*options.prepend), result}, along);
  if (options.append) result = concatenate({result, as_piece(*options.append)}, along);
  const DType dtype = result.dtype();
  result = result.to(lazy::working_type(dtype));
  for (int order = 0; order < options.n; ++order) {
    const auto [earlier, later] = neighbours(result, along);
    result = dtype == bool_ ? later != earlier : later - earlier;
  }
  return result.to(dtype);
}

Tensor trapezoid(TensorRef y, const TrapezoidOptions& options) {
  const ir::CallSite site("trapezoid", y.line);
  const int along = lazy::normalize_axis(options.axis, y->rank());
  Operand widths = options.dx;
  if (options.x) {
    const int own_axis = options.x->rank() == 1 ? 0 : along;
    if ((options.x->rank() != 1 && options.x->rank() != y->rank()) ||
        options.x->shape(own_axis) != y->shape(along)) {
      ir::fail<ShapeError>("{} are not positions along axis {} of {}", lazy::describe(*options.x), along,
                           lazy::describe(y));
    }
    // Differences of unsigned or narrow integers would wrap.
    const DType own = options.x->dtype();
    Tensor steps = diff(options.x->to(ir::is_integral(own) ? i64 : own), {.axis = own_axis});
    while (steps.rank() < y->rank() - along) steps = unsqueeze(steps, -1);
    widths = steps;
  }
  const Operand samples = y;
  const DType dtype = lazy::float_type(lazy::common_type({samples, widths}));
  const auto [earlier, later] = neighbours(lazy::materialize(samples, lazy::working_type(dtype)), along);
  return sum((earlier * 0.5 + later * 0.5) * widths, along - y->rank()).to(dtype);
}

Tensor trapezoid(TensorRef y, TensorRef x) { return trapezoid(y, {.x = x.tensor}); }

// The shorter vector slides, which costs a guard but no more than n * m products.

Tensor convolve(TensorRef a, const Tensor& v, ConvolveMode mode) {
  const ir::CallSite site("convolve", a.line);
  return of_two_signals(a, v, [&](const Tensor& x, const Tensor& y) {
    return x.shape(0) >= y.shape(0) ? slide_along(x, flip(y), mode) : slide_along(y, flip(x), mode);
  });
}

Tensor correlate(TensorRef a, const Tensor& v, ConvolveMode mode) {
  const ir::CallSite site("correlate", a.line);
  return of_two_signals(a, v, [&](const Tensor& x, const Tensor& y) {
    return x.shape(0) >= y.shape(0) ? slide_along(x, conj(y), mode) : flip(slide_along(conj(y), x, mode));
  });
}

}  // namespace weft
