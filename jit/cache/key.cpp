#include "jit/cache/key.h"

namespace weft::jit {
namespace {

// These open each entry of a structure, where a node has its op; so no two graphs share a structure.
constexpr std::int64_t parameter_tag = -1;
constexpr std::int64_t result_tag = -2;
constexpr std::int64_t region_end_tag = -3;

// Two numbers that fit 32 bits as one word, which is negative if the first is.
std::int64_t word(std::int64_t high, std::int64_t low) { return high * (std::int64_t{1} << 32) + low; }

}  // namespace

void GraphKey::add_parameter(const ir::Type& type) {
  structure_.push_back(word(parameter_tag, type.rank() << 8 | static_cast<int>(type.dtype)));
  for (const ir::Size& size : type.shape) slots_.push_back(size.value());
}

void GraphKey::add_node(const ir::Operation& operation, std::span<const ir::Value> operands) {
  structure_.push_back(
      word(static_cast<int>(operation.op) << 8 | static_cast<int>(operation.dtype), std::ssize(operands)));
  structure_.push_back(word(std::ssize(operation.ints), std::ssize(operation.sizes)));
  for (const ir::Value operand : operands) structure_.push_back(operand.id);
  structure_.append(operation.ints);
  for (const ir::Size& size : operation.sizes) slots_.push_back(size.value());
  for (const auto& region : operation.regions) {
    if (operation.op == ir::Op::call) {
      structure_.push_back(static_cast<std::int64_t>(region->identity));
    } else {
      add_region(*region);
    }
  }
}

void GraphKey::add_result(ir::Value value) { structure_.push_back(word(result_tag, value.id)); }

// A region's parameters take their types from the operands, so only their numbering counts.
void GraphKey::add_region(const ir::Graph& region) {
  for (const ir::Value parameter : region.parameters) structure_.push_back(word(parameter_tag, parameter.id));
  for (const ir::Node& node : region.nodes) add_node(node.operation, node.operands);
  for (const ir::Value result : region.results) add_result(result);
  structure_.push_back(word(region_end_tag, 0));
}

}  // namespace weft::jit
