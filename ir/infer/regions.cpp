// The type rules of the ops that have regions.
#include "ir/associative.h"
#include "ir/axes.h"
#include "ir/host_call.h"
#include "ir/infer/inference.h"
#include "ir/ports.h"

namespace weft::ir {

std::vector<Type> Inference::all_results() const {
  if (is_loop(operation_.op)) return loop();
  if (operation_.op == Op::associative_scan) return associative_scan();
  if (operation_.op == Op::cond) return cond();
  if (holds_rule(operation_.op)) return with_rule();
  if (operation_.op == Op::host_call) return host_call();
  if (operation_.op == Op::map) return map();
  if (operation_.op == Op::call) return call();
  if (has_several_results(operation_.op)) return several_results();
  return {single_result()};
}

std::vector<Type> Inference::loop() const {
  const LoopLayout layout = LoopLayout::of(operation_);
  if (operation_.op == Op::while_loop) expect_type(first(), {bool_});
  for (const Type* sequence : operands_.subspan(layout.carries, layout.sequences)) {
    if (sequence->rank() == 0 || !facts_.equal(sequence->shape.front(), operation_.steps())) {
      fail<ShapeError>("the sequence {} does not have {} steps", describe(*sequence),
                       describe(operation_.steps()));
    }
  }
  std::vector<Type> results = region_results(0);
  if (operation_.op == Op::while_loop || std::ssize(results) < layout.carries)
    expect_results(results, layout.carries, "a value for each carry");
  for (int i = 0; i < std::ssize(results); ++i) {
    if (i < layout.carries) {
      expect_type(results[i], *operands_[i]);
      results[i] = *operands_[i];
    } else {
      results[i].shape.insert(results[i].shape.begin() + layout.stacked_along(i), operation_.steps());
    }
  }
  return results;
}

std::vector<Type> Inference::associative_scan() const {
  const std::vector<int> axes = AssociativeLayout::of(operation_).axes;
  std::vector<Type> results = region_results(0);
  expect_results(results, axes.size(), "a value for each leaf");
  if (has_effect(operation_))
    fail<ValueError>("a combine runs in no fixed order, so it cannot print; use scan");
  const Size& steps = first().shape[axes.front()];
  for (std::size_t i = 0; i < results.size(); ++i) {
    expect_type(results[i], slice_type(*operands_[i], axes[i]));
    results[i].shape.insert(results[i].shape.begin() + axes[i], steps);
    expect_type(results[i], *operands_[i]);
  }
  return results;
}

std::vector<Type> Inference::cond() const {
  expect_type(first(), {bool_});
  std::vector<Type> yes = region_results(0);
  const std::vector<Type> no = region_results(1);
  expect_results(no, yes.size(), "as the first branch does");
  for (std::size_t i = 0; i < yes.size(); ++i) expect_type(no[i], yes[i]);
  return yes;
}

std::vector<Type> Inference::with_rule() const {
  const auto values = static_cast<std::size_t>(operation_.values());
  const std::vector<Type> given = region_results(0);
  OperandTypes like = operands_.first(values);
  if (operation_.op == Op::custom_gradient) {
    like = operands_.subspan(2 * values, operation_.arguments());
    expect_results(given, like.size(), "a cotangent for each argument");
  } else if (operation_.op == Op::custom_jvp) {
    expect_results(given, values, "a tangent for each value");
  } else {
    expect_results(given, 3 * values, "a residual and two solutions for each value");
    for (const Type* value : like) {
      if (!is_inexact(value->dtype)) fail<TypeError>("is not defined for {}", describe(*value));
    }
  }
  for (std::size_t i = 0; i < given.size(); ++i) expect_type(given[i], *like[i % like.size()]);
  std::vector<Type> results;
  for (const Type* value : operands_.first(values)) results.push_back(*value);
  return results;
}

// Whether each axis of items fits is for the run to find, since the length 1 of a shared one may be a symbol.
std::vector<Type> Inference::host_call() const {
  expect_type(first(), {u64});
  const Shape& items = operands_[1]->shape;
  expect_type(*operands_[1], {bool_, items});
  for (const Type* input : operands_.subspan(HostCallLayout::first_input)) {
    if (input->shape.size() < items.size()) fail<ShapeError>("{} lacks an axis of items", describe(*input));
  }
  std::vector<Type> results = HostCallLayout::of(operation_).outputs;
  for (Type& result : results) {
    result.shape = extents(result.shape);
    result.shape.insert(result.shape.begin(), items.begin(), items.end());
  }
  return results;
}

std::vector<Type> Inference::map() const {
  std::vector<Type> results = region_results(0);
  for (const MapLayout::Axis& axis : MapLayout::of(operation_).axes) {
    for (std::size_t i = 0; i < results.size(); ++i) results[i].shape[axis.in_results[i]] = axis.extent;
  }
  return results;
}

std::vector<Type> Inference::call() const {
  std::vector<Type> results(operation_.regions.front()->results.size());
  for (std::size_t i = 0; i < results.size(); ++i) results[i] = call_result(i);
  return results;
}

void Inference::expect_results(const std::vector<Type>& results, std::size_t count, std::string_view why) {
  if (results.size() != count)
    fail<ValueError>("expected to yield {}, {}, not {}", count, why, results.size());
}

Type Inference::call_result(std::size_t position) const {
  const Graph& function = *operation_.regions.front();
  ensure(operands_.size() == function.parameters.size() && operation_.sizes.size() == function.symbols.size(),
         "a call and its function differ in their operands");
  Type type = function.type(function.results[position]);
  for (Size& size : type.shape) {
    if (!size.is_constant()) size = substitute(size, bind_symbols(operation_));
  }
  return type;
}

std::vector<Type> Inference::region_results(int number) const {
  const Graph& region = *operation_.regions[number];
  const std::vector<Type> parameters = body_parameters(operation_, operands_);
  ensure(parameters.size() == region.parameters.size(), "an op and its region differ in their operands");
  for (std::size_t i = 0; i < parameters.size(); ++i)
    expect_type(parameters[i], region.type(region.parameters[i]));
  return region.types(region.results);
}

std::vector<Type> body_parameters(const Operation& operation, OperandTypes operands) {
  const LoopLayout layout = is_loop(operation.op) ? LoopLayout::of(operation) : LoopLayout();
  std::vector<Type> types;
  for (const Type* operand : operands) types.push_back(*operand);
  for (Type& sequence : std::span(types).subspan(layout.carries, layout.sequences))
    sequence.shape.erase(sequence.shape.begin());
  for (auto leaf = types.begin(); const std::int64_t axis : operation.leaf_axes()) {
    leaf->shape.erase(leaf->shape.begin() + axis);
    ++leaf;
  }
  return for_parameters(operation, std::move(types));
}

Substitution bind_symbols(const Operation& call) {
  return [&call](const Symbol& symbol) -> std::optional<Size> {
    const std::vector<Symbol>& symbols = call.regions.front()->symbols;
    const auto found = std::ranges::find(symbols, symbol);
    return found == symbols.end() ? std::nullopt : std::optional(call.sizes[found - symbols.begin()]);
  };
}

}  // namespace weft::ir
