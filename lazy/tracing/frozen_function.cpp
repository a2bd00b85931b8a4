#include "lazy/tracing/frozen_function.h"

#include <algorithm>

namespace weft::lazy {

FrozenFunction::FrozenFunction(const detail::TraceCache::Function& function, const detail::Leaves& arguments,
                               jit::Pattern& pattern, SourceLine line, bool keeps_weakness) {
  const std::vector<ir::Symbol> symbols = symbols_of(pattern);
  ir::Guards guards;
  Trace trace(ir::CallSite::name(), line, guards, symbols);
  const detail::Leaves placeholders = make_placeholders(trace, arguments, pattern.sizes, keeps_weakness);
  {
    const ir::CallSite::Pause users_code;
    result_ = function(placeholders);
  }

  // What the function captured never changes, so a symbol that came in with it is as good as its value.
  const ir::Substitution fix_foreign = [&](const ir::Symbol& symbol) -> std::optional<ir::Size> {
    if (std::ranges::find(symbols, symbol) != symbols.end()) return std::nullopt;
    return symbol->value;
  };
  const Trace::Closure closure = trace.close(take_tensors(result_.leaves));
  change_sizes(result_.leaves,
               [&](const ir::Size& size) { return ir::substitute(guards.resolve(size), fix_foreign); });
  *closure.graph = ir::substitute(std::move(*closure.graph), fix_foreign);
  closure.graph->symbols = symbols;
  graph_ = closure.graph;
  pattern.complete(*graph_, guards);
  for (ir::Condition& guard : pattern.guards) guard.size = ir::substitute(guard.size, fix_foreign);
  std::erase_if(pattern.guards, [](const ir::Condition& guard) { return guard.size.is_constant(); });
  pattern_ = pattern;

  ir::Weaknesses weak = trace.weak_placeholders();
  Callee callee = resolve_closure(closure, weak);
  if (gives_weak_floats(callee)) callee.weak.twins = twin_function(*callee.graph, weak, callee.weak.flags);
  ir::Graph called = *callee.graph;
  called.symbols = symbols;
  called.identity = new_function_identity();
  callee.graph = std::make_shared<const ir::Graph>(std::move(called));
  callee_ = std::make_shared<const Callee>(std::move(callee));
  captures_ = freeze(closure.captures);
}

PreparedCall FrozenFunction::prepare(const CallArguments& arguments) const {
  const auto bind = [&](const ir::Symbol& symbol) {
    return std::optional(arguments.slots[symbol->slot].size);
  };
  PreparedCall call{callee_, {}, captures_, result_};
  call.sizes.reserve(graph_->symbols.size());
  for (const ir::Symbol& symbol : graph_->symbols) call.sizes.push_back(arguments.slots[symbol->slot].size);
  change_sizes(call.result.leaves, [&](const ir::Size& size) { return ir::substitute(size, bind); });
  return call;
}

}  // namespace weft::lazy
