#pragma once

#include "ir/graph.h"
#include "ir/guards.h"

namespace weft::ir {

/// Gives each symbol of one dump a distinct name: its own, numbered if taken and quoted if need be.
class SymbolNames {
 public:
  /// The name of `symbol`, the same on every call.
  std::string operator()(const Symbol& symbol);

 private:
  std::map<Symbol, std::string> names_;
  std::map<std::string, int> uses_;
};

/// The text of the Module that requires `conditions`, with the inputs %0, %1... and the outputs out0, out1...
std::string to_string(const Graph& graph, std::span<const Condition> conditions = {});

}  // namespace weft::ir
