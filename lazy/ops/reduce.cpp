#include <weft/elementwise.h>
#include <weft/move.h>
#include <weft/reduce.h>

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

  // Sums and products.
  [[nodiscard]] Tensor accumulate(Op op) const {
    const DType result = ir::is_float(x_.dtype()) ? x_.dtype() : i64;
    return apply(op, x_.to(lazy::working_type(result))).to(result);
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

  [[nodiscard]] Tensor mean() const { return (apply(Op::reduce_sum, samples()) / count()).to(real_type()); }

  [[nodiscard]] Tensor var(Ddof ddof) const { return variance(ddof).to(real_type()); }

  [[nodiscard]] Tensor stddev(Ddof ddof) const { return sqrt(variance(ddof)).to(real_type()); }

  // Puts the removed axes back into a result, with length 1.
  [[nodiscard]] Tensor keep_axes(const Tensor& reduced) const {
    ir::Shape shape = lazy::type_of(x_).shape;
    for (const std::int64_t axis : axes_) shape[axis] = 1;
    return lazy::reshape_to(reduced, std::move(shape));
  }

 private:
  [[nodiscard]] Tensor apply(Op op, const Tensor& operand) const {
    return axes_.empty() ? operand : lazy::record({.op = op, .ints = axes_}, {operand});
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

  // The elements as floats. Large integers that lie close together would be equal in f32.
  [[nodiscard]] Tensor samples() const {
    const bool is_wide_integer = ir::is_integer(x_.dtype()) && ir::byte_width(x_.dtype()) >= 4;
    return x_.to(is_wide_integer ? f64 : lazy::working_type(real_type()));
  }

  // The corrected two-pass formula. The deviations would add up to 0 but for the rounding of the mean,
  // which may be as large as they are, so their sum measures that error and takes it out.
  [[nodiscard]] Tensor variance(Ddof ddof) const {
    const Tensor x = samples();
    const Dim n = count();
    const Tensor deviation = x - keep_axes(apply(Op::reduce_sum, x) / n);
    const Tensor drift = apply(Op::reduce_sum, deviation);
    const Tensor squares = apply(Op::reduce_sum, square(deviation));
    const Tensor corrected = where(isinf(squares), squares, maximum(squares - drift * (drift / n), 0));
    return corrected / maximum(n - static_cast<int>(ddof), Dim(0));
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
