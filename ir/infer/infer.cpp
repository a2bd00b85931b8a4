#include "ir/infer.h"

#include <tuple>

#include "ir/axes.h"
#include "ir/external.h"
#include "ir/infer/inference.h"

namespace weft::ir {
namespace {

inline void resolve(Type& type, const Guards& guards) {
  for (Size& size : type.shape) {
    if (!size.is_constant()) size = guards.resolve(size);
  }
}

void check_conversion(const Operation& conversion, DType from, const auto& describe_operand) {
  const DType to = conversion.dtype;
  if (conversion.op == Op::cast && is_complex(from) && !is_complex(to) && to != bool_) {
    fail<TypeError>("{} is complex, and {} would lose its imaginary part; take real() or abs() first",
                    describe_operand(), name(to));
  }
  if (conversion.op == Op::bitcast &&
      (byte_width(from) != byte_width(to) || !contains(Domain::real, from) || !contains(Domain::real, to)))
    fail<TypeError>("cannot read the bits of {} as {}", describe_operand(), name(to));
}

}  // namespace

Type Inference::single_result() const {
  const OpInfo& row = info(operation_.op);
  if (operation_.op == Op::call) return call_result(0);
  if (operation_.op == Op::journal) return first();
  if (operation_.op == Op::cast || operation_.op == Op::bitcast) {
    check_conversion(operation_, first().dtype, [&] { return describe(first()); });
    return {operation_.dtype, first().shape};
  }
  if (operation_.op == Op::abs || row.domain == Domain::complex) {
    const Type type = elementwise();
    return {operation_.op == Op::conj ? type.dtype : real_type(type.dtype), type.shape};
  }
  if (operation_.op == Op::make_complex) {
    const Type type = elementwise();
    if (is_half(type.dtype)) fail<TypeError>("is not defined for {}", describe(first()));
    return {complex_type(type.dtype), type.shape};
  }
  if (operation_.op == Op::where) {
    if (first().dtype != bool_) fail<TypeError>("the condition must be bool, not {}", describe(first()));
    return {common_dtype(operands_.subspan(1)), facts_.broadcast_all(operands_)};
  }
  if (row.kind == OpKind::source) return {operation_.dtype, extents(operation_.shape())};
  if (row.kind == OpKind::view) return view();
  const bool moves =
      row.kind == OpKind::move || row.kind == OpKind::ordering || row.trait == Trait::writes_at;
  return moves || operation_.op == Op::assemble ? move() : arithmetic();
}

int Inference::checked_axis(std::int64_t axis) const {
  if (axis < 0 || axis >= first().rank()) fail<ShapeError>("{} has no axis {}", describe(first()), axis);
  return static_cast<int>(axis);
}

int Inference::axis() const { return checked_axis(operation_.axis()); }

Type Inference::along_axis(const Size& extent) const {
  Type type{common_dtype(operands_.first(1)), first().shape};
  type.shape[axis()] = extent;
  return type;
}

Size Inference::extent(const Size& size) const {
  if (!facts_.at_most(0, size)) fail<ShapeError>("a size cannot be negative, as {} is", describe(size));
  return size;
}

Shape Inference::extents(std::span<const Size> sizes) const {
  for (const Size& size : sizes) std::ignore = extent(size);
  return {sizes.begin(), sizes.end()};
}

Size Inference::window_count(int along, const Size& window, const Slide& slide) const {
  const Size& extent = first().shape[along];
  if (!facts_.at_most(1, window) || !facts_.at_most(slide.span(window), extent + 2 * slide.padding)) {
    fail<ShapeError>("no window of {} fits axis {} of {}", describe(window), along, describe(first()));
  }
  return slide.count(extent, window);
}

void Inference::expect_type(const Type& actual, const Type& expected) const {
  if (actual.dtype != expected.dtype)
    fail<TypeError>("expected {}, not {}", describe(expected), describe(actual));
  if (!facts_.equal_shapes(actual.shape, expected.shape)) {
    fail<ShapeError>("expected {}, not {}", describe(expected), describe(actual));
  }
}

Type infer_single(const Operation& operation, OperandTypes operands, Guards& guards) {
  const int expected = info(operation.op).operands;
  ensure(expected < 0 || expected == std::ssize(operands), "an op has the wrong number of operands");
  Facts facts(guards);
  const Inference rules(operation, operands, facts);
  // Most of what is recorded is arithmetic, which skips the long choice of a rule.
  const bool is_arithmetic =
      info(operation.op).kind == OpKind::elementwise && expected == 2 && operation.op != Op::make_complex;
  Type result = is_arithmetic ? rules.elementwise() : rules.single_result();
  resolve(result, guards);
  return result;
}

std::vector<Type> infer(const Operation& operation, OperandTypes operands, Guards& guards) {
  if (operation.external) {
    const Graph definition = definition_of(operation, operands, guards);
    return definition.types(definition.results);
  }
  std::vector<Type> results;
  if (operation.regions.empty() && operation.op != Op::host_call && !has_several_results(operation.op)) {
    results.push_back(infer_single(operation, operands, guards));
    return results;
  }
  Facts facts(guards);
  results = Inference(operation, operands, facts).all_results();
  for (Type& type : results) resolve(type, guards);
  return results;
}

std::vector<Type> infer(const Operation& operation, OperandTypes operands, Assumptions& assumptions) {
  Facts facts(assumptions);
  return Inference(operation, operands, facts).all_results();
}

Shape broadcast_shapes(OperandTypes operands, Guards& guards) {
  return Facts(guards).broadcast_all(operands);
}

bool same_shape(std::span<const Size> a, std::span<const Size> b, Guards& guards) {
  return Facts(guards).equal_shapes(a, b);
}

}  // namespace weft::ir
