#pragma once

#include "ir/graph.h"
#include "ir/guards.h"

namespace weft::ir {

/// Gives each symbol of one dump a distinct identifier that resembles its name.
class SymbolNames {
 public:
  /// The identifier of `symbol`, the same on every call.
  std::string operator()(const Symbol& symbol);

 private:
  std::map<Symbol, std::string> names_;
  std::map<std::string, int> uses_;
};

/// The graph as text, each op with its type and source line, after a `require` line for each condition.
std::string to_string(const Graph& graph, std::span<const Condition> conditions = {});

}  // namespace weft::ir
