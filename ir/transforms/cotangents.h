#pragma once

#include <map>

#include "ir/expr.h"

namespace weft::ir::autodiff {

/// The sums of cotangents that reverse mode collects, one for each value. A term that is zero but for a part
/// costs only that part: slices are joined, and scatters go into the sum itself.
class Cotangents {
 public:
  /// Adds `term`, summed over the axes along which `target` was broadcast. An empty one adds nothing.
  void add(Expr target, Expr term);
  /// Adds `piece` to the part of `target` that begins at `start`.
  void add_part(Expr target, int axis, const Size& start, Expr piece);
  /// The sum so far, which is empty if there was no term.
  [[nodiscard]] Expr total(Expr target) const;

 private:
  struct Part {
    Size start;
    Expr piece;
  };
  // Parts along one axis that do not overlap, in order.
  struct Layer {
    int axis;
    std::vector<Part> parts;

    bool insert(const Part& part);
    [[nodiscard]] Expr joined(Expr target) const;
    [[nodiscard]] Expr added_to(Expr total, Expr target) const;
  };
  struct Sum {
    Expr whole;
    std::vector<Layer> layers;
  };

  std::map<Value, Sum> sums_;
};

/// Whether `value` is a constant 0 in every element.
bool is_zeros(const Graph& graph, Value value);
/// The scatters, in order, if `value` is zeros to which only those add, whatever reshapes lie between them.
std::optional<std::vector<Node>> sparse_terms(const Graph& graph, Value value);
/// `total` with `updates` added at `index`, in the way of `scatter`, one of those of `graph`.
Expr scatter_like(const Graph& graph, const Node& scatter, Expr total, Expr index, Expr updates);
/// Whether `value` has any such terms.
bool is_sparse(const Graph& graph, Value value);
/// a + b in the dtype of `a`, of which either may be empty or sparse.
Expr accumulate(Expr a, Expr b);

/// Passes the cotangent of a linear node's result on to its operands. `linear` marks those that are tangents.
void transpose_node(const Operation& operation, const Exprs& operands, const std::vector<bool>& linear,
                    Expr cotangent, Cotangents& sums);

}  // namespace weft::ir::autodiff
