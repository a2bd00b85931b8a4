#include <weft/complex.h>
#include <weft/elementwise.h>
#include <weft/move.h>
#include <weft/reduce.h>

#include "lazy/ops/average.h"
#include "lazy/ops/promote.h"
#include "lazy/ops/views.h"

namespace weft {
namespace {

using ir::Op;

// A tensor and the axes that a call removes from it.
class Reduction {
 public:
  Reduction(const Tensor& x, lazy::AxisList axes) : x_(x), axes_(std::move(axes)) {
    std::ranges::sort(axes_);
  }

  // Sums and products. A partial product soon leaves the range of f32.
  [[nodiscard]] Tensor accumulate(Op op) const {
    if (ir::is_integral(x_.dtype())) return apply(op, x_.dtype() == u64 ? x_ : x_.to(i64));
    const DType dtype = x_.dtype();
    return apply(op, x_.to(op == Op::reduce_prod ? ir::double_type(dtype) : lazy::working_type(dtype)))
        .to(dtype);
  }

  [[nodiscard]] Tensor extreme(Op op) const {
    require_elements();
    return apply(op, x_);
  }

  [[nodiscard]] Tensor position_of_extreme(Op op) const {
    require_elements();
    if (axes_.size() == 1) return apply(op, x_);
    const Tensor moved = lazy::move_to_end(x_, axes_);
    const Tensor merged = axes_.empty() ? unsqueeze(moved, -1) : flatten(moved, -std::ssize(axes_));
    return lazy::record({.op = op, .ints = {merged.rank() - 1}}, {merged});
  }

  [[nodiscard]] Tensor quantify(Op op) const { return apply(op, x_.to(bool_)); }

  [[nodiscard]] Tensor logsumexp() const { return apply(Op::logsumexp, x_.to(real_type())); }

  [[nodiscard]] Tensor mean() const { return lazy::average(x_, axes_, count()).to(real_type()); }

  [[nodiscard]] Tensor var(Ddof ddof) const {
    if (ir::is_complex(x_.dtype()))
      return Reduction(real(x_), axes_).var(ddof) + Reduction(imag(x_), axes_).var(ddof);
    if (x_.dtype() != f64) return variance(samples(), ddof).to(real_type());
    if (lazy::is_weak(x_)) return only_in_f64(&Reduction::var, ddof);
    // Only room for the sum: the squares of a variance that fits are no larger than that.
    const auto [offsets, reach] = around_midrange();
    const Tensor unit = where(reach > 0x1p400, lazy::materialize(0x1p32, f64), 1);
    return variance(offsets * keep_axes(1 / unit), ddof) * square(unit);
  }

  [[nodiscard]] Tensor stddev(Ddof ddof) const {
    if (ir::is_complex(x_.dtype()))
      return abs(
          make_complex(Reduction(real(x_), axes_).stddev(ddof), Reduction(imag(x_), axes_).stddev(ddof)));
    if (x_.dtype() != f64) return root(variance(samples(), ddof)).to(real_type());
    if (lazy::is_weak(x_)) return only_in_f64(&Reduction::stddev, ddof);
    // The bounds leave room for a cotangent, which is multiplied by the unit first.
    const auto [offsets, reach] = around_midrange();
    const Tensor unit =
        where(((reach > 0x1p-100) | (reach == 0)) & (reach < 0x1p100), 1, clip(reach, 0x1p-600, 0x1p600));
    return root(variance(offsets * keep_axes(1 / unit), ddof)) * unit;
  }

  // Puts the removed axes back into a result, with length 1.
  [[nodiscard]] Tensor keep_axes(const Tensor& reduced) const {
    ir::Shape shape = lazy::type_of(x_).shape;
    for (const std::int64_t axis : axes_) shape[axis] = 1;
    return lazy::reshape_to(reduced, std::move(shape));
  }

 private:
  [[nodiscard]] Tensor apply(Op op, const Tensor& operand) const {
    return axes_.empty() ? lazy::unchanged(operand) : lazy::record({.op = op, .ints = axes_}, {operand});
  }

  // For a formula whose constants lie outside f32: a twin of its result is only rounded.
  [[nodiscard]] Tensor only_in_f64(Tensor (Reduction::*formula)(Ddof) const, Ddof ddof) const {
    const Tensor named = lazy::convert_operand(x_, f64, false);
    return lazy::convert_operand((Reduction(named, axes_).*formula)(ddof), f64, true);
  }

  void require_elements() const {
    for (const std::int64_t axis : axes_) {
      if (x_.shape(axis) < 1) ir::fail<ShapeError>("axis {} of {} is empty", axis, lazy::describe(x_));
    }
  }

  [[nodiscard]] Dim count() const {
    Dim count = 1;
    for (const std::int64_t axis : axes_) count *= x_.shape(axis);
    return count;
  }

  [[nodiscard]] DType real_type() const { return lazy::float_type(x_.dtype()); }

  // Elements of any type but f64, as f64, which has the range for their squares and the digits for their
  // mean. Integers of 64 bits that lie close together would be equal there, unlike their distances.
  [[nodiscard]] Tensor samples() const {
    if (ir::byte_width(x_.dtype()) < 8) return x_.to(f64);
    return (keep_axes(apply(Op::reduce_max, x_)).to(u64) - x_.to(u64)).to(f64);
  }

  // The elements less the middle of their range, and half its width. Neither overflows, and a large mean
  // leaves without rounding. A variance does not depend on that shift, so derivatives take it as a constant.
  [[nodiscard]] std::pair<Tensor, Tensor> around_midrange() const {
    const Tensor fixed = lazy::record({.op = Op::stop_gradient}, {x_});
    const Tensor high = apply(Op::reduce_max, fixed) * 0.5;
    const Tensor low = apply(Op::reduce_min, fixed) * 0.5;
    return {x_ - keep_axes(high + low), high - low};
  }

  [[nodiscard]] Tensor variance(const Tensor& x, Ddof ddof) const {
    const Dim n = count();
    const Tensor deviation = x - keep_axes(apply(Op::reduce_sum, x) / n);
    return apply(Op::reduce_sum, square(deviation)) / maximum(n - static_cast<int>(ddof), Dim(0));
  }

  // With a derivative of 0 at 0, as PyTorch's std has.
  static Tensor root(const Tensor& variance) {
    const Tensor is_flat = variance == 0;
    return where(is_flat, 0, sqrt(where(is_flat, 1, variance)));
  }

  const Tensor& x_;
  lazy::AxisList axes_;
};

// The three forms of every reduction. `method` is the member of Reduction that computes it.

template <class Method, class... Arguments>
Tensor over_all(std::string_view name, TensorRef x, Method method, Arguments... arguments) {
  const ir::CallSite site(name, x.line);
  return (Reduction(x, lazy::all_axes(x->rank())).*method)(arguments...);
}

template <class Method, class... Arguments>
Tensor over(std::string_view name, TensorRef x, const Axes& axes, Method method, Arguments... arguments) {
  const ir::CallSite site(name, x.line);
  return (Reduction(x, lazy::normalize_axes(axes, x->rank())).*method)(arguments...);
}

template <class Method, class... Arguments>
Tensor keeping(std::string_view name, TensorRef x, const Axes& axes, Method method, Arguments... arguments) {
  const ir::CallSite site(name, x.line);
  const Reduction reduction(x, lazy::normalize_axes(axes, x->rank()));
  return reduction.keep_axes((reduction.*method)(arguments...));
}

}  // namespace

#define WEFT_REDUCTION(name, ...)                                                          \
  Tensor name(TensorRef x) { return over_all(#name, x, __VA_ARGS__); }                     \
  Tensor name(TensorRef x, const Axes& axes) { return over(#name, x, axes, __VA_ARGS__); } \
  Tensor name(TensorRef x, const Axes& axes, KeepDims) { return keeping(#name, x, axes, __VA_ARGS__); }

WEFT_REDUCTION(sum, &Reduction::accumulate, Op::reduce_sum)
WEFT_REDUCTION(prod, &Reduction::accumulate, Op::reduce_prod)
WEFT_REDUCTION(max, &Reduction::extreme, Op::reduce_max)
WEFT_REDUCTION(min, &Reduction::extreme, Op::reduce_min)
WEFT_REDUCTION(argmax, &Reduction::position_of_extreme, Op::argmax)
WEFT_REDUCTION(argmin, &Reduction::position_of_extreme, Op::argmin)
WEFT_REDUCTION(any, &Reduction::quantify, Op::reduce_max)
WEFT_REDUCTION(all, &Reduction::quantify, Op::reduce_min)
WEFT_REDUCTION(logsumexp, &Reduction::logsumexp)
WEFT_REDUCTION(mean, &Reduction::mean)

#undef WEFT_REDUCTION

Tensor var(TensorRef x, Ddof ddof) { return over_all("var", x, &Reduction::var, ddof); }
Tensor var(TensorRef x, const Axes& axes, Ddof ddof) { return over("var", x, axes, &Reduction::var, ddof); }
Tensor var(TensorRef x, const Axes& axes, KeepDims, Ddof ddof) {
  return keeping("var", x, axes, &Reduction::var, ddof);
}

Tensor stddev(TensorRef x, Ddof ddof) { return over_all("stddev", x, &Reduction::stddev, ddof); }
Tensor stddev(TensorRef x, const Axes& axes, Ddof ddof) {
  return over("stddev", x, axes, &Reduction::stddev, ddof);
}
Tensor stddev(TensorRef x, const Axes& axes, KeepDims, Ddof ddof) {
  return keeping("stddev", x, axes, &Reduction::stddev, ddof);
}

}  // namespace weft
