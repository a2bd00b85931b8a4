#pragma once

#include <variant>

#include "ir/index.h"
#include "jit/target/machine.h"

// Fusion makes two decisions.
//
// Each value is either inlined, and recomputed wherever it is read, or stored. A stored value is a loop
// nest over an expression that ends in reads of other stored values.
//
// Loop nests that treat some axes independently form a group, which becomes one kernel. Those axes are the
// group's rows, and what one nest passes to another lives in a register or in scratch the size of a row.
namespace weft::jit {

/// An axis that a nest loops over.
struct NestAxis {
  ir::Symbol symbol;
  ir::Size begin;
  ir::Size extent;
};

/// One value at one index, within the expression of a nest.
struct Element {
  ir::Value value;
  ir::Index index;
  bool is_read = false;         ///< The value is stored, and not computed here.
  std::vector<int> operands{};  ///< For each operand of the value's node, its place in LoopNest::elements.
  std::vector<ir::Symbol> starts{};  ///< Stand for the positions that a move takes from its operands.
};

/// Why a nest is in another kernel than the first op that reads it. The reasons are clauses, for dumps.
struct Boundary {
  const ir::Node* reader = nullptr;  ///< Null if the two share a kernel, or if nothing reads the nest.
  std::string_view not_inlined{};    ///< Empty if the next one says it all.
  std::string_view not_grouped{};
};

/// The computation of one stored value.
struct LoopNest {
  const ir::Node* node = nullptr;
  ir::Index index{};                ///< The element that it stores, in the symbols of `kept`.
  std::vector<NestAxis> kept{};     ///< The axes of the value, less those of size 1.
  std::vector<NestAxis> reduced{};  ///< The axes that a reduction removes, likewise.
  std::vector<Element>
      elements{};  ///< The expression. A tiled_matmul has the reads of its two factors instead.
  /// The element that is the value itself or, for a reduction, that it folds. Of a few columns side by side,
  /// as the parts of complex numbers are, one iteration makes all. Then there is a root for each, and no kept
  /// axis.
  std::vector<int> roots{0};
  std::vector<int> rows{};     ///< For each row axis of the group, its place in `kept`.
  int cost = 0;                ///< Of the ops in `elements`, by the op table.
  bool in_memory = false;      ///< Something outside the group reads it.
  bool overwrites = false;     ///< It is an update_slice in place or a scatter: `kept` covers the updates.
  bool sums_products = false;  ///< It sums float products that have no other use, so it may fuse the two.
  Boundary boundary{};

  /// The value that it stores.
  [[nodiscard]] ir::Value value() const { return node->result(); }
  /// Whether it is a reduction in blocks. Its first kept axis then sets the range of its first reduced one.
  [[nodiscard]] bool is_blocked() const { return node->operation.has(ir::Attr::block); }
  /// Whether it is a tiled_matmul or a tiled_conv. The other nests of its group then finish each element
  /// that it gives.
  [[nodiscard]] bool is_product() const { return node->kind() == ir::OpKind::contraction; }
  /// The element that it stores for root number `column`.
  [[nodiscard]] ir::Index index_of(std::size_t column) const;
  /// The kept axes that are not rows.
  [[nodiscard]] std::vector<NestAxis> within_row() const;
};

/// The nests of one kernel, each after those that it reads.
struct Group {
  std::vector<LoopNest> nests;

  /// The nest that stores `value`, or null.
  [[nodiscard]] const LoopNest* find(ir::Value value) const;
  /// The nodes of `graph` that it computes, in order.
  [[nodiscard]] std::vector<const ir::Node*> nodes(const ir::Graph& graph) const;
};

/// A loop, a cond, a map or a library call. Its operands are stored: see operand_view.
struct ControlOp {
  const ir::Node* node;
};

/// Work that runs as a whole, and reads and writes only stored values.
using Unit = std::variant<Group, ControlOp>;

/// Divides a graph that prepare_graph has made, which must outlive the result, into units in running
/// order. It does not enter regions. `in_lanes`, where one thread runs all units, an update in place may
/// share its group.
std::vector<Unit> fuse(const ir::Graph& graph, const Machine& machine, bool in_lanes = false);

}  // namespace weft::jit
