#include "jit/dump/reproducer.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "ir/passes/passes.h"
#include "ir/text/print.h"

namespace weft::jit {
namespace {

// By slot, so that their order is the same on every run.
std::map<int, ir::Symbol> free_symbols(const ir::Graph& graph) {
  std::map<int, ir::Symbol> symbols;
  const auto add = [&](std::span<const ir::Size> sizes) {
    for (const ir::Size& size : sizes)
      ir::for_each_symbol(size, [&](const ir::Symbol& symbol) { symbols[symbol->slot] = symbol; });
  };
  for (const ir::Value parameter : graph.parameters) add(graph.type(parameter).shape);
  ir::for_each_operation(graph, [&](const ir::Operation& operation) { add(operation.sizes); });
  return symbols;
}

bool is_an_extent(const ir::Graph& graph, const ir::Symbol& symbol) {
  return std::ranges::any_of(graph.parameters, [&](ir::Value parameter) {
    return std::ranges::count(graph.type(parameter).shape, ir::Size(symbol)) > 0;
  });
}

ir::Graph with_numbers_fixed(const ir::Graph& graph) {
  const ir::Substitution fix = [](const ir::Symbol& symbol) {
    return symbol->nonnegative ? std::nullopt : std::optional<ir::Size>(symbol->value);
  };
  ir::Graph fixed = ir::change_operations(graph, [&](ir::Operation& operation) {
    for (ir::Size& size : operation.sizes) size = ir::substitute(size, fix);
    // The bits of a float are no size, even where they happen to equal one.
    if (operation.op == ir::Op::full && !ir::is_integer(operation.dtype))
      operation.sizes.front() = operation.bits().value();
  });
  for (const ir::Value parameter : fixed.parameters) {
    for (ir::Size& size : fixed.definitions[parameter.id].type.shape) size = ir::substitute(size, fix);
  }
  return fixed;
}

}  // namespace

Reproducer make_reproducer(const Computation& computation) {
  ir::Guards guards;
  ir::Graph graph =
      ir::inline_calls(with_numbers_fixed(computation.graph), guards);  // Which types it afresh.
  const int parameters = static_cast<int>(graph.parameters.size());
  const std::vector<ir::Condition> conditions = guards.open_conditions();
  std::map<int, ir::Symbol> symbols = free_symbols(graph);
  for (const ir::Condition& condition : conditions)
    ir::for_each_symbol(condition.size, [&](const ir::Symbol& symbol) { symbols[symbol->slot] = symbol; });
  for (const auto& [slot, symbol] : symbols) {
    if (!is_an_extent(graph, symbol)) graph.add_parameter({bool_, {0, symbol}});
  }

  Reproducer reproducer;
  std::vector<std::string> names;
  for (int i = 0; i < std::ssize(graph.parameters); ++i) {
    ir::Type type = graph.type(graph.parameters[i]);
    for (ir::Size& size : type.shape) size = size.value();
    names.push_back(i < parameters ? fmt::format("in{}", i) : fmt::format("size{}", i - parameters));
    reproducer.text += fmt::format("// {} was {}\n", names.back(), to_string(type));
    reproducer.inputs.push_back({names.back(), std::move(type), i < parameters ? i : -1});
  }
  const auto is_fixed = [](const auto& entry) { return !entry.second->nonnegative; };
  if (std::ranges::any_of(free_symbols(computation.graph), is_fixed))
    reproducer.text +=
        "// Numbers that were passed at run time are constants here, so the code may differ.\n";
  for (std::size_t i = 0; i < graph.results.size(); ++i) names.push_back(fmt::format("out{}", i));
  reproducer.text = ir::to_string(graph, conditions, names) + reproducer.text;
  return reproducer;
}

}  // namespace weft::jit
