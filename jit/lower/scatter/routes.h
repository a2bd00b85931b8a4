#pragma once

#include "jit/kernel/builder.h"
#include "jit/lower/scatter/elements.h"
#include "jit/target/machine.h"

namespace weft::jit {

/// The tasks that share the positions of a destination. They take turns, and so share a crowd of busy ones.
struct Owners {
  std::int64_t count = 1;
  std::int64_t turn = 1;  ///< In positions.

  /// The one that has `position`.
  [[nodiscard]] ir::Size of(const ir::Size& position) const {
    return ir::floor_mod(ir::floor_div(position, turn), count);
  }
  /// How many of its owner's positions come before `position`.
  [[nodiscard]] ir::Size rank(const ir::Size& position) const {
    return ir::floor_div(position, turn * count) * turn + ir::floor_mod(position, turn);
  }
  /// The inverse of those two.
  [[nodiscard]] ir::Size position(const ir::Size& owner, const ir::Size& rank) const {
    return (ir::floor_div(rank, turn) * count + owner) * turn + ir::floor_mod(rank, turn);
  }
  /// How many of the first `positions` belong to `owner`. The first owner has the most.
  [[nodiscard]] ir::Size share(const ir::Size& owner, const ir::Size& positions) const {
    if (count == 1) return positions;
    const ir::Size rest = ir::floor_mod(positions, turn * count) - owner * turn;
    return ir::floor_div(positions, turn * count) * turn + ir::min(ir::max(rest, 0), turn);
  }
};

/// Brings each owner its updates, a block of the index at a time, and in order. Up to two owners pick theirs
/// out of the whole index. For more, a prologue sorts each block into a list for each.
///
/// A position that takes a large part of a block is its *hub*. The hub's updates are in no owner's list, but
/// are first combined into one row, which the prologue does for all blocks at once.
class Routes : ScatterElements {
 public:
  /// Comes before the grid and the local arrays of the scatter's kernel.
  Routes(kernel::Builder& builder, const ScatterElements& scatter, Owners owners, bool combines_hubs,
         const Machine& machine);

  /// Whether each owner reads the whole index.
  [[nodiscard]] bool picks() const { return lists_ < 0; }

  /// Code that is given the means to compute an element of a row.
  using OnRow = std::function<void(const std::function<kernel::Reg()>&)>;
  /// Runs `apply` with each row for `owner` and its position bound, and `prefetch` some updates earlier.
  void for_each_row(const ir::Size& owner, const Emit& prefetch, const OnRow& apply);

 private:
  // An entry is two elements: the number of an update, and its position.
  struct List {
    Place first;
    ir::Size entries;
  };

  Routes(kernel::Builder& prologue, const Routes& same);

  [[nodiscard]] ir::Size block() const { return offset_in(outer_) * blocks_ + number_; }
  [[nodiscard]] DType entry_type() const;
  [[nodiscard]] NestAxis updates_in_block() const;
  [[nodiscard]] ir::Size start_of(const ir::Size& list) const;
  ir::Size find_hub();
  kernel::Reg list_of_update(const ir::Size& hub);
  void read_update(const ir::Size& update);
  void write_entry(const Place& list, const ir::Size& number, const ir::Size& update);
  void turn_to(const List& list, const ir::Size& number);
  kernel::Reg pick(const std::function<kernel::Reg()>& is_wanted);
  List pick_own(const ir::Size& owner, const ir::Size& hub);
  kernel::Reg is_at(const ir::Size& hub);
  List sorted(const ir::Size& list);
  void sort_block();
  void combine_hub(const List& list, const Place& row);

  Owners owners_;
  bool combines_hubs_;
  int lanes_;
  std::int64_t length_;  // Of a block.
  ir::Size blocks_;      // For each point of the outer axes.
  ir::Symbol number_ = ir::make_index("block", blocks_);
  // What the prologue hands over, if there is one. For each block: where each list starts and the last ends,
  // the hub's position or -1, and the entries. The hub's list comes last.
  int lists_ = -1;
  int hub_rows_ = -1;
  int picked_ = -1;  // Otherwise, a local array for one list.
};

}  // namespace weft::jit
