#pragma once

#include "ir/graph.h"
#include "ir/size/guards.h"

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

/// The names that dumps give to the parameters and then the results of a graph: %0, %1... out0, out1...
std::vector<std::string> default_names(const Graph& graph);

/// The text of the Module that requires `conditions`, and has `names` or else the default ones.
std::string to_string(const Graph& graph, std::span<const Condition> conditions = {},
                      std::span<const std::string> names = {});

}  // namespace weft::ir
