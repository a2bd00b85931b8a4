#include "backends/reference/array.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cstring>
#include <functional>
#include <numeric>
#include <utility>

#include "ir/diagnostics.h"

namespace weft::reference {

Extents extents_of(std::span<const ir::Size> sizes) {
  Extents extents;
  for (const ir::Size& size : sizes) {
    ir::ensure(size.is_constant(), "the interpreter is given constant sizes");
    extents.push_back(size.value());
  }
  return extents;
}

std::int64_t element_count(std::span<const std::int64_t> shape) {
  // The other extents of an empty tensor may be too large to multiply.
  if (std::ranges::count(shape, 0) > 0) return 0;
  return std::accumulate(shape.begin(), shape.end(), std::int64_t{1}, std::multiplies{});
}

Extents index_of(std::int64_t position, std::span<const std::int64_t> shape) {
  Extents index(shape.size());
  for (std::size_t axis = shape.size(); axis-- > 0; position /= shape[axis])
    index[axis] = position % shape[axis];
  return index;
}

Array::Array(DType dtype, const Extents& shape)
    : Array(dtype, shape, jit::allocate_host(element_count(shape) * ir::byte_width(dtype))) {}

Array::Array(DType dtype, Extents shape, jit::Buffer buffer)
    : dtype_(dtype), shape_(std::move(shape)), strides_(shape_.size()), buffer_(std::move(buffer)) {
  std::int64_t stride = size() == 0 ? 0 : ir::byte_width(dtype);
  for (std::size_t axis = shape_.size(); axis-- > 0;) {
    strides_[axis] = stride;
    stride *= shape_[axis];
  }
}

Array Array::broadcast_to(const Extents& shape) const {
  Array view = *this;
  view.shape_ = shape;
  view.strides_.assign(shape.size(), 0);
  const std::size_t added = shape.size() - shape_.size();
  for (std::size_t axis = 0; axis < shape_.size(); ++axis) {
    if (shape_[axis] != 1) view.strides_[added + axis] = strides_[axis];
  }
  return view;
}

Array Array::transpose(std::span<const std::int64_t> order) const {
  Array view = *this;
  for (std::size_t axis = 0; axis < order.size(); ++axis) {
    view.shape_[axis] = shape_[order[axis]];
    view.strides_[axis] = strides_[order[axis]];
  }
  return view;
}

Array Array::move_last(std::span<const std::int64_t> axes) const {
  std::vector<std::int64_t> order;
  for (std::int64_t axis = 0; axis < std::ssize(shape_); ++axis) {
    if (std::ranges::count(axes, axis) == 0) order.push_back(axis);
  }
  order.insert(order.end(), axes.begin(), axes.end());
  return transpose(order);
}

Array Array::slice(int axis, std::int64_t start, std::int64_t length, std::int64_t step) const {
  Array view = *this;
  view.shape_[axis] = length;
  if (length > 0) view.offset_ += start * strides_[axis];
  if (length > 1) view.strides_[axis] *= step;
  return view;
}

Array Array::windows(int axis, std::int64_t count, std::int64_t stride, std::int64_t length,
                     std::int64_t dilation) const {
  Array view = slice(axis, 0, count, stride);
  view.shape_.insert(view.shape_.begin() + axis + 1, length);
  view.strides_.insert(view.strides_.begin() + axis + 1, length > 1 ? strides_[axis] * dilation : 0);
  return view;
}

Array Array::operator[](std::int64_t index) const {
  Array view = slice(0, index, 1);
  view.shape_.erase(view.shape_.begin());
  view.strides_.erase(view.strides_.begin());
  return view;
}

Array Array::copy() const {
  Array result(dtype_, shape_);
  result.assign(*this);
  return result;
}

void Array::assign(const Array& source) const {
  ir::ensure(source.dtype_ == dtype_ && source.size() == size(), "an assignment's two sides match");
  Cursor from(source);
  Cursor to(*this);
  for (std::int64_t left = size(); left > 0; --left) {
    std::memcpy(to.next(), from.next(), ir::byte_width(dtype_));
  }
}

void Array::assign_joined(const Arrays& parts, int axis) const {
  std::int64_t start = 0;
  for (const Array& part : parts) {
    slice(axis, start, part.shape()[axis]).assign(part);
    start += part.shape()[axis];
  }
}

std::string describe(const Array& array) {
  return fmt::format("{}[{}]", ir::name(array.dtype()), fmt::join(array.shape(), ","));
}

std::string describe_element(const Array& array, std::int64_t position) {
  if (array.shape().empty()) return "the " + describe(array);
  return fmt::format("element [{}] of {}", fmt::join(index_of(position, array.shape()), ","),
                     describe(array));
}

Cursor::Cursor(Array array)
    : array_(std::move(array)), index_(array_.shape_.size()), offset_(array_.offset_) {}

std::byte* Cursor::next() {
  std::byte* const current = array_.buffer_.memory.get() + offset_;
  // An odometer: an axis that reaches its end starts again, and carries into the one before it.
  for (std::size_t axis = index_.size(); axis-- > 0;) {
    offset_ += array_.strides_[axis];
    if (++index_[axis] < array_.shape_[axis]) break;
    offset_ -= array_.strides_[axis] * index_[axis];
    index_[axis] = 0;
  }
  return current;
}

}  // namespace weft::reference
