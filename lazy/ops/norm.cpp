#include <weft/complex.h>
#include <weft/elementwise.h>
#include <weft/move.h>
#include <weft/norm.h>
#include <weft/reduce.h>
#include <weft/spectra.h>

#include <algorithm>
#include <cmath>

#include "lazy/ops/promote.h"
#include "lazy/ops/ranged_formula.h"
#include "lazy/ops/views.h"

namespace weft {
namespace {

void reject_named_infinity(const NormOrder& order) {
  const auto* name = std::get_if<std::string>(&order.value);
  if (name != nullptr && (*name == "inf" || *name == "-inf")) {
    ir::fail<ValueError>("the order \"{}\" is text; pass the number {}INFINITY", *name,
                         name->starts_with('-') ? "-" : "");
  }
}

// The norms of a tensor over some of its axes, which they keep with length 1 until the end.
class Norms {
 public:
  Norms(const Tensor& x, lazy::AxisList axes)
      : formula_(lazy::formula_of(x)), x_(formula_.operand(x)), axes_(std::move(axes)) {}

  [[nodiscard]] Tensor of_vectors(const NormOrder& order) const {
    reject_named_infinity(order);
    if (const auto* name = std::get_if<std::string>(&order.value))
      ir::fail<ValueError>("the order of a vector's norm is a number, not \"{}\"", *name);
    const double p = std::holds_alternative<double>(order.value) ? std::get<double>(order.value) : 2;
    if (std::isnan(p)) ir::fail<ValueError>("the order is NaN");
    if (p == 2) return euclidean();
    if (p == 0) return sum(x_ != 0, axes_, keepdims);
    if (p == 1) return sum(abs(x_), axes_, keepdims);
    return std::isinf(p) ? extreme(abs(x_), axes_, p) : of_power(p);
  }

  [[nodiscard]] Tensor of_matrices(const NormOrder& order) const {
    if (axes_.size() != 2) ir::fail<ShapeError>("a matrix has 2 axes, not {}", axes_.size());
    reject_named_infinity(order);
    const auto* name = std::get_if<std::string>(&order.value);
    const auto* p = std::get_if<double>(&order.value);
    if (p == nullptr && (name == nullptr || *name == "fro")) return euclidean();
    if (name != nullptr ? *name == "nuc" : std::abs(*p) == 2) {
      const Tensor values = svdvals(lazy::move_to_end(x_, axes_));
      return lazy::reshape_to(p != nullptr ? extreme(values, {values.rank() - 1}, *p) : sum(values, -1),
                              kept_shape(x_, axes_));
    }
    if (p == nullptr || (std::abs(*p) != 1 && !std::isinf(*p))) {
      ir::fail<ValueError>(
          R"(the order of a matrix's norm is "fro", "nuc", or 1, 2 or infinity with either sign, not {})",
          p != nullptr ? fmt::format("{}", *p) : '"' + *name + '"');
    }
    const std::size_t summed = std::isinf(*p) ? 1 : 0;
    return extreme(sum(abs(x_), axes_[summed], keepdims), {axes_[1 - summed]}, *p);
  }

  [[nodiscard]] Tensor finished(const Tensor& norms, bool keeps_axes) const {
    return formula_.real_result(keeps_axes ? norms : squeeze(norms, axes_));
  }

 private:
  static ir::Shape kept_shape(const Tensor& x, const lazy::AxisList& axes) {
    ir::Shape shape = lazy::type_of(x).shape;
    for (const std::int64_t axis : axes) shape[axis] = 1;
    return shape;
  }

  // Over nothing, the greatest is 0 and the least is infinite.
  static Tensor extreme(const Tensor& sizes, lazy::AxisList axes, double sign) {
    if (axes.empty()) return sizes;
    std::ranges::sort(axes);
    const Tensor found =
        lazy::record({.op = sign > 0 ? ir::Op::reduce_max : ir::Op::reduce_min, .ints = axes}, {sizes});
    return lazy::reshape_to(where(found < 0, 0, found), kept_shape(sizes, axes));
  }

  // `function`, where it keeps 0 but has no derivative there.
  static Tensor off_zero(const Tensor& x, const auto& function) {
    const Tensor is_zero = x == 0;
    return where(is_zero, 0, function(where(is_zero, 1, x)));
  }

  [[nodiscard]] Tensor sum_of_squares(const Tensor& x) const {
    return sum(ir::is_complex(x.dtype()) ? square(real(x)) + square(imag(x)) : square(x), axes_, keepdims);
  }

  // f64 has the range for the squares of f32. Its own take a second pass, at a scale that the first finds.
  [[nodiscard]] Tensor euclidean() const {
    const auto root = [](const Tensor& x) { return sqrt(x); };
    if (ir::real_type(x_.dtype()) != f64)
      return off_zero(sum_of_squares(x_.to(ir::double_type(x_.dtype()))), root);
    const Tensor rough = sum(x_.dtype() == f64 ? abs(x_) : abs(real(x_)) + abs(imag(x_)), axes_, keepdims);
    const Tensor is_tiny = (rough > 0) & (rough < 0x1p-300);  // Zeros stay as they are, for their Hessian.
    const Tensor unit =
        where(rough > 0x1p300, 0x1p-600, where(is_tiny, lazy::convert_operand(0x1p600, f64, false), 1));
    const Tensor scaled = x_.dtype() == f64 ? x_ * unit : make_complex(real(x_) * unit, imag(x_) * unit);
    return off_zero(sum_of_squares(scaled), root) / unit;
  }

  // The element with the greatest power becomes 1. A norm is homogeneous, so derivatives take that scale as
  // fixed.
  [[nodiscard]] Tensor of_power(double p) const {
    const Tensor sizes = abs(x_);
    const Tensor lead = lazy::record({.op = ir::Op::stop_gradient}, {extreme(sizes, axes_, p)});
    const Tensor decides = (lead == 0) | isinf(lead);
    const Tensor ratios = where(decides, 1, sizes / where(decides, 1, lead));
    const Tensor total = sum(off_zero(ratios, [&](const Tensor& x) { return pow(x, p); }), axes_, keepdims);
    return where(decides, lead, lead * pow(total, 1 / p));
  }

  lazy::RangedFormula formula_;
  Tensor x_;
  lazy::AxisList axes_;
};

lazy::AxisList axes_of_norm(const Tensor& x, const NormOptions& options) {
  return options.axis.given ? lazy::normalize_axes(*options.axis.given, x.rank()) : lazy::all_axes(x.rank());
}

}  // namespace

Tensor vector_norm(TensorRef x, const NormOptions& options) {
  const ir::CallSite site("vector_norm", x.line);
  const Norms norms(x, axes_of_norm(x, options));
  return norms.finished(norms.of_vectors(options.ord), options.keepdims);
}

Tensor matrix_norm(TensorRef x, const NormOptions& options) {
  const ir::CallSite site("matrix_norm", x.line);
  lazy::require_rank(x, 2);
  const Norms norms(x, lazy::normalize_axes(options.axis.given.value_or(Axes{-2, -1}), x->rank()));
  return norms.finished(norms.of_matrices(options.ord), options.keepdims);
}

Tensor norm(TensorRef x, const NormOptions& options) {
  const ir::CallSite site("norm", x.line);
  const lazy::AxisList axes = axes_of_norm(x, options);
  if (axes.size() == 1 || std::holds_alternative<std::monostate>(options.ord.value))
    return vector_norm(x, options);
  if (axes.size() != 2)
    ir::fail<ShapeError>("an order needs 1 axis or 2, not {}; use vector_norm", axes.size());
  return matrix_norm(x, options);
}

}  // namespace weft
