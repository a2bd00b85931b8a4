#pragma once

#include <weft/weft.h>

#include "importer/call.h"

// What the rules of several families share.
namespace weft::importer {

/// Whether two sizes are equal for all values of their symbols. It records no guard.
bool always_equal(const Dim& a, const Dim& b);
/// The product of the sizes of `x` from axis `first` to before `last`.
Dim product_of_axes(const Tensor& x, int first, int last);
/// The vector `v` as a tensor of `rank` axes, along `axis`.
Tensor along_axis(const Tensor& v, int axis, int rank);
/// `x` lengthened with `value` at both ends of `axis`. A negative amount shortens it.
Tensor pad_or_crop(Tensor x, int axis, const Dim& before, const Dim& after, const Operand& value = 0);
/// `x` as f32, if it is f16 or bf16. A rule of several steps then rounds once, at the end.
Tensor widened(const Tensor& x);
/// A norm as the product of two factors, each of which is in range.
struct Norm {
  Tensor unit;    ///< 1, unless the powers of the elements could overflow or underflow.
  Tensor scaled;  ///< The norm of the elements over `unit`.

  /// The product.
  [[nodiscard]] Tensor value() const { return unit * scaled; }
};
/// The p-norm of the floats `x` over `axes`, which stay. It is widened(), and its derivative at 0 is 0.
Norm p_norm(const Tensor& x, int p, const Axes& axes);
/// Whether one of `axes` has no elements.
bool is_empty_along(const Tensor& x, const Axes& axes);
/// `index` as i64, with `extent` added where it is negative.
Tensor counted_from_front(const Tensor& index, const Dim& extent);
/// The least value of `dtype`, with rank 0: minus infinity for floats.
Tensor lowest_value(DType dtype);
/// The greatest, likewise.
Tensor highest_value(DType dtype);

}  // namespace weft::importer
