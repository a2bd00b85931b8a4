// The scattered axis is always walked in order, and threads and lanes only ever take different destinations.
// So every element meets its updates in one order, and the bits depend on no choice made here.
#include "jit/lower/scatter.h"

#include <algorithm>
#include <bit>

#include "jit/lower/gpu_scatter.h"
#include "jit/lower/scatter_elements.h"

namespace weft::jit {
namespace {

using ir::Op;
using ir::Size;
using kernel::Reg;

// How many updates along the axis are picked out, or computed, before they are applied.
constexpr std::int64_t scatter_block = 1024;
// Rows lie anywhere, so the first lines of each are asked for this many updates ahead. The hardware follows
// a longer row by itself.
constexpr std::int64_t rows_ahead = 16;
constexpr std::int64_t prefetched_lines = 4;
constexpr std::int64_t prefetch_bytes = 64;
// In elements. Fewer updates than this are not worth picking out or prefetching for.
constexpr std::int64_t few_updates = 4096;
// Every owner of rows reads all of the index. Two always repay that, and each further one needs so many
// columns.
constexpr double columns_per_owner = 4;
// Owners take turns with about this many rows each, so that they share the busy part of a destination.
constexpr std::int64_t rows_per_turn = 256;
// A row shorter than this is combined as fast as it is picked, unless the destination outgrows a core's own
// cache.
constexpr std::int64_t narrow_row_bytes = 32;
constexpr std::int64_t own_cache_bytes = 256 << 10;
// Threads that take columns each get a multiple of this, so that they share few cache lines.
constexpr std::int64_t column_granule = 64;
// In the op table's units. A dearer update gains from lanes even if it must go through memory for that.
constexpr int dearest_scalar_update = 16;
// In instructions: finding a row and checking its index.
constexpr std::int64_t row_overhead = 20;

class ScatterLowering : ScatterElements {
 public:
  ScatterLowering(kernel::Builder& builder, const ir::Graph& graph, const Stage& stage, Placement placement,
                  const Limits& limits, const PlaceOf& place_of)
      : ScatterElements(builder, graph, stage, place_of), placement_(placement), limits_(limits) {}

  Size run() {
    Size shares = 1;
    if (placement_ != Placement::own_kernel) {
      nest(outer_, [&] { in_order(lanes()); });
    } else {
      for (const StageAxis& axis : outer_) builder_.grid(axis.symbol, axis.extent);
      if (is_dear_element() || ir::provably_at_most(along_.extent * count(row_), few_updates)) {
        in_order(lanes());
      } else {
        shares = moves_whole_rows_ ? by_owners_of_rows() : by_owners_of_columns();
      }
    }
    return ir::in_first_block(ir::ceil_div(instructions(), shares));
  }

 private:
  using Emit = std::function<void()>;

  [[nodiscard]] int lanes() const {
    return placement_ == Placement::in_lanes ? 1 : limits_.lanes(ir::byte_width(result_.dtype));
  }

  // For one position of the outer axes.
  [[nodiscard]] Size instructions() const {
    const std::int64_t each = stage_.cost + ir::info(Op::scatter).cost;
    return along_.extent * (ir::ceil_div(count(row_), moves_whole_rows_ ? lanes() : 1) * each + row_overhead);
  }

  // How many threads may share one position of the outer axes.
  [[nodiscard]] std::int64_t spare_cores() const {
    return std::max<std::int64_t>(
        static_cast<std::int64_t>(limits_.cores / std::max(ir::nominal(count(outer_)), 1.0)), 1);
  }

  void loop(const StageAxis& axis, const Emit& body, int lanes = 1) {
    builder_.add({kernel::Loop{axis.symbol, axis.begin, axis.extent, lanes, 1, {}, builder_.block(body)}});
  }

  void nest(std::span<const StageAxis> axes, const Emit& body, int innermost_lanes = 1) {
    if (axes.empty()) return body();
    loop(
        axes.front(), [&] { nest(axes.subspan(1), body, innermost_lanes); },
        axes.size() == 1 ? innermost_lanes : 1);
  }

  // Calls `body` with each block of the scattered axis.
  void for_each_block(const std::function<void(const StageAxis&)>& body) {
    const Size blocks = ir::ceil_div(along_.extent, scatter_block);
    const ir::Symbol block = ir::make_index("block", blocks);
    const Size begin = Size(block) * scatter_block;
    loop({block, 0, blocks},
         [&] { body({along_.symbol, begin, ir::min(scatter_block, along_.extent - begin)}); });
  }

  void prefetch(const Element& element) {
    const Place place = locate(element);
    builder_.add({kernel::Prefetch{place.memory, place.offset}});
  }

  [[nodiscard]] bool is_dear_element() const { return row_.empty() && stage_.cost > dearest_scalar_update; }

  void in_order(int row_lanes) {
    if (is_dear_element() && lanes() > 1) return computed_in_lanes();
    loop(along_, [&] {
      if (moves_whole_rows_) bind(root_.start, checked_position());
      nest(
          row_,
          [&] {
            if (!moves_whole_rows_) bind(root_.start, checked_position());
            combine(update());
          },
          row_lanes);
    });
  }

  // Single elements may meet, so they are combined one by one, but a block of them is computed together.
  void computed_in_lanes() {
    const int updates = builder_.local(result_.dtype, scatter_block);
    for_each_block([&](const StageAxis& block) {
      const Size slot = block.symbol - block.begin;
      loop(block, [&] { builder_.store(updates, slot, update()); }, lanes());
      loop(block, [&] {
        bind(root_.start, checked_position());
        combine(builder_.load(updates, slot));
      });
    });
  }

  // Returns the number of owners.
  Size by_owners_of_columns() {
    StageAxis& columns = row_.back();
    const Size share =
        ir::max(ir::ceil_div(columns.extent, spare_cores() * column_granule), 1) * column_granule;
    const Size owners = ir::ceil_div(columns.extent, share);
    const ir::Symbol owner = ir::make_index("owner", owners);
    builder_.grid(owner, owners);
    const StageAxis all = std::exchange(
        columns, {columns.symbol, owner * share, ir::min(share, columns.extent - owner * share)});
    in_order(lanes());
    columns = all;
    return ir::max(owners, 1);
  }

  // Likewise.
  Size by_owners_of_rows() {
    const Size row_bytes = count(row_) * ir::byte_width(result_.dtype);
    const std::int64_t most =
        std::min(2 + static_cast<std::int64_t>(ir::nominal(count(row_)) / columns_per_owner), spare_cores());
    const Size helpers = ir::min(ir::floor_div(instructions(), limits_.least_parallel_cost), most - 1);
    // Picking pays where this is not 0.
    const Size gain =
        ir::min(ir::floor_div(row_bytes, narrow_row_bytes), 1) +
        ir::min(ir::floor_div(result_.shape[layout_.axis] * row_bytes, own_cache_bytes), helpers);
    if (gain == 0) {
      in_order(lanes());
      return 1;
    }
    const bool always_gains = ir::provably_at_most(1, gain);
    const Size owners = (always_gains ? helpers : ir::min(helpers, gain * most)) + 1;
    const ir::Symbol owner = ir::make_index("owner", owners);
    builder_.grid(owner, owners);
    const auto own_rows = [&] { combine_rows_of(owner, owners, most); };
    // A masked store costs more than the few elements of a narrow row do one by one.
    const auto as_they_come = [&] { in_order(row_bytes.is_constant() ? lanes() : 1); };
    if (always_gains) {
      own_rows();
    } else {
      builder_.add(
          {kernel::If{{}, gain - 1, builder_.block(as_they_come), {}, builder_.block(own_rows), {}}});
    }
    return owners;
  }

  void combine_rows_of(const Size& owner, const Size& owners, std::int64_t most_owners) {
    const std::int64_t period =
        rows_per_turn * static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(most_owners)));
    const ir::Symbol share = ir::make_symbol({.name = "share"});
    bind(share, builder_.number(ir::ceil_div(ir::min(result_.shape[layout_.axis], period), owners)));

    const Picks picks{builder_.local(i64, scatter_block), builder_.local(i64, scatter_block)};
    for_each_block([&](const StageAxis& block) {
      const Size picked = pick(picks, block, {period, owner * share, share});
      const ir::Symbol next = ir::make_index("pick", scatter_block);
      loop({next, 0, picked}, [&] {
        turn_to(picks, ir::min(Size(next) + rows_ahead, picked - 1));
        prefetch_rows();
        turn_to(picks, next);
        nest(row_, [&] { combine(update()); }, lanes());
      });
    });
  }

  // The positions of one owner: `length` from `first` on, in every `period`, which is a power of two.
  struct Share {
    std::int64_t period;
    Size first;
    Size length;
  };

  // Two local arrays, which list the rows of updates that an owner takes and where each goes.
  struct Picks {
    int rows;
    int positions;
  };

  // Lists the rows of `block` that go to `share`, and returns how many they are.
  // Every row is written and only those count, since a branch would be mispredicted half of the time.
  Size pick(const Picks& picks, const StageAxis& block, const Share& share) {
    const ir::Symbol picked = ir::make_symbol({.name = "picked"});
    kernel::Accumulator tally{Op::add, builder_.number(0), builder_.fresh(i64), {}, builder_.fresh(i64)};
    kernel::Block body = builder_.block([&] {
      const Reg position = checked_position();
      bind(picked, tally.current);
      builder_.store(picks.rows, picked, builder_.number(block.symbol));
      builder_.store(picks.positions, picked, position);
      const Reg phase = builder_.compute(Op::bit_and, {position, builder_.number(share.period - 1)});
      const Reg is_own =
          is_below(builder_.compute(Op::sub, {phase, builder_.number(share.first)}), share.length);
      tally.next = builder_.compute(Op::add, {tally.current, builder_.cast(is_own, i64)});
    });
    builder_.add({kernel::Loop{block.symbol, block.begin, block.extent, 1, 1, {tally}, std::move(body)}});
    bind(picked, tally.result);
    return picked;
  }

  void turn_to(const Picks& picks, const Size& number) {
    bind(along_.symbol, builder_.load(picks.rows, number));
    bind(root_.start, builder_.load(picks.positions, number));
  }

  // Whether `element` lies in a row that a gather chooses.
  [[nodiscard]] bool is_gathered_row(const Element& element) const {
    const Size address = locate(element).offset;
    return (row_.empty() || ir::depends_on(address, row_.back().symbol)) &&
           std::ranges::any_of(stage_.elements, [&](const Element& move) {
             return move.start && ir::depends_on(address, move.start);
           });
  }

  // The update is computed only for its addresses, and the backend drops the rest as dead code.
  void prefetch_elements() {
    prefetch(root_);
    operand(2, [&](const Element& element) {
      if (is_gathered_row(element)) prefetch(element);
      return load(element);
    });
  }

  void prefetch_rows() {
    if (row_.empty()) return prefetch_elements();
    const std::int64_t per_line = prefetch_bytes / ir::byte_width(result_.dtype);
    const ir::Symbol line = ir::make_index("line", prefetched_lines);
    std::vector<StageAxis> start = row_;
    for (StageAxis& axis : start) axis.extent = ir::min(axis.extent, 1);
    start.back() = {line, 0, ir::min(ir::ceil_div(row_.back().extent, per_line), prefetched_lines)};
    const auto fetch = [&](const Size& column) {
      bind(row_.back().symbol, builder_.number(column));
      prefetch_elements();
    };
    if (!start.back().extent.is_constant()) return nest(start, [&] { fetch(Size(line) * per_line); });
    nest(std::span(start).first(start.size() - 1), [&] {
      for (std::int64_t i = 0; i < start.back().extent.constant(); ++i) fetch(i * per_line);
    });
  }

  Placement placement_;
  const Limits& limits_;
};

}  // namespace

Size lower_scatter(kernel::Builder& builder, const ir::Graph& graph, const Stage& stage, Placement placement,
                   const Limits& limits, const PlaceOf& place_of) {
  if (limits.gpu && placement != Placement::in_lanes) {
    lower_gpu_scatter(builder, graph, stage, placement, *limits.gpu, place_of);
    return 0;
  }
  return ScatterLowering(builder, graph, stage, placement, limits, place_of).run();
}

}  // namespace weft::jit
