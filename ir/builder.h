#pragma once

#include "ir/graph.h"
#include "ir/size/guards.h"

namespace weft::ir {

/// Appends to a graph, inferring each type and resolving each size under one set of guards.
class Builder {
 public:
  /// `guards` must outlive the builder.
  explicit Builder(Guards& guards) : guards_(guards) {}

  /// The graph so far. Adding to it invalidates references into it.
  [[nodiscard]] const Graph& graph() const { return graph_; }
  /// The guards that it builds under.
  [[nodiscard]] Guards& guards() const { return guards_; }
  /// The type of `value`, as a copy that stays valid.
  [[nodiscard]] Type type(Value value) const { return graph_.type(value); }
  /// What the operations added now are blamed on.
  [[nodiscard]] Origin origin() const { return origin_; }
  /// Blames the operations added from now on on `origin`.
  void set_origin(Origin origin) { origin_ = origin; }

  /// Appends a parameter.
  Value parameter(Type type);
  /// Appends a node and returns its results.
  Values add(Operation operation, Values operands);
  /// Appends a node that has one result.
  Value apply(Operation operation, Values operands) {
    return add(std::move(operation), std::move(operands)).front();
  }
  /// Appends an op that has no attributes.
  Value apply(Op op, Values operands) { return apply(Operation{.op = op}, std::move(operands)); }

  /// A rank-0 constant.
  Value constant(double value, DType dtype);
  /// `value` as `dtype`; adds nothing if it is that already.
  Value cast(Value value, DType dtype);
  /// `value` with another shape.
  Value reshape(Value value, Shape shape);
  /// `value` with an axis of size 1 at each of the ascending positions `axes` of the result.
  Value unsqueeze(Value value, std::span<const std::int64_t> axes);
  /// `value` with its last two axes swapped.
  Value matrix_transpose(Value value);
  /// `value` reduced over the ascending `axes`.
  Value reduce(Op op, Value value, std::vector<std::int64_t> axes);

  /// The finished graph, which binds `symbols`.
  Graph finish(Values results, std::vector<Symbol> symbols = {}) &&;

 private:
  Graph graph_;
  Guards& guards_;
  Origin origin_;
};

/// One node on its way from an old graph into a new one.
struct Site {
  Builder& builder;
  const Node& old_node;
  Operation operation;  ///< With its sizes resolved, and its regions already rewritten.
  Values operands;      ///< In the new graph.
  const Graph& old_graph;
  const std::vector<int>& old_uses;  ///< Its use_counts().
  const Values& renamed;  ///< By id, what its parameters and the results of earlier nodes have become.

  /// Adds the node as it is.
  [[nodiscard]] Values keep() const { return builder.add(operation, operands); }
};

/// Adds what replaces a node, and returns the values that stand for its results.
using Rule = std::function<Values(const Site&)>;
/// Makes the rule for one graph or region, so that a rule can keep state about it.
using RuleFactory = std::function<Rule(const Graph& old_graph)>;

/// Adds the nodes of `graph` to `builder` through the rule, with `arguments` for its parameters, and
/// returns its results. Every type is inferred afresh, in loop bodies too.
Values replay(Builder& builder, const Graph& graph, const Values& arguments, const RuleFactory& make_rule);
/// Like that, with every node kept.
Values replay(Builder& builder, const Graph& graph, const Values& arguments);

/// The graph that replaying `graph` on its own parameters gives.
Graph rewrite(const Graph& graph, Guards& guards, const RuleFactory& make_rule);
/// Like that, with one rule for all regions.
Graph rewrite(const Graph& graph, Guards& guards, const Rule& rule);

}  // namespace weft::ir
