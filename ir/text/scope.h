#pragma once

#include <map>

#include "ir/graph.h"

namespace weft::ir {

/// A graph that is being read, with the names of its values. In text a region sees the values around it, but
/// a graph's regions are closed: so each one that it uses becomes a parameter, at every level on the way in.
class Scope {
 public:
  /// A region inside `outer`, which must outlive it; or with null, a whole program.
  explicit Scope(Scope* outer = nullptr) : outer_(outer), depth_(outer != nullptr ? outer->depth_ + 1 : 0) {}

  /// The graph so far.
  [[nodiscard]] Graph& graph() { return graph_; }
  /// How many scopes are around it.
  [[nodiscard]] int depth() const { return depth_; }
  /// The values of the outer scope that it has captured, in the order of their parameters.
  [[nodiscard]] const Values& captures() const { return captures_; }

  /// Names a value. False if the name is taken, here or further out.
  bool define(const std::string& name, Value value);
  /// The value of that name, if there is one.
  std::optional<Value> find(const std::string& name);
  /// The parameter that stands for a value of the outer scope.
  Value capture(Value outside);

 private:
  Scope* outer_;
  int depth_;
  Graph graph_;
  std::map<std::string, Value> names_;
  Values captures_;
  std::map<Value, Value> parameters_;  // For each of the captures.
};

}  // namespace weft::ir
