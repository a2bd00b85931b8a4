#include "ir/builder.h"
#include "ir/diagnostics.h"
#include "ir/infer.h"
#include "ir/passes/passes.h"

namespace weft::ir {
namespace {

Values inline_call(const Site& site) {
  if (site.operation.op != Op::call) return site.keep();
  const Graph& function = *site.operation.regions.front();
  const Substitution bind = bind_symbols(site.operation);
  // Ties the sizes that the call passes to those of its operands.
  for (std::size_t i = 0; i < site.operands.size(); ++i) {
    Shape expected = function.type(function.parameters[i]).shape;
    for (Size& size : expected) size = substitute(size, bind);
    ensure(same_shape(site.builder.type(site.operands[i]).shape, expected, site.builder.guards()),
           "a call passes a shape that its function was not traced for");
  }
  const Graph bound = change_operations(function, [&](Operation& operation) {
    for (Size& size : operation.sizes) size = substitute(size, bind);
    // An op that was written as text may have no line of its own to blame.
    if (operation.origin.line.file != nullptr) return;
    const std::string_view name = std::exchange(operation.origin, site.operation.origin).call;
    if (!name.empty()) operation.origin.call = name;
  });
  return replay(site.builder, bound, site.operands, [](const Graph&) -> Rule { return inline_call; });
}

}  // namespace

Graph inline_calls(const Graph& graph, Guards& guards) {
  // An equality that a late node brings changes the types of earlier ones, hence the repeats.
  Graph typed = graph;
  std::size_t known = 0;
  do {
    known = guards.conditions().size();
    typed = rewrite(typed, guards, Rule(inline_call));
  } while (guards.conditions().size() > known);
  return typed;
}

}  // namespace weft::ir
