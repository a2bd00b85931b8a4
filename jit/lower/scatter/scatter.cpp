// The scattered axis is always walked in order, and threads and lanes only ever take different destinations.
// So every element meets its updates in one order, and the bits depend on no choice made here.
//
// An element that takes over 32 terms of f32 gets their total in f64. A small or crowded destination keeps
// one for every element. In any other, a row gets one only once it needs it, since f64 would double the
// traffic.
#include "jit/lower/scatter/scatter.h"

#include <algorithm>
#include <bit>
#include <limits>
#include <ranges>

#include "jit/lower/scatter/elements.h"
#include "jit/lower/scatter/wide_totals.h"

namespace weft::jit {
namespace {

using ir::Op;
using ir::Size;
using kernel::Reg;

// How many updates along the axis are picked out, or computed, before they are applied.
constexpr std::int64_t scatter_block = 4096;
// Rows lie anywhere, so the first lines of each are asked for this many updates ahead. The hardware follows
// a longer row by itself.
constexpr std::int64_t rows_ahead = 36;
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
  ScatterLowering(kernel::Builder& builder, const ir::Graph& graph, const LoopNest& nest, Placement placement,
                  const Machine& machine, const PlaceOf& place_of)
      : ScatterElements(builder, graph, nest, place_of), placement_(placement), machine_(machine) {}

  Size run() {
    Size shares = 1;
    if (placement_ != Placement::own_kernel) {
      nest(outer_, [&] { in_order(lanes()); });
    } else {
      for (const NestAxis& axis : outer_) builder_.grid(axis.symbol, axis.extent);
      if (is_dear_element() || ir::provably_at_most(update_elements_, few_updates)) {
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
    return placement_ == Placement::in_lanes ? 1 : machine_.lanes(ir::byte_width(result_.dtype));
  }

  [[nodiscard]] const Size& positions() const { return result_.shape[layout_.axis]; }

  // For one position of the outer axes.
  [[nodiscard]] Size instructions() const {
    const std::int64_t each = nest_.cost + ir::info(Op::scatter).cost;
    return along_.extent * (ir::ceil_div(count(row_), moves_whole_rows_ ? lanes() : 1) * each + row_overhead);
  }

  // How many threads may share one position of the outer axes.
  [[nodiscard]] std::int64_t spare_cores() const {
    return std::max<std::int64_t>(
        static_cast<std::int64_t>(machine_.cores / std::max(ir::nominal(count(outer_)), 1.0)), 1);
  }

  void loop(const NestAxis& axis, const Emit& body, int lanes = 1) {
    builder_.add({kernel::Loop{axis.symbol, axis.begin, axis.extent, lanes, 1, {}, builder_.block(body)}});
  }

  void nest(std::span<const NestAxis> axes, const Emit& body, int innermost_lanes = 1) {
    if (axes.empty()) return body();
    loop(
        axes.front(), [&] { nest(axes.subspan(1), body, innermost_lanes); },
        axes.size() == 1 ? innermost_lanes : 1);
  }

  // Calls `body` with each block of the scattered axis.
  void for_each_block(const std::function<void(const NestAxis&)>& body) {
    const Size blocks = ir::ceil_div(along_.extent, scatter_block);
    const ir::Symbol block = ir::make_index("block", blocks);
    const Size begin = Size(block) * scatter_block;
    loop({block, 0, blocks},
         [&] { body({along_.symbol, begin, ir::min(scatter_block, along_.extent - begin)}); });
  }

  void prefetch(const Place& place) { builder_.add({kernel::Prefetch{place.memory, place.offset}}); }

  [[nodiscard]] bool is_dear_element() const { return row_.empty() && nest_.cost > dearest_scalar_update; }

  // The axes along which the index is the same, and those along which it varies. One of the two is empty.
  [[nodiscard]] std::span<const NestAxis> together() const {
    return std::span(row_).first(moves_whole_rows_ ? row_.size() : 0);
  }
  [[nodiscard]] std::span<const NestAxis> apart() const { return std::span(row_).subspan(together().size()); }

  // Where the current point of `axes` comes among all of them.
  static Size offset_in(std::span<const NestAxis> axes) {
    Size offset = 0;
    for (const NestAxis& axis : axes) offset = offset * axis.extent + axis.symbol - axis.begin;
    return offset;
  }

  // From this many updates for each position on, totals for all cost less than counting does.
  [[nodiscard]] Size crowd() const {
    return ir::max(ir::min(count(together()), ir::longest_scattered_f32_sum), 1);
  }

  // Lanes over a batch cannot branch apart, and their items are small.
  [[nodiscard]] bool totals_all_elements() const {
    return placement_ == Placement::in_lanes || ir::provably_at_most(result_.elements(), few_updates) ||
           ir::provably_at_most(positions() * crowd(), along_.extent);
  }

  // Runs `updates`, which calls apply(), with the totals that a long sum needs. If others write rows of the
  // destination meanwhile, `is_own` tells the positions of this one.
  void with_totals(const Emit& updates, const std::function<Reg(Reg)>& is_own = {}) {
    if (!is_long_sum()) return updates();
    totals_all_elements() ? with_all_totals(updates, is_own) : with_some_totals(updates);
  }

  void with_all_totals(const Emit& updates, const std::function<Reg(Reg)>& is_own) {
    all_totals_ = builder_.local(f64, positions() * most_columns_);
    all_counts_ = builder_.local(u8, positions() * keys_per_row());
    const auto for_each_element = [&](const Emit& body) {
      const Emit row = [&] { nest(row_, body, lanes()); };
      const Emit row_if_own = [&] {
        builder_.add(
            {kernel::If{{}, is_own(builder_.number(root_.starts.front())), builder_.block(row), {}, {}, {}}});
      };
      const bool has_lanes = row_.empty() && !is_own && positions() != 1;
      loop({root_.starts.front(), 0, positions()}, is_own ? row_if_own : row, has_lanes ? lanes() : 1);
    };
    const ir::Symbol key = ir::make_index("key", positions() * keys_per_row());
    loop({key, 0, positions() * keys_per_row()},
         [&] { builder_.store(all_counts_, key, builder_.number(0, u8)); });
    for_each_element([&] { start_total(own_total()); });
    updates();
    for_each_element(
        [&] { finish_total(own_total(), is_long_count(builder_, builder_.load(all_counts_, own_key()))); });
    all_totals_.reset();
  }

  [[nodiscard]] Place own_total() const {
    return {*all_totals_, root_.starts.front() * most_columns_ + offset_in(row_)};
  }

  void with_some_totals(const Emit& updates) {
    const Size width = count(together());
    const Size keys = positions() * keys_per_row();
    const Size routed = along_.extent * keys_per_row();
    const Size few = ir::min(routed, ir::floor_div(few_updates, ir::max(width, 1)));
    const Size totals = ir::min(keys, ir::max(ir::floor_div(routed, crowd()), few));
    some_totals_.emplace(builder_, WideTotals::Bounds{keys, routed, width, totals}, narrow_updates(),
                         lanes());
    updates();
    some_totals_->for_each_long([&](const Size& key, const Place& total) {
      Size rest = ir::floor_mod(key, keys_per_row());
      bind(root_.starts.front(), builder_.number(ir::floor_div(key, keys_per_row())));
      for (const NestAxis& axis : apart() | std::views::reverse) {
        bind(axis.symbol, builder_.number(axis.begin + ir::floor_mod(rest, axis.extent)));
        rest = ir::floor_div(rest, axis.extent);
      }
      nest(together(), [&] { finish_total(in_row(total), builder_.number(1, bool_)); }, lanes());
    });
    some_totals_.reset();
  }

  // Updates are counted by key, which is a row or, if the index varies along that, an element.
  [[nodiscard]] Size keys_per_row() const { return moves_whole_rows_ ? 1 : most_columns_; }
  [[nodiscard]] Size own_key() const { return root_.starts.front() * keys_per_row() + offset_in(apart()); }
  [[nodiscard]] Place in_row(const Place& row) const {
    return {row.memory, row.offset + offset_in(together())};
  }

  // How many updates a key takes before it gets a total: none, where there is room for the totals of all.
  Reg narrow_updates() {
    const auto at_most = [&](const Size& a, const Size& b) {
      return builder_.compute(Op::less_equal, {builder_.number(a), builder_.number(b)});
    };
    const Reg has_room = builder_.compute(
        Op::bit_or, {at_most(positions() * crowd(), along_.extent), at_most(update_elements_, few_updates)});
    const Reg is_long = at_most(ir::longest_scattered_f32_sum + 1, along_.extent);
    return builder_.compute(Op::where,
                            {builder_.compute(Op::bit_and, {has_room, is_long}), builder_.number(0, u8),
                             builder_.number(ir::longest_scattered_f32_sum, u8)});
  }

  // Applies `value` at the position that is bound: all of its row, if the index is the same along that.
  void apply(const std::function<Reg()>& value, int row_lanes) {
    const auto along_row = [&](const Emit& body) { nest(together(), body, row_lanes); };
    const Emit directly = [&] { along_row([&] { combine(value()); }); };
    if (all_totals_) {
      count_update(builder_, {all_counts_, own_key()});
      along_row([&] { add_to_both(own_total(), value()); });
    } else if (some_totals_) {
      some_totals_->route(
          own_key(), directly, [&](const Place& total) { along_row([&] { start_total(in_row(total)); }); },
          [&](const Place& total) { along_row([&] { add_to_both(in_row(total), value()); }); });
    } else {
      directly();
    }
  }

  void in_order(int row_lanes) {
    with_totals([&] {
      if (is_dear_element() && lanes() > 1) return computed_in_lanes();
      const Emit apply_next = [&] {
        bind(root_.starts.front(), checked_position());
        apply([&] { return update(); }, row_lanes);
      };
      loop(along_, [&] { nest(apart(), apply_next, some_totals_ ? 1 : row_lanes); });
    });
  }

  // Single elements may meet, so they are combined one by one, but a block of them is computed together.
  void computed_in_lanes() {
    const int updates = builder_.local(result_.dtype, scatter_block);
    for_each_block([&](const NestAxis& block) {
      const Size slot = block.symbol - block.begin;
      loop(block, [&] { builder_.store(updates, slot, update()); }, lanes());
      loop(block, [&] {
        bind(root_.starts.front(), checked_position());
        apply([&] { return builder_.load(updates, slot); }, 1);
      });
    });
  }

  // Returns the number of owners.
  Size by_owners_of_columns() {
    NestAxis& columns = row_.back();
    const Size share =
        ir::max(ir::ceil_div(columns.extent, spare_cores() * column_granule), 1) * column_granule;
    const Size owners = ir::ceil_div(columns.extent, share);
    const ir::Symbol owner = ir::make_index("owner", owners);
    builder_.grid(owner, owners);
    most_columns_ = count(std::span(row_).first(row_.size() - 1)) * ir::min(share, columns.extent);
    const NestAxis all = std::exchange(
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
    const Size helpers = ir::min(ir::floor_div(instructions(), machine_.launch_cost), most - 1);
    // Picking pays where this is not 0.
    const Size gain = ir::min(ir::floor_div(row_bytes, narrow_row_bytes), 1) +
                      ir::min(ir::floor_div(positions() * row_bytes, own_cache_bytes), helpers);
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
    bind(share, builder_.number(ir::ceil_div(ir::min(positions(), period), owners)));
    const Share own{period, owner * share, share};
    // Declared first, so that they lie on the stack.
    const Picks picks{list_of_picks(along_.extent), list_of_picks(positions())};
    with_totals([&] { combine_rows_in(own, picks); }, [&](Reg position) { return lies_in(own, position); });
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

  Reg lies_in(const Share& share, Reg position) {
    const Reg phase = builder_.compute(Op::bit_and, {position, builder_.number(share.period - 1)});
    return is_below(builder_.compute(Op::sub, {phase, builder_.number(share.first)}), share.length);
  }

  // A local array for numbers below `limit`. A narrow one leaves more of the cache to the rows.
  int list_of_picks(const Size& limit) {
    const bool is_narrow = ir::provably_at_most(limit, std::numeric_limits<std::int32_t>::max());
    return builder_.local(is_narrow ? i32 : i64, scatter_block + rows_ahead);
  }

  void write_pick(const Picks& picks, const Size& number, const Size& row, Reg position) {
    builder_.store(picks.rows, number, builder_.number(row, builder_.memory(picks.rows).dtype));
    builder_.store(picks.positions, number, builder_.cast(position, builder_.memory(picks.positions).dtype));
  }

  void combine_rows_in(const Share& share, const Picks& picks) {
    for_each_block([&](const NestAxis& block) {
      const Size picked = pick(picks, block, share);
      // Harmless entries after the last spare the prefetch a test.
      const ir::Symbol spare = ir::make_index("spare", rows_ahead);
      loop({spare, 0, rows_ahead},
           [&] { write_pick(picks, picked + spare, block.begin, builder_.number(0)); });
      const ir::Symbol next = ir::make_index("pick", scatter_block);
      loop({next, 0, picked}, [&] {
        turn_to(picks, Size(next) + rows_ahead);
        prefetch_rows();
        turn_to(picks, next);
        apply([&] { return update(); }, lanes());
      });
    });
  }

  // Lists the rows of `block` that go to `share`, and returns how many they are.
  // Every row is written and only those count, since a branch would be mispredicted half of the time.
  Size pick(const Picks& picks, const NestAxis& block, const Share& share) {
    const ir::Symbol picked = ir::make_symbol({.name = "picked"});
    kernel::Accumulator tally{Op::add, builder_.number(0), builder_.fresh(i64), {}, builder_.fresh(i64)};
    kernel::Block body = builder_.block([&] {
      const Reg position = checked_position();
      bind(picked, tally.current);
      write_pick(picks, picked, block.symbol, position);
      tally.next = builder_.compute(Op::add, {tally.current, builder_.cast(lies_in(share, position), i64)});
    });
    builder_.add({kernel::Loop{block.symbol, block.begin, block.extent, 1, 1, {tally}, std::move(body)}});
    bind(picked, tally.result);
    return picked;
  }

  void turn_to(const Picks& picks, const Size& number) {
    bind(along_.symbol, builder_.cast(builder_.load(picks.rows, number), i64));
    bind(root_.starts.front(), builder_.cast(builder_.load(picks.positions, number), i64));
  }

  // Whether `element` lies in a row that a gather chooses.
  [[nodiscard]] bool is_gathered_row(const Element& element) const {
    const Size address = locate(element).offset;
    return (row_.empty() || ir::depends_on(address, row_.back().symbol)) &&
           std::ranges::any_of(nest_.elements, [&](const Element& move) {
             return std::ranges::any_of(
                 move.starts, [&](const ir::Symbol& start) { return ir::depends_on(address, start); });
           });
  }

  // The update is computed only for its addresses, and the backend drops the rest as dead code.
  void prefetch_elements() {
    prefetch(locate(root_));
    if (all_totals_) prefetch(own_total());
    operand(2, [&](const Element& element) {
      if (is_gathered_row(element)) prefetch(locate(element));
      return load(element);
    });
  }

  void prefetch_rows() {
    if (row_.empty()) return prefetch_elements();
    const std::int64_t per_line = prefetch_bytes / ir::byte_width(all_totals_ ? f64 : result_.dtype);
    const ir::Symbol line = ir::make_index("line", prefetched_lines);
    std::vector<NestAxis> start = row_;
    for (NestAxis& axis : start) axis.extent = ir::min(axis.extent, 1);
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
  const Machine& machine_;
  Size update_elements_ = along_.extent * count(row_);  // For one position of the outer axes.
  Size most_columns_ = count(row_);                     // The elements of a row that one thread takes.
  // While a long sum is emitted, one of these is set.
  std::optional<int> all_totals_;  // A local array.
  std::optional<WideTotals> some_totals_;
  int all_counts_ = -1;  // A local array that goes with all_totals_.
};

}  // namespace

Size lower_scatter(kernel::Builder& builder, const ir::Graph& graph, const LoopNest& nest,
                   Placement placement, const Machine& machine, const PlaceOf& place_of) {
  return ScatterLowering(builder, graph, nest, placement, machine, place_of).run();
}

}  // namespace weft::jit
