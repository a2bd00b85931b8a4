#include "lazy/program/body.h"

#include <fmt/format.h>

#include <algorithm>

#include "ir/text/names.h"
#include "lazy/host/handles.h"
#include "lazy/tracing/call.h"
#include "lazy/tracing/trace.h"

namespace weft::lazy {
namespace {

// Asks through the guards, so that a jit trace around the call holds only where the answer does.
bool is_met(const ir::Size& size, ir::Condition::Relation relation) {
  if (relation == ir::Condition::Relation::nonnegative) return guards().at_most(0, size);
  return guards().equal(size, 0) == (relation == ir::Condition::Relation::zero);
}

// As for any op, tensors of rank 0 and those without data follow the others.
jit::Backend& backend_of_inputs(const Tensors& inputs) {
  jit::Backend* found = nullptr;
  for (const Tensor& input : inputs) {
    const Node& node = *Access::node(input);
    if (node.backend != nullptr && node.type.rank() > 0) return *node.backend;
    if (found == nullptr) found = node.backend;
  }
  return found != nullptr ? *found : default_backend();
}

std::string spell_own_name(const ir::Symbol& symbol) { return ir::spell_symbol(symbol->name); }

}  // namespace

ProgramBody::ProgramBody(ir::Module parsed) {
  parsed.graph.identity = new_function_identity();
  module_ = std::make_shared<const ir::Module>(std::move(parsed));
  // Symbols are numbered in the order in which they first stand alone.
  for (std::size_t input = 0; input < module_->inputs.size(); ++input) {
    for (int axis = 0; axis < input_type(input).rank(); ++axis) {
      const ir::Symbol symbol = input_type(input).shape[axis].as_symbol();
      if (symbol && symbol->slot == std::ssize(sources_)) sources_.push_back({input, axis});
    }
  }
}

const ir::Type& ProgramBody::input_type(std::size_t position) const {
  return module_->graph.type(module_->graph.parameters[position]);
}

const ir::Type& ProgramBody::constant_type(std::size_t position) const {
  return input_type(module_->inputs.size() + position);
}

const std::vector<Tensor>& ProgramBody::constants_on(jit::Backend& backend) const {
  const std::lock_guard lock(mutex_);
  std::vector<Tensor>& tensors = constants_[&backend];
  while (tensors.size() < module_->constants.size()) {
    const ir::Type& type = constant_type(tensors.size());
    const jit::Buffer host = jit::adopt(module_->constants[tensors.size()].elements, type.bytes().constant());
    tensors.push_back(module_->constants[tensors.size()].function
                          ? handle_tensor(host)
                          : Access::tensor(make_data(type, {&backend, backend.upload(host)})));
  }
  return tensors;
}

void ProgramBody::check(const Program::Named& inputs) const {
  const Tensors operands = operands_of(inputs);
  if (const auto cause = misfit(operands, sizes_of(operands))) ir::fail<ShapeError>("{}", *cause);
}

bool ProgramBody::allows_sizes(const Program::Named& inputs) const {
  const Tensors operands = operands_of(inputs);
  return !misfit(operands, sizes_of(operands));
}

std::shared_ptr<const ProgramBody> ProgramBody::body_for(const Program::Named& inputs) const {
  check(inputs);
  return shared_from_this();
}

Program::Named ProgramBody::call(const Program::Named& inputs) const {
  Tensors operands = operands_of(inputs);
  ir::Operation operation{
      .op = ir::Op::call, .sizes = sizes_of(operands), .regions = {{module_, &module_->graph}}};
  if (const auto cause = misfit(operands, operation.sizes)) ir::fail<ShapeError>("{}", *cause);
  operands.append(constants_on(backend_of_inputs(operands)));

  Tensors results = record_call(std::move(operation), operands);
  Program::Named outputs;
  for (std::size_t i = 0; i < results.size(); ++i)
    outputs.emplace(module_->outputs[i], std::move(results[i]));
  return outputs;
}

Tensors ProgramBody::operands_of(const Program::Named& inputs) const {
  const std::vector<std::string>& names = module_->inputs;
  Tensors operands;
  for (const std::string& name : names) {
    const ir::Type& expected = input_type(operands.size());
    const auto found = inputs.find(name);
    if (found == inputs.end())
      ir::fail<ValueError>("the input {}, of type {}, is missing", ir::quote(name),
                           to_string(expected, spell_own_name));
    Tensor& input = operands.emplace_back(found->second);
    if (Access::is_empty(input)) ir::fail<ValueError>("the input {} is an empty tensor", ir::quote(name));
    if (has_escaped(input)) reject_escaped(input, "the input " + ir::quote(name));
    input = adopt_type(input, expected.dtype);
    const ir::Type& given = type_of(input);
    if (given.dtype == expected.dtype && given.rank() == expected.rank()) continue;
    const std::string cause = fmt::format("the input {} must be {}, but is {}", ir::quote(name),
                                          to_string(expected, spell_own_name), ir::describe(given));
    if (given.dtype != expected.dtype) ir::fail<TypeError>("{}", cause);
    ir::fail<ShapeError>("{}", cause);
  }
  if (inputs.size() == names.size()) return operands;
  const auto unknown = std::ranges::find_if(
      inputs, [&](const auto& entry) { return std::ranges::count(names, entry.first) == 0; });
  ir::fail<ValueError>("the program has no input {}", ir::quote(unknown->first));
}

std::vector<ir::Size> ProgramBody::sizes_of(const Tensors& operands) const {
  std::vector<ir::Size> sizes;
  sizes.reserve(sources_.size());
  for (const auto& [input, axis] : sources_) sizes.push_back(type_of(operands[input]).shape[axis]);
  return sizes;
}

// Why the program does not allow the operands, which give its symbols these `sizes`, if it does not.
std::optional<std::string> ProgramBody::misfit(const Tensors& operands,
                                               const std::vector<ir::Size>& sizes) const {
  const ir::Substitution bind = [&](const ir::Symbol& symbol) { return std::optional(sizes[symbol->slot]); };
  for (std::size_t input = 0; input < operands.size(); ++input) {
    const ir::Type& expected = input_type(input);
    const ir::Type& given = type_of(operands[input]);
    for (int axis = 0; axis < expected.rank(); ++axis) {
      if (guards().equal(given.shape[axis], ir::substitute(expected.shape[axis], bind))) continue;
      return fmt::format("the input {} must be {}, but is {}{}", ir::quote(module_->inputs[input]),
                         to_string(expected, spell_own_name), ir::describe(given),
                         glossary(expected.shape[axis], sizes));
    }
  }
  for (const ir::Condition& required : module_->requirements) {
    if (is_met(ir::substitute(required.size, bind), required.relation)) continue;
    return fmt::format("the program requires {}{}", to_string(required, spell_own_name),
                       glossary(required.size, sizes));
  }
  return std::nullopt;
}

// Such as `; n is 3, from axis 0 of the input "x"`, for each symbol of `size`.
std::string ProgramBody::glossary(const ir::Size& size, const std::vector<ir::Size>& sizes) const {
  std::map<int, std::string> entries;
  ir::for_each_symbol(size, [&](const ir::Symbol& symbol) {
    const auto [input, axis] = sources_[symbol->slot];
    entries[symbol->slot] = fmt::format("; {} is {}, from axis {} of the input {}", spell_own_name(symbol),
                                        sizes[symbol->slot].value(), axis, ir::quote(module_->inputs[input]));
  });
  std::string text;
  for (const auto& [slot, entry] : entries) text += entry;
  return text;
}

}  // namespace weft::lazy
