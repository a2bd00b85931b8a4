#pragma once

#include <map>

#include "jit/fusion/spread.h"
#include "jit/prepare/cuts.h"
#include "jit/target/machine.h"

namespace weft::jit {

/// Ops around a value that is far larger than all it is made from, as the scores of attention are. They can
/// all run on any block of that value's rows, so that it never exists as a whole. Part 0 of a cut is the
/// rows, and the others are the axes before them, from the inside out.
struct ProductChain {
  /// What a block computes, and how each is cut. Two chains may both compute a value.
  std::map<ir::Value, Cuts> values;
  /// Those that are read outside. One that lacks a part is *folded*: it is reduced over the blocks.
  ir::Values results;
  ir::Shape extents;  ///< By part.
  /// The parts along which a right operand changes. The other parts are rows.
  std::vector<int> matrix_parts{};
  ir::Size matrix_bytes{};  ///< Of the right operands of one block.
  ir::Size widest_row{};    ///< In elements.
  bool folds = false;       ///< Some result is folded.
};

/// Finds the chains of one graph.
class ProductChains {
 public:
  /// `graph` must outlive the object.
  explicit ProductChains(const ir::Graph& graph);

  /// Those for which blocks pay. No two share a result, and none depends on its own results.
  [[nodiscard]] std::vector<ProductChain> worth_blocking(const Machine& machine) const;
  /// Whether `value` is spread out from smaller ones, as a mask is, so that each block can make its own part.
  [[nodiscard]] bool is_spread(ir::Value value) const { return spreads_[value.id].is_spread; }
  /// The part of an operand that `node` reads for `cuts` of its result, with those that it folds.
  [[nodiscard]] Cuts cuts_read(const ir::Node& node, int operand, const Cuts& cuts) const;

 private:
  enum class Role : std::uint8_t {
    outside,
    wide,     // A large value, or made from one element by element.
    per_row,  // Made from the reductions of each row.
    exit,     // Any other reduction or product of a large value. What follows reads it from memory.
  };

  // How a value descends from large ones.
  struct Flow {
    Role role = Role::outside;
    Cuts cuts{};
    Cuts folded{};        // Those of its first operand that it sums over.
    ir::Shape extents{};  // By part, with those that it has folded.
    int family = -1;      // Large values that meet are of one.
    int round = 0;        // How many chains must run, one after the other, before it can be computed.
    double swelling = 0;  // Of the most swollen value that it descends from.
  };

  bool start_family(const ir::Node& node);
  void follow(const ir::Node& node);
  [[nodiscard]] int family_of(ir::Value value) const;
  [[nodiscard]] bool reads_in_block(const ir::Node& node, int operand, const Cuts& cuts, ir::Value kin) const;
  [[nodiscard]] ir::Values roots() const;
  void add_cone(ProductChain& chain, ir::Value root) const;
  [[nodiscard]] ir::Value add_tail(ProductChain& chain, ir::Value exit) const;
  [[nodiscard]] bool pays(const ProductChain& chain, bool recomputes, const Machine& machine) const;

  const ir::Graph& graph_;
  std::vector<int> uses_;
  std::vector<Spread> spreads_;
  std::vector<Flow> flows_;
  std::vector<int> merged_into_;  // For each family, itself or an earlier one.
};

}  // namespace weft::jit
