#include <algorithm>

#include "ir/index.h"
#include "ir/views.h"
#include "jit/prepare/import.h"
#include "jit/prepare/passes.h"

namespace weft::jit {
namespace {

// In elements. A captured slice up to this size is copied before the loop, which frees it of its strides.
constexpr std::int64_t largest_copied_capture = 4096;

bool is_large_slice(const ir::Graph& graph, ir::Value value) {
  const ir::Node* node = graph.producer(value);
  return node != nullptr && node->op() == ir::Op::slice &&
         !ir::provably_at_most(graph.type(value).elements(), largest_copied_capture);
}

// A region takes its operands from memory, so a slice that it reads would be copied in every step.
bool enters_region(const ir::Graph& body, ir::Value capture) {
  return std::ranges::any_of(body.nodes, [&](const ir::Node& node) {
    return !node.operation.regions.empty() && std::ranges::count(node.operands, capture) > 0;
  });
}

ir::Values add_counter(const ir::Site& site, int& slot_count) {
  if (!ir::is_loop(site.operation.op)) return site.keep();
  const ir::Graph& outer = site.builder.graph();
  const ir::Graph& old_body = *site.operation.regions.front();
  ir::LoopLayout layout = ir::LoopLayout::of(site.operation);
  const auto steps =
      site.operation.has(ir::Attr::steps) ? std::optional(site.operation.steps()) : std::nullopt;
  const ir::Symbol counter = ir::make_symbol({.name = "t", .bound = steps, .slot = slot_count++});

  ir::Builder body(site.builder.guards());
  body.set_origin(site.operation.origin);
  ir::Values operands;
  ir::Values arguments;
  for (int i = 0; i < std::ssize(site.operands); ++i) {
    const ir::Value operand = site.operands[i];
    const ir::Type& type = old_body.type(old_body.parameters[i]);
    if (i >= layout.carries && i < layout.carries + layout.sequences) {
      const ir::Size position = layout.reverse ? *steps - 1 - counter : ir::Size(counter);
      const ir::Value sequence = import_views(outer, operand, body, operands);
      arguments.push_back(body.reshape(body.apply(ir::make_slice(0, position, 1), {sequence}), type.shape));
    } else if (i >= layout.carries && is_large_slice(outer, operand) &&
               !enters_region(old_body, old_body.parameters[i])) {
      arguments.push_back(import_views(outer, operand, body, operands));
    } else {
      operands.push_back(operand);
      arguments.push_back(body.parameter(type));
    }
  }
  ir::Values results = ir::replay(body, old_body, arguments);
  layout.sequences = 0;
  return site.builder.add(
      layout.replace(site.operation, std::move(body).finish(std::move(results), {counter})),
      std::move(operands));
}

}  // namespace

ir::Graph count_steps(const ir::Graph& graph, ir::Guards& guards, int& slot_count) {
  return ir::rewrite(graph, guards,
                     ir::Rule([&](const ir::Site& site) { return add_counter(site, slot_count); }));
}

}  // namespace weft::jit
