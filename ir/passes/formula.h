#pragma once

#include <limits>

#include "ir/builder.h"

namespace weft::ir {

/// Shorthands for adding a formula on one float type to a graph.
class Formula {
 public:
  /// Axes, ascending.
  using Axes = std::vector<std::int64_t>;

  /// `builder` must outlive this.
  Formula(Builder& builder, DType dtype) : builder_(builder), dtype_(dtype) {}

  /// The builder that it adds to.
  [[nodiscard]] Builder& builder() const { return builder_; }
  /// The type of its numbers.
  [[nodiscard]] DType dtype() const { return dtype_; }
  /// The shape of `x`.
  [[nodiscard]] Shape shape(Value x) const { return builder_.type(x).shape; }

  /// An op that has no attributes.
  template <class... Operands>
  Value op(Op op, Operands... operands) {
    return builder_.apply(op, {operands...});
  }
  /// `value` in every element of `shape`.
  Value number(double value, const Shape& shape = {}) {
    return builder_.apply(make_full(Literal::from_double(value, dtype_), shape), {});
  }
  /// Infinity with the sign of `sign`, of rank 0.
  Value infinity(int sign = 1) { return number(sign * std::numeric_limits<double>::infinity()); }
  /// `value` as an i64 of rank 0.
  Value integer(const Size& value) {
    return builder_.apply({.op = Op::full, .dtype = i64, .sizes = {value}}, {});
  }
  /// 0, 1, 2, ... as i64.
  Value iota(const Size& extent) {
    return builder_.apply({.op = Op::iota, .dtype = i64, .sizes = {extent}}, {});
  }
  /// Where `x` is neither infinite nor NaN.
  Value is_finite(Value x) {
    const Value magnitude = op(Op::abs, x);
    return op(Op::less, magnitude, infinity());
  }
  /// `x` reduced over `axes`, which stay with length 1.
  Value reduce_keeping(Op reduction, Value x, const Axes& axes) {
    return builder_.unsqueeze(builder_.reduce(reduction, x, axes), axes);
  }

 private:
  Builder& builder_;
  DType dtype_;
};

}  // namespace weft::ir
