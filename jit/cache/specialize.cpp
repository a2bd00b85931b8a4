#include "jit/cache/specialize.h"

#include <fmt/core.h>

#include "ir/passes/passes.h"
#include "ir/verify.h"

namespace weft::jit {
namespace {

// A function that was traced for any size is compiled for any size, so its arguments count as marked.
void mark_arguments(const ir::Graph& graph, const ir::Node& call, std::span<const std::size_t> first_slot,
                    std::vector<Slot>& slots) {
  const ir::Graph& function = *call.operation.regions.front();
  for (std::size_t i = 0; i < call.operands.size(); ++i) {
    if (graph.producer(call.operands[i]) != nullptr) continue;
    const ir::Shape& shape = function.type(function.parameters[i]).shape;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      if (!shape[axis].is_constant()) slots[first_slot[call.operands[i].id] + axis].marked = true;
    }
  }
}

Slot slot_of(const ir::Operation& operation, std::size_t index) {
  const bool is_call = operation.op == ir::Op::call;
  const bool is_number = is_call ? !operation.regions.front()->symbols[index]->nonnegative
                                 : operation.op == ir::Op::full && index == 0;
  return {operation.sizes[index], is_number ? Slot::Role::number : Slot::Role::attribute, is_call,
          is_number && !is_call ? operation.dtype : i64};
}

}  // namespace

std::vector<Slot> slots_of(const ir::Graph& recorded) {
  std::vector<Slot> slots;
  std::vector<std::size_t> first_slot(recorded.definitions.size());
  for (const ir::Value parameter : recorded.parameters) {
    first_slot[parameter.id] = slots.size();
    for (const ir::Size& size : recorded.type(parameter).shape) slots.push_back({size, Slot::Role::extent});
  }
  for (const ir::Node& node : recorded.nodes) {
    if (node.op() == ir::Op::call) mark_arguments(recorded, node, first_slot, slots);
  }
  ir::for_each_operation(recorded, [&](const ir::Operation& operation) {
    for (std::size_t i = 0; i < operation.sizes.size(); ++i) slots.push_back(slot_of(operation, i));
  });
  return slots;
}

std::string name_slot(const ir::Graph& recorded, int slot) {
  for (const ir::Value parameter : recorded.parameters) {
    const ir::Type& type = recorded.type(parameter);
    if (slot < type.rank()) return fmt::format("axis {} of the input {}", slot, to_string(type));
    slot -= type.rank();
  }
  std::string name;
  ir::for_each_operation(recorded, [&](const ir::Operation& operation) {
    if (slot >= 0 && slot < std::ssize(operation.sizes)) {
      const bool is_number = slot_of(operation, slot).role == Slot::Role::number;
      name = fmt::format("a {} in {}", is_number ? "number" : "size", to_string(operation.origin));
    }
    slot -= static_cast<int>(operation.sizes.size());
  });
  return name;
}

Computation specialize(const ir::Graph& recorded, std::span<const ir::Size> sizes) {
  auto next = sizes.begin();
  ir::Graph graph = recorded;
  for (const ir::Value parameter : graph.parameters) {
    for (ir::Size& size : graph.definitions[parameter.id].type.shape) size = *next++;
  }
  int position = 0;
  graph = ir::change_operations(std::move(graph), [&](ir::Operation& operation) {
    operation.origin.position = position++;
    for (ir::Size& size : operation.sizes) size = *next++;
  });

  Computation computation{.graph = {}, .slot_count = static_cast<int>(sizes.size())};
  computation.graph = ir::inline_calls(graph, computation.guards);
  ir::verify(computation.graph);
  return computation;
}

Computation with_constant_sizes(const ir::Graph& recorded) {
  std::vector<ir::Size> constants;
  for (const Slot& slot : slots_of(recorded)) constants.emplace_back(slot.size.value());
  Computation computation = specialize(recorded, constants);
  // The outputs of a call or a loop that nobody asked for must not fail those that somebody did.
  computation.graph = ir::remove_dead_code(computation.graph);
  return computation;
}

CurrentOrigins::CurrentOrigins(const ir::Graph& recorded) {
  ir::for_each_operation(recorded, [&](const ir::Operation& operation) {
    by_position_.push_back(operation.origin);
    if (operation.op == ir::Op::call) by_position_.back().call = {};  // It lends its ops only its line.
  });
}

ir::Origin CurrentOrigins::operator()(const ir::Origin& planned) const {
  // Only the ops of a called function have no position, and those are the same ops on every call.
  ir::Origin current = planned.position < 0 ? planned : by_position_[planned.position];
  if (current.call.empty()) current.call = planned.call;
  return current;
}

}  // namespace weft::jit
