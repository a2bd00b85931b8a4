#include <weft/from_host.h>

#include <algorithm>
#include <cstring>
#include <numeric>
#include <ranges>

#include "lazy/convert.h"
#include "lazy/pending/node.h"
#include "lazy/record.h"

namespace weft::detail {
namespace {

using lazy::record;

ir::Type checked_type(DType dtype, const Shape& shape) {
  ir::Type type{dtype, lazy::to_ir(shape)};
  for (const ir::Size& size : type.shape) {
    if (!lazy::guards().at_most(0, size)) ir::fail<ShapeError>("{} has a negative size", ir::describe(type));
  }
  return type;
}

// The user's memory, with what keeps it alive.
struct Borrowed {
  const std::byte* first;
  std::shared_ptr<const void> owner;

  // The dense `type` that starts `offset` elements from the first.
  [[nodiscard]] Tensor dense(ir::Type type, std::int64_t offset = 0) const {
    // A Buffer is written only by whoever allocated it, so the const is lost in name alone.
    auto* start =
        const_cast<std::byte*>(first) + offset * ir::byte_width(type.dtype);  // NOLINT(*-const-cast)
    const jit::Buffer buffer{{owner, start}, type.bytes().value(), jit::Buffer::Owner::user};
    return lazy::from_host(buffer, std::move(type));
  }
};

// One axis of strided memory.
struct Stride {
  std::int64_t extent;
  std::int64_t step;

  // Whether going along it reaches other memory.
  [[nodiscard]] bool moves() const { return extent > 1 && step != 0; }
  [[nodiscard]] ir::Size distance() const { return step < 0 ? -ir::Size(step) : ir::Size(step); }
};

bool is_dense(std::span<const Stride> axes) {
  std::int64_t expected = 1;
  for (const Stride& axis : axes | std::views::reverse) {
    if (axis.extent > 1 && axis.step != expected) return false;
    expected *= axis.extent;
  }
  return true;
}

Tensor gather(const Borrowed& memory, const ir::Type& type, std::span<const Stride> axes) {
  const std::int64_t width = ir::byte_width(type.dtype);
  const jit::Buffer buffer = jit::allocate_host(type.bytes().value());
  for (std::int64_t i = 0; i < buffer.bytes / width; ++i) {
    std::int64_t rest = i;
    std::int64_t offset = 0;
    for (const Stride& axis : axes | std::views::reverse) {
      offset += rest % axis.extent * axis.step;
      rest /= axis.extent;
    }
    std::memcpy(buffer.memory.get() + i * width, memory.first + offset * width, width);
  }
  return lazy::from_host(buffer, type);
}

// Cuts the last axis of `x` into `count` rows that start `distance` apart and hold `width` elements.
Tensor cut_rows(Tensor x, std::int64_t count, const ir::Size& distance, const ir::Size& width) {
  ir::Type type = lazy::type_of(x);
  const std::int64_t last = type.rank() - 1;
  if (distance != width) {  // The gap after the last row is not the user's memory, so zeros stand in for it.
    type.shape.back() = distance - width;
    const Tensor gap = record(ir::make_full(ir::Literal::from_int(0, type.dtype), type.shape));
    x = record({.op = ir::Op::concatenate, .ints = {last}}, {x, gap});
  }
  type.shape.back() = count;
  type.shape.push_back(distance);
  x = record({.op = ir::Op::reshape, .sizes = type.shape}, {x});
  return record({.op = ir::Op::slice, .ints = {last + 1, 1}, .sizes = {0, width}}, {x});
}

// Views of the flat memory, if each axis steps over all that the finer ones cover; otherwise a copy.
Tensor borrow_strided(const Borrowed& memory, const ir::Type& type, std::span<const Stride> axes) {
  std::vector<std::int64_t> coarse_to_fine(axes.size());
  std::iota(coarse_to_fine.begin(), coarse_to_fine.end(), 0);
  std::ranges::sort(coarse_to_fine, std::greater(),
                    [&](std::int64_t i) { return axes[i].distance().constant(); });

  std::vector<ir::Size> covered(axes.size() + 1, 1);  // The elements that the axes from each one on span.
  ir::Size lowest = 0;
  bool nested = true;
  for (std::size_t i = axes.size(); i-- > 0;) {
    const Stride& axis = axes[coarse_to_fine[i]];
    nested = nested && (!axis.moves() || axis.distance().constant() >= covered[i + 1].constant());
    covered[i] = covered[i + 1] + axis.distance() * (axis.extent - 1);
    if (axis.step < 0) lowest = lowest - axis.distance() * (axis.extent - 1);
  }
  if (!nested) {
    Tensor copy = gather(memory, type, axes);
    lazy::Access::node(copy)->from_borrowed = true;
    return copy;
  }

  Tensor x = memory.dense({type.dtype, {covered.front()}}, lowest.constant());
  ir::Shape sorted_shape;
  std::vector<std::int64_t> order(axes.size());
  for (std::int64_t i = 0; i < std::ssize(axes); ++i) {
    const Stride& axis = axes[coarse_to_fine[i]];
    if (axis.moves()) x = cut_rows(x, axis.extent, axis.distance(), covered[i + 1]);
    sorted_shape.emplace_back(axis.moves() ? axis.extent : 1);
    order[coarse_to_fine[i]] = i;
  }
  x = record({.op = ir::Op::reshape, .sizes = sorted_shape}, {x});
  x = record({.op = ir::Op::transpose, .ints = order}, {x});
  for (std::int64_t i = 0; i < std::ssize(axes); ++i) {
    if (axes[i].step < 0) x = record({.op = ir::Op::flip, .ints = {i}}, {x});
  }
  return record({.op = ir::Op::broadcast_to, .sizes = type.shape}, {x});
}

}  // namespace

Tensor copy_from(const void* elements, std::size_t count, DType dtype, const Shape* shape, As as) {
  const ir::CallSite site("tensor", as.line);
  ir::Type type = checked_type(as.dtype.value_or(dtype), shape != nullptr ? *shape : Shape{count});
  if (!lazy::guards().equal(type.elements(), saturate(count))) {
    ir::fail<ShapeError>("{} takes {} values, not {}", ir::describe(type), type.elements().value(), count);
  }
  const jit::Buffer buffer = jit::allocate_host(type.bytes().value());
  lazy::convert(elements, dtype, buffer.memory.get(), type.dtype, count);
  return lazy::from_host(buffer, std::move(type));
}

Tensor borrow_from(const void* elements, DType dtype, const Shape& shape,
                   const std::vector<std::int64_t>* strides, std::shared_ptr<const void> owner,
                   SourceLine line) {
  const ir::CallSite site("borrow", line);
  const ir::Type type = checked_type(dtype, shape);
  if (strides != nullptr && strides->size() != shape.size()) {
    ir::fail<ShapeError>("{} takes {} strides, not {}", ir::describe(type), shape.size(), strides->size());
  }
  if (type.bytes().value() == 0) return lazy::from_host(jit::allocate_host(0), type);
  if (elements == nullptr) ir::fail<ValueError>("the pointer to {} is null", ir::describe(type));

  const Borrowed memory{static_cast<const std::byte*>(elements), std::move(owner)};
  if (strides == nullptr) return memory.dense(type);
  std::vector<Stride> axes(shape.size());
  for (int i = 0; i < type.rank(); ++i) axes[i] = {lazy::guards().pin(type.shape[i]), (*strides)[i]};
  return is_dense(axes) ? memory.dense(type) : borrow_strided(memory, type, axes);
}

Tensor from_scalar(const Scalar& value, As as) {
  const ir::CallSite site("tensor", as.line);
  return lazy::materialize(value, as.dtype.value_or(value.dtype()));
}

void ragged(std::size_t first, std::size_t other, SourceLine line) {
  const ir::CallSite site("tensor", line);
  ir::fail<ShapeError>("the nested lists differ in length: {} and {}", first, other);
}

}  // namespace weft::detail
