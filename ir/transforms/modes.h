#pragma once

#include <functional>

#include "ir/expr.h"
#include "ir/transforms/activity.h"

// What forward and reverse mode share, and their rules for the ops with regions.
namespace weft::ir::autodiff {

/// Values with their tangents, which are empty where they are zero.
struct Duals {
  Exprs primals;
  Exprs tangents;
};

/// Adds an op with regions and its derivative, given which of its operands and results are active.
using RegionRule = std::function<Duals(const Operation&, const Duals& operands, const Ports&)>;

/// What an eigenproblem or an SVD does at repeated values. See repeated_values.h.
enum class AtTies : std::uint8_t {
  take_limit,  ///< The tangents are true, as far as RepeatedValues follows the factors.
  /// The tangents of the values part them. The vectors gain a zero, whose derivative by the tangent of the
  /// matrix is their turning.
  part
};

/// Adds the nodes of `graph` to `builder`, each with its tangent if a `wanted` result needs that.
Duals push_forward(Builder& builder, const Graph& graph, const Duals& arguments, const Mask& wanted,
                   const RegionRule& region_rule, AtTies at_ties = AtTies::take_limit);

/// The same by forward mode throughout.
Duals add_with_tangents(Builder& builder, const Graph& graph, const Duals& arguments, const Mask& wanted,
                        AtTies at_ties = AtTies::take_limit);

/// Results that have been added to a graph, and the way back from them.
struct Pullback {
  Exprs results;
  /// Adds the cotangents of the operands, from one for each result. Either may be empty where it is zero.
  std::function<Exprs(const Exprs&)> backward;
};

/// Adds the nodes of `graph` to `builder`. The ports are its parameters and results.
Pullback pull_back(Builder& builder, const Graph& graph, const Exprs& arguments, const Ports& active);
/// The same as a graph, in the form of reverse_derivative.
Graph with_pullback(const Graph& graph, const Ports& active, Guards& guards, Origin origin);

/// pull_back for one Op::cond. Its way back is one too.
Pullback pull_back_cond(Builder& builder, const Operation& cond, const Exprs& operands, const Ports& active);
/// pull_back for one Op::scan. Its way back is a scan in the other direction.
Pullback pull_back_scan(Builder& builder, const Operation& scan, const Exprs& operands, const Ports& active);
/// pull_back for one Op::associative_scan. Its way back is one too.
Pullback pull_back_associative_scan(Builder& builder, const Operation& scan, const Exprs& operands,
                                    const Ports& active);

/// An associative_scan in whose combine a tie of minimum or maximum goes to the second operand. Equal shares
/// would depend on the grouping.
Operation with_ties_broken(Operation scan, Guards& guards);

/// Results that have been added to a graph, with their derivative in both modes.
struct Linearisation : Pullback {
  /// Adds the tangents of the results, from one for each operand. Either may be empty where it is zero.
  std::function<Exprs(const Exprs&)> forward;
};

/// Adds an op that holds a rule. Throws ValueError if a derivative would bypass that, and for an
/// Op::host_call.
Linearisation linearise(Builder& builder, const Operation& operation, const Exprs& operands,
                        const Ports& active);

/// Throws a ValueError that blames the op that cannot be differentiated, and not the call of the transform.
[[noreturn]] void reject_derivative(const Operation& operation, std::string_view cause);

/// Cuts each checkpointed scan into a scan over blocks of steps, and one over the rest.
Graph split_checkpoints(const Graph& graph, Guards& guards);

/// `graph` simplified, and without dead code.
Graph cleaned(const Graph& graph, Guards& guards);

/// A builder for a region of what `outer` is adding.
inline Builder region_builder(const Builder& outer) {
  Builder inner(outer.guards());
  inner.set_origin(outer.origin());
  return inner;
}

/// The active ones of `derivatives`, with zeros like `primals` for those that are empty.
inline Exprs materialised(const Exprs& derivatives, const Exprs& primals, const Mask& active) {
  Exprs chosen;
  for (std::size_t i = 0; i < active.size(); ++i) {
    if (active[i]) chosen.push_back(or_zeros(derivatives[i], primals[i]));
  }
  return chosen;
}

}  // namespace weft::ir::autodiff
