#pragma once

#include <map>

#include "ir/builder.h"

namespace weft::ir {

/// Whether `node` could raise an error or never end, which it must not do before a loop that takes no step.
bool may_fail(const Graph& graph, const Node& node);

/// Rebuilds a loop with some values of its body supplied from outside. What then has no use is left to
/// remove_dead_code.
class LoopEdit {
 public:
  /// `loop` must outlive the object.
  explicit LoopEdit(const Site& loop) : site_(loop) {}

  /// The body as it was.
  [[nodiscard]] const Graph& body() const { return *site_.operation.regions.front(); }
  /// Has the body read `outer` in place of its own `inner`.
  void capture(Value inner, Value outer) { captures_.emplace(inner, outer); }
  /// Has each step of a scan read its element of `outer` in place of the body's `inner`.
  void step_through(Value inner, Value outer) { sequences_.emplace(inner, outer); }

  /// Adds the new loop, and returns its results.
  Values finish() &&;

 private:
  const Site& site_;
  std::map<Value, Value> captures_;
  std::map<Value, Value> sequences_;
};

}  // namespace weft::ir
