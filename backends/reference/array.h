#pragma once

#include <span>
#include <vector>

#include "ir/literal.h"
#include "jit/runtime/buffer.h"

namespace weft::reference {

/// The actual sizes of a tensor's axes.
using Extents = std::vector<std::int64_t>;

/// The values of `sizes`, which are all constants.
Extents extents_of(std::span<const ir::Size> sizes);
/// The number of elements in a tensor of `shape`.
std::int64_t element_count(std::span<const std::int64_t> shape);
/// The index of the element at `position` in row-major order.
Extents index_of(std::int64_t position, std::span<const std::int64_t> shape);

/// A strided view of host memory. Like a span, it is const when the view is, not when the elements are.
class Array {
 public:
  /// Holds nothing.
  Array() = default;
  /// A new, uninitialised array.
  Array(DType dtype, const Extents& shape);
  /// The dense, row-major array that `buffer` holds.
  Array(DType dtype, Extents shape, jit::Buffer buffer);

  [[nodiscard]] DType dtype() const { return dtype_; }                       ///< The element type.
  [[nodiscard]] const Extents& shape() const { return shape_; }              ///< The size of each axis.
  [[nodiscard]] std::int64_t size() const { return element_count(shape_); }  ///< The number of elements.
  [[nodiscard]] const jit::Buffer& buffer() const { return buffer_; }        ///< The memory it views.
  /// The bytes from one position along `axis` to the next.
  [[nodiscard]] std::int64_t stride(int axis) const { return strides_[axis]; }

  /// The view that is stretched to `shape` by NumPy's rules.
  [[nodiscard]] Array broadcast_to(const Extents& shape) const;
  /// The view whose axis `i` is this one's axis `order[i]`.
  [[nodiscard]] Array transpose(std::span<const std::int64_t> order) const;
  /// The view that has `axes`, which ascend, behind all the others.
  [[nodiscard]] Array move_last(std::span<const std::int64_t> axes) const;
  /// The view of `length` positions along `axis`, `step` apart. The step may be negative.
  [[nodiscard]] Array slice(int axis, std::int64_t start, std::int64_t length, std::int64_t step = 1) const;
  /// The view in which `axis` has become `count` windows, `stride` apart, of `length` elements each.
  [[nodiscard]] Array windows(int axis, std::int64_t count, std::int64_t stride, std::int64_t length,
                              std::int64_t dilation) const;
  /// The view of one position along axis 0, without that axis.
  [[nodiscard]] Array operator[](std::int64_t index) const;

  /// Whether it shows the very memory that `other` does, in the same way.
  [[nodiscard]] bool is(const Array& other) const {
    return buffer_.memory == other.buffer_.memory && offset_ == other.offset_ && strides_ == other.strides_;
  }

  /// The same elements, dense and row-major in new memory.
  [[nodiscard]] Array copy() const;
  /// Overwrites the elements with those of `source`, which has as many and the same dtype.
  void assign(const Array& source) const;
  /// Overwrites the elements with those of `parts`, end to end along `axis`.
  void assign_joined(const std::vector<Array>& parts, int axis) const;

 private:
  friend class Cursor;

  DType dtype_ = f32;
  Extents shape_;
  Extents strides_;          ///< In bytes.
  std::int64_t offset_ = 0;  ///< Of the first element, in bytes.
  jit::Buffer buffer_;
};
/// A list of arrays.
using Arrays = std::vector<Array>;

/// Such as "f32[3,4]".
std::string describe(const Array& array);
/// Such as "element [1,2] of f32[3,4]", for a `position` in row-major order; for a scalar, "the f32[]".
std::string describe_element(const Array& array, std::int64_t position);

/// Passes over the elements of an array in row-major order.
class Cursor {
 public:
  /// Starts at the first element.
  explicit Cursor(Array array);

  /// The address of the current element. Moves on to the next one.
  std::byte* next();
  /// Reads the current element and moves on.
  ir::Literal read() { return ir::Literal::load(next(), array_.dtype_); }
  /// Writes the current element, cast to the array's dtype, and moves on.
  void write(ir::Literal value) { value.cast(array_.dtype_).store(next()); }
  /// Reads the current element as an f64 and moves on.
  double read_real() { return read().to_double(); }
  /// Writes the current element, rounded to the array's dtype, and moves on.
  void write_real(double value) { ir::Literal::from_double(value, array_.dtype_).store(next()); }

 private:
  Array array_;
  Extents index_;
  std::int64_t offset_;
};

}  // namespace weft::reference
