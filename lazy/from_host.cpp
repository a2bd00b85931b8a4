#include <weft/from_host.h>

#include <algorithm>

#include "lazy/borrowed.h"
#include "lazy/convert.h"
#include "lazy/pending/node.h"
#include "lazy/record.h"
#include "lazy/tracing/trace.h"

namespace weft::detail {
namespace {

ir::Type checked_type(DType dtype, const Shape& shape) {
  ir::Type type{dtype, lazy::to_ir(shape)};
  for (const ir::Size& size : type.shape) {
    if (!lazy::guards().at_most(0, size)) ir::fail<ShapeError>("{} has a negative size", ir::describe(type));
  }
  return type;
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

Tensor copy_mixed(const std::vector<Mixed>& elements, const Shape& shape, As as) {
  if (std::ranges::any_of(elements, [](const Mixed& element) { return element.imaginary.has_value(); })) {
    std::vector<double> parts;
    for (const Mixed& element : elements)
      parts.insert(parts.end(), {static_cast<double>(element.value), element.imaginary.value_or(0)});
    return copy_from(parts.data(), elements.size(), c128, &shape, as);
  }
  std::vector<long double> values(elements.size());
  std::ranges::transform(elements, values.begin(), &Mixed::value);
  const auto all_in = [&](long double least, long double end) {
    return as.dtype && ir::is_integer(*as.dtype) &&
           std::ranges::all_of(values, [&](long double value) { return value >= least && value < end; });
  };
  if (all_in(-0x1p63L, 0x1p63L)) return copy_container<std::int64_t>(values, &shape, as);
  if (all_in(0, 0x1p64L)) return copy_container<std::uint64_t>(values, &shape, as);
  return copy_container<double>(values, &shape, as);
}

Tensor borrow_from(const void* elements, DType dtype, const Shape& shape,
                   const std::vector<std::int64_t>* strides, std::shared_ptr<const void> owner,
                   SourceLine line) {
  const ir::CallSite site("borrow", line);
  ir::Type type = checked_type(dtype, shape);
  if (strides != nullptr && strides->size() != shape.size()) {
    ir::fail<ShapeError>("{} takes {} strides, not {}", ir::describe(type), shape.size(), strides->size());
  }
  if (type.bytes().value() == 0) return lazy::from_host(jit::allocate_host(0), type);
  if (elements == nullptr) ir::fail<ValueError>("the pointer to {} is null", ir::describe(type));

  lazy::check_rank(type);
  for (ir::Size& size : type.shape) {
    if (strides != nullptr || lazy::varies(size)) size = lazy::guards().pin(size);
  }
  lazy::Loan loan{static_cast<const std::byte*>(elements),
                  strides != nullptr ? *strides : lazy::dense_strides(type), std::move(owner),
                  &lazy::default_backend()};
  return lazy::make_live(std::make_shared<const lazy::Loan>(std::move(loan)), type);
}

Tensor from_scalar(const Scalar& value, As as) {
  const ir::CallSite site("tensor", as.line);
  const DType dtype = as.dtype.value_or(value.dtype());
  if (const auto number = lazy::literal_of(value);
      number && ir::is_float(number->dtype) && ir::is_integer(dtype)) {
    const double real = number->to_double();
    std::int64_t unused = 0;
    lazy::convert(&real, f64, &unused, dtype, 1);  // Refuses what does not fit.
  }
  return lazy::convert_operand(value, dtype, false);
}

void ragged(std::size_t first, std::size_t other, SourceLine line) {
  const ir::CallSite site("tensor", line);
  ir::fail<ShapeError>("the nested lists differ in length: {} and {}", first, other);
}

}  // namespace weft::detail

weft::Tensor weft::unchanging(TensorRef x) {
  const ir::CallSite site("unchanging", x.line);
  const lazy::NodePtr& node = lazy::usable_node(x);
  return node->is_live ? lazy::read_late(node) : x.tensor;
}
