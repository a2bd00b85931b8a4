#include "lazy/borrowed.h"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "ir/views.h"
#include "lazy/record.h"
#include "lazy/tracing/trace.h"

namespace weft::lazy {
namespace {

// One axis of strided memory.
struct Stride {
  std::int64_t extent;
  std::int64_t step;

  // Whether going along it reaches other memory.
  [[nodiscard]] bool moves() const { return extent > 1 && step != 0; }
  [[nodiscard]] ir::Size distance() const { return step < 0 ? -ir::Size(step) : ir::Size(step); }
};

// Where the elements of a loan lie.
struct Layout {
  Layout(const Loan& loan, const ir::Type& type) {
    ir::Size elements = 1;
    for (int i = type.rank(); i-- > 0;) {
      const Stride& axis = *axes.insert(axes.begin(), {type.shape[i].value(), loan.strides[i]});
      is_dense = is_dense && (axis.extent == 1 || axis.step == elements);
      elements = elements * axis.extent;
      const ir::Size reach = axis.distance() * (axis.extent - 1);
      span = span + reach;
      if (axis.step < 0) lowest = lowest - reach;
    }
    is_dense = is_dense || elements == 0;
    has_gaps = span.constant() > elements.constant();
  }

  std::vector<Stride> axes;
  ir::Size lowest = 0;  // The offset of the element with the least address.
  ir::Size span = 1;    // From there to the one with the greatest.
  bool is_dense = true;
  bool has_gaps = false;
};

// The loan of all the memory that `layout` spans, as a vector.
std::shared_ptr<const Loan> flat_loan(const Loan& loan, const Layout& layout, DType dtype) {
  const std::byte* start = loan.first + layout.lowest.constant() * ir::byte_width(dtype);
  return std::make_shared<const Loan>(Loan{start, {1}, loan.owner, loan.backend});
}

jit::Buffer users_buffer(const Loan& dense, const ir::Type& type) {
  // A Buffer is written only by whoever allocated it, so the const is lost in name alone.
  auto* start = const_cast<std::byte*>(dense.first);  // NOLINT(*-const-cast)
  return {{dense.owner, start}, type.bytes().value(), jit::Buffer::Owner::user};
}

// Cuts the last axis of `x` into `count` rows that start `distance` apart and hold `width` elements.
Tensor cut_rows(Tensor x, std::int64_t count, const ir::Size& distance, const ir::Size& width) {
  ir::Type type = type_of(x);
  const std::int64_t last = type.rank() - 1;
  if (distance != width) {  // The gap after the last row is not the user's memory, so zeros stand in for it.
    type.shape.back() = distance - width;
    const Tensor gap = record(ir::make_full(ir::Literal::from_int(0, type.dtype), type.shape));
    x = record({.op = ir::Op::concatenate, .ints = {last}}, {x, gap});
  }
  type.shape.back() = count;
  type.shape.push_back(distance);
  x = record({.op = ir::Op::reshape, .sizes = type.shape}, {x});
  return record(ir::make_slice(static_cast<int>(last) + 1, 0, width), {x});
}

// For axes that interleave or overlap, as sliding windows do, which no view describes.
Tensor look_up(const Tensor& flat, const Layout& layout, const ir::Shape& shape) {
  const auto number = [](std::int64_t value) { return record(ir::Literal::from_int(value)); };
  Tensor offsets = number(-layout.lowest.constant());
  for (const Stride& axis : layout.axes) {
    const Tensor steps = record({.op = ir::Op::iota, .dtype = i64, .sizes = {axis.extent}});
    offsets = record({.op = ir::Op::reshape, .sizes = {type_of(offsets).elements(), 1}}, {offsets});
    offsets = record(ir::Op::add, offsets, record(ir::Op::mul, steps, number(axis.step)));
  }
  offsets = record({.op = ir::Op::reshape, .sizes = {ir::product(shape)}}, {offsets});
  return record({.op = ir::Op::reshape, .sizes = shape},
                {record({.op = ir::Op::gather, .ints = {0, 0}}, {flat, offsets})});
}

// The elements that `layout` picks from the memory that it spans.
Tensor arrange(Tensor x, const Layout& layout) {
  const std::vector<Stride>& axes = layout.axes;
  ir::Shape shape;
  for (const Stride& axis : axes) shape.emplace_back(axis.extent);
  std::vector<std::int64_t> coarse_to_fine(axes.size());
  std::iota(coarse_to_fine.begin(), coarse_to_fine.end(), 0);
  std::ranges::sort(coarse_to_fine, std::greater(),
                    [&](std::int64_t i) { return axes[i].distance().constant(); });

  std::vector<ir::Size> covered(axes.size() + 1, 1);  // The elements that the axes from each one on span.
  for (std::size_t i = axes.size(); i-- > 0;) {
    const Stride& axis = axes[coarse_to_fine[i]];
    if (axis.moves() && axis.distance().constant() < covered[i + 1].constant())
      return look_up(x, layout, shape);
    covered[i] = covered[i + 1] + axis.distance() * (axis.extent - 1);
  }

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
    if (axes[i].step < 0) x = record(ir::make_reversal(static_cast<int>(i)), {x});
  }
  return record({.op = ir::Op::broadcast_to, .sizes = shape}, {x});
}

bool has_symbols(const ir::Type& type) { return !std::ranges::all_of(type.shape, &ir::Size::is_constant); }

Tensor show(const Loan& loan, const ir::Type& type) {
  const Trace::Pause in_no_body;
  const Layout layout(loan, type);
  if (!layout.is_dense) {
    const Tensor views =
        arrange(show(*flat_loan(loan, layout, type.dtype), {type.dtype, {layout.span}}), layout);
    return has_symbols(type) ? record_boundary(views, type, loan.backend) : views;
  }
  jit::Backend& host = loan.backend->works_in_host_memory() ? *loan.backend : jit::find_backend("reference");
  const Tensor memory = Access::tensor(make_data(type, {&host, users_buffer(loan, type)}));
  return &host == loan.backend ? memory : record_boundary(memory, type, loan.backend);
}

template <std::size_t Width>
void gather(const std::byte* source, std::span<const Stride> axes, std::byte*& target) {
  const auto [extent, step] = axes.front();
  constexpr auto width = static_cast<std::int64_t>(Width);
  if (axes.size() > 1) {
    for (std::int64_t i = 0; i < extent; ++i)
      gather<Width>(source + i * step * width, axes.subspan(1), target);
    return;
  }
  std::byte* const row = std::exchange(target, target + extent * width);
  if (step == 1) {
    std::copy_n(source, extent * width, row);
    return;
  }
  for (std::int64_t i = 0; i < extent; ++i) std::memcpy(row + i * width, source + i * step * width, Width);
}

jit::Buffer read(const Loan& loan, const ir::Type& type, const Layout& layout) {
  if (layout.is_dense) return users_buffer(loan, type);
  jit::Buffer dense = jit::allocate_host(type.bytes().value());
  std::byte* target = dense.memory.get();
  constexpr std::array by_width{gather<1>, gather<2>, gather<4>, gather<8>, gather<16>};
  const auto width = static_cast<std::uint64_t>(ir::byte_width(type.dtype));
  by_width[std::countr_zero(width)](loan.first, layout.axes, target);
  return dense;
}

// A node of `type` with the current elements of `source`, which it remembers.
NodePtr copy(const std::shared_ptr<const Loan>& source, const ir::Type& type, NodePtr latest) {
  jit::Buffer elements = read(*source, type, Layout(*source, type));
  const std::byte* const first = elements.memory.get();
  if (latest && latest->type == type && std::memcmp(first, latest->host_copy.get(), elements.bytes) == 0)
    return latest;
  if (elements.is_borrowed()) {
    elements = jit::allocate_host(elements.bytes);
    std::copy_n(first, elements.bytes, elements.memory.get());
  }
  NodePtr node = make_data(type, {source->backend, source->backend->upload(elements)});
  node->host_copy = elements.memory;
  node->from_borrowed = true;
  node->loan = source;
  return node;
}

// Memory without gaps is copied as it lies, so that a transpose or a broadcast stays a view.
Tensor copy_now(const std::shared_ptr<const Loan>& loan, const ir::Type& type) {
  const Layout layout(*loan, type);
  const bool as_it_lies = !layout.is_dense && !layout.has_gaps && !has_symbols(type);
  NodePtr latest;
  {
    const std::lock_guard lock(graph_mutex);
    latest = loan->latest_copy.lock();
  }
  const NodePtr node = as_it_lies
                           ? copy(flat_loan(*loan, layout, type.dtype), {type.dtype, {layout.span}}, latest)
                           : copy(loan, type, latest);
  {
    const std::lock_guard lock(graph_mutex);
    loan->latest_copy = node;
  }
  const Trace::Pause in_no_body;
  return as_it_lies ? arrange(Access::tensor(node), layout) : Access::tensor(node);
}

}  // namespace

std::vector<std::int64_t> dense_strides(const ir::Type& type) {
  std::vector<std::int64_t> strides(type.shape.size());
  ir::Size stride = 1;
  for (int axis = type.rank(); axis-- > 0;) {
    strides[axis] = stride.constant();
    stride = stride * type.shape[axis].value();
  }
  return strides;
}

Tensor make_live(std::shared_ptr<const Loan> loan, const ir::Type& type) {
  Tensor live = show(*loan, type);
  Node& node = *Access::node(live);
  node.loan = std::move(loan);
  node.is_live = true;
  return live;
}

Tensor read_late(const NodePtr& node) { return show(*node->loan, node->type); }

Tensor as_it_is_now(const Tensor& tensor) {
  const Node& node = *Access::node(tensor);
  return node.is_live ? copy_now(node.loan, node.type) : tensor;
}

Tensor copy_slice(const Node& node, const ir::Operation& slice, const ir::Type& type) {
  Loan part{node.loan->first, node.loan->strides, node.loan->owner, node.loan->backend};
  std::int64_t& stride = part.strides[slice.axis()];
  const std::int64_t length = slice.length().value();
  if (length > 0) part.first += slice.start().value() * stride * ir::byte_width(type.dtype);
  if (length > 1) stride *= slice.step();
  return copy_now(std::make_shared<const Loan>(std::move(part)), type);
}

Tensor unchanged(const Tensor& tensor) {
  const Node& node = *usable_node(tensor);
  const Storage* storage = node.storage();
  const bool is_lent = node.loan || (storage != nullptr && storage->buffer.is_borrowed());
  return is_lent ? record({.op = ir::Op::copy}, {tensor}) : tensor;
}

jit::Buffer read_loan(const Node& node) { return read(*node.loan, node.type, Layout(*node.loan, node.type)); }

}  // namespace weft::lazy
