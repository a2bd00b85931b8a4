#pragma once

#include <map>

#include "ir/transforms/modes.h"

// A function such as v f(w) v' is smooth at repeated values too. There the vectors turn into each other at a
// speed of 1 / gap, and the function responds in proportion to the gap. The limit of that product is a mixed
// second derivative: by a *parting* of the values, and by that *turning*.
namespace weft::ir::autodiff {

/// How a value is made from a spectrum.
struct Spectral {
  std::uint64_t axes = 0;  ///< A bit for each axis that counts the values of the spectrum.
  bool turns = false;      ///< Whether it is made from the vectors.
  /// Whether its op has mixed such an axis, other than by summing over it.
  bool is_lost = false;

  friend bool operator==(Spectral, Spectral) = default;
};

/// That of each result of a node that with_vectors knows.
std::vector<Spectral> spectral_sources(const Graph& graph, const Node& node);
/// That of the one result of any other node without regions.
Spectral spectral_result(const Graph& graph, const Node& node, const std::vector<Spectral>& operands);

/// Zeros like the `values` of `op`, whose derivative is NaN where those repeat. A first derivative that has
/// taken the limit there holds them, since it cannot be differentiated again.
Expr unknown_slope_at_ties(Op op, Expr values);

/// Adds a node that with_vectors knows, under AtTies::part.
Duals add_parted_spectrum(const Graph& graph, const Node& node, Expr a, Expr da);

/// Differentiates the eigenproblems and SVDs of one graph. The parting and the turning follow the ops that
/// still have an axis of the spectrum, and where they meet, the limit joins the tangent. They do not pass the
/// edge of a region, or an op that loses the axis: distant_ties.h serves those.
class RepeatedValues {
 public:
  /// `graph` must outlive it.
  explicit RepeatedValues(const Graph& graph) : graph_(graph) {}

  /// Adds `node`, which with_vectors knows, and its tangents.
  Duals add_spectrum(const Node& node, Expr a, Expr da);
  /// What the tangent of any other node with one result lacks, which is mostly nothing.
  Expr missing_tangent(const Node& node, const Exprs& operands, Expr result);

 private:
  struct Part {
    std::uint64_t axes = 0;
    Expr parting{};
    Expr turning{};
  };

  const Graph& graph_;
  std::map<Value, std::map<Value, Part>> parts_;  // By value, and then by the matrix of the spectrum.
};

}  // namespace weft::ir::autodiff
