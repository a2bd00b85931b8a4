#pragma once

#include <map>
#include <optional>

#include "ir/graph.h"

namespace weft::ir {

/// Sorts the axes of all values of a graph, and of its regions, into classes that run side by side. A class
/// that no op mixes is independent: the graph can run on any block of it, apart from the others. Independent
/// axes of the results that have one extent, and never meet in a value, are one class too.
class AxisClasses {
 public:
  /// `graph` must outlive the object.
  explicit AxisClasses(const Graph& graph);

  /// The class of an axis of `value`, which belongs to the graph or region `owner`, if it is independent.
  [[nodiscard]] std::optional<int> independent(const Graph& owner, Value value, int axis) const;
  /// The axis of `value` that is in the class `wanted`, if it has one.
  [[nodiscard]] std::optional<int> axis_in(int wanted, const Graph& owner, Value value) const;

 private:
  using Regions = std::vector<std::shared_ptr<const Graph>>;

  [[nodiscard]] int id(const Graph& owner, Value value, int axis) const {
    return first_ids_.at(&owner)[value.id] + axis;
  }
  [[nodiscard]] int root(int id) const;
  void unite(int a, int b);
  void add(const Graph& graph);
  void unite_alike(const Graph& graph);
  [[nodiscard]] bool meet(int a, int b) const;
  void link_plain(const Graph& graph, const Node& node);
  void link_region(const Graph& graph, const Node& node, const Graph& region);

  Regions definitions_;                                 // Of the library calls.
  std::map<const Graph*, std::vector<int>> first_ids_;  // For each value, the id of its axis 0.
  // A forest, in which the root of the first tree stands for all that is mixed.
  std::vector<int> parents_{0};
};

}  // namespace weft::ir
