#pragma once

#include "ir/builder.h"

namespace weft::ir {

/// Whether `node` could raise an error or never end, which it must not do before a loop that takes no step.
bool may_fail(const Graph& graph, const Node& node);

/// Rebuilds a loop or a cond with some values of its regions supplied from outside. What then has no use is
/// left to remove_dead_code.
class RegionEdit {
 public:
  /// `site` must outlive the object.
  explicit RegionEdit(const Site& site) : site_(site) {}

  /// Has `region` read `outer` in place of its own `inner`.
  void capture(const Graph& region, Value inner, Value outer) {
    captures_.push_back({&region, inner, outer});
  }
  /// Has each step of a scan read its element of `outer` in place of the body's `inner`.
  void step_through(const Graph& body, Value inner, Value outer) {
    sequences_.push_back({&body, inner, outer});
  }

  /// Adds the new node, and returns its results.
  Values finish() &&;

 private:
  struct Supply {
    const Graph* region;
    Value inner;
    Value outer;
  };

  [[nodiscard]] Graph edited(const Graph& region, int carries) const;

  const Site& site_;
  std::vector<Supply> captures_;
  std::vector<Supply> sequences_;
};

}  // namespace weft::ir
