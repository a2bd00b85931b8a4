#pragma once

#include <map>

#include "ir/transforms/modes.h"

namespace weft::ir::autodiff {

/// Differentiates the eigenproblems and SVDs of one graph, so that a function such as v f(w) v' gets its true
/// derivative at repeated values too.
///
/// There the vectors turn into each other at a speed of 1 / gap, and the function responds in proportion to
/// the gap. The limit of that product is a mixed second derivative: by a parting of the values, and by that
/// turning. So both follow the ops that still have an axis of the spectrum, and where they meet, it joins the
/// tangent. An op with regions is one such op, whose second derivative runs only if values do repeat.
class RepeatedValues {
 public:
  /// `graph` must outlive it.
  explicit RepeatedValues(const Graph& graph) : graph_(graph) {}

  /// Adds `node`, which with_vectors knows, and its tangents.
  Duals add_spectrum(const Node& node, Expr a, Expr da);
  /// What the tangent of any other node with one result lacks, which is mostly nothing.
  Expr missing_tangent(const Node& node, const Exprs& operands, Expr result);
  /// The same for each result of an op with regions, of which those that are `wanted` get a tangent.
  Exprs missing_tangents(const Node& node, const Exprs& operands, const Mask& wanted,
                         const RegionRule& region_rule);

 private:
  // A value that is made from one spectrum.
  struct Part {
    std::uint64_t axes = 0;  // A bit for each that counts the values of the spectrum.
    Expr parting{};
    Expr turning{};
  };

  struct Spectrum {
    Expr has_ties{};
    bool has_entered_region = false;
  };

  // By spectrum, a Part for each operand.
  [[nodiscard]] std::map<Value, std::vector<Part>> parts_of(const Node& node) const;
  [[nodiscard]] std::uint64_t spectral_axes(const Node& node, const std::vector<Part>& operands) const;

  const Graph& graph_;
  std::map<Value, std::map<Value, Part>> parts_;  // By value, and then by the first result of the spectrum.
  std::map<Value, Spectrum> spectra_;
};

}  // namespace weft::ir::autodiff
