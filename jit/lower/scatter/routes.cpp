#include "jit/lower/scatter/routes.h"

#include <limits>

#include "ir/index.h"
#include "jit/target/partition.h"

namespace weft::jit {
namespace {

using ir::Op;
using ir::Size;
using kernel::Reg;

// Picking keeps its count in a register, and so costs a third of what sorting by counts in memory does.
constexpr std::int64_t most_picking_owners = 2;
// In instructions, for one update.
constexpr std::int64_t sorting_cost = 24;
// A block has some entries for each owner, and its list stays in L1.
constexpr std::int64_t shortest_routed_block = 1024;
constexpr std::int64_t longest_routed_block = 4096;
// A hub has more terms among so many updates than a sum in f32 may, so no short sum is regrouped.
constexpr std::int64_t sampled_updates = 256;
// Rows lie anywhere, so each is asked for this many updates ahead.
constexpr std::int64_t rows_ahead = 36;

// Lists gain from their length, so there are no spare blocks.
std::int64_t routed_block(const Size& updates, const Machine& machine) {
  return std::min(
      fixed_block({2 * updates, sorting_cost, shortest_routed_block, longest_routed_block}, machine),
      longest_routed_block);
}

}  // namespace

Routes::Routes(kernel::Builder& builder, const ScatterElements& scatter, Owners owners, bool combines_hubs,
               const Machine& machine)
    : ScatterElements(builder, scatter),
      owners_(owners),
      combines_hubs_(combines_hubs),
      lanes_(machine.lanes(ir::byte_width(result_.dtype))),
      length_(routed_block(count(routed()), machine)),
      blocks_(ir::ceil_div(count(routed()), length_)) {
  if (owners.count <= most_picking_owners) {
    // Declared first, so that it lies on the stack. What lies behind a list is harmless, which spares the
    // prefetch a test.
    const NestAxis all{ir::make_symbol({.name = "i"}), 0, 2 * (length_ + rows_ahead)};
    picked_ = builder.local(entry_type(), all.extent);
    loop(all, [&] { builder_.store(picked_, all.symbol, builder_.number(0, entry_type())); }, lanes_);
    return;
  }
  kernel::Builder& prologue = builder.add_prologue(ir::min(count(routed()), length_) * sorting_cost);
  lists_ = builder.hand_over({entry_type(), {count(outer_) * blocks_, owners.count + 3 + 2 * length_}});
  if (combines_hubs) hub_rows_ = builder.hand_over({result_.dtype, {count(outer_) * blocks_, count(row_)}});
  Routes(prologue, *this).sort_block();
}

Routes::Routes(kernel::Builder& prologue, const Routes& same)
    : ScatterElements(prologue, same),
      owners_(same.owners_),
      combines_hubs_(same.combines_hubs_),
      lanes_(same.lanes_),
      length_(same.length_),
      blocks_(same.blocks_),
      lists_(same.lists_),
      hub_rows_(same.hub_rows_) {}

void Routes::for_each_row(const Size& owner, const Emit& prefetch, const OnRow& apply) {
  const ir::Symbol next = ir::make_symbol({.name = "next"});
  loop({number_, 0, blocks_}, [&] {
    const Size hub =
        picks() ? find_hub() : bound("hub", builder_.load(lists_, start_of(owners_.count + 2)), false);
    const List list = picks() ? pick_own(owner, hub) : sorted(owner);
    const Size lead = bound("lead", builder_.number(ir::min(rows_ahead, list.entries)));
    const auto prefetch_at = [&](const Size& number) {
      turn_to(list, number);
      prefetch();
    };
    loop({next, 0, lead}, [&] { prefetch_at(next); });
    loop({next, 0, list.entries}, [&] {
      prefetch_at(picks() ? Size(next) + rows_ahead : ir::min(Size(next) + rows_ahead, list.entries - 1));
      turn_to(list, next);
      apply([&] { return update(); });
    });
    if (!combines_hubs_) return;
    const Size distance =
        bound("distance", builder_.compute(Op::abs, {builder_.number(owners_.of(hub) - owner)}));
    branch(distance - ir::min(hub + 1, 1), [&] {
      const Place row = picks() ? Place{builder_.local(result_.dtype, count(row_))}
                                : Place{hub_rows_, block() * count(row_)};
      if (picks()) combine_hub({{picked_}, bound("picked", pick([&] { return is_at(hub); }))}, row);
      bind(position_, builder_.number(hub));
      apply([&] { return builder_.load(row.memory, row.offset + offset_in(row_)); });
    });
  });
}

// A narrow list leaves more of the cache to the rows.
DType Routes::entry_type() const {
  const Size largest = ir::max(count(routed()), result_.shape[layout_.axis]);
  return ir::provably_at_most(largest, std::numeric_limits<std::int32_t>::max()) ? i32 : i64;
}

NestAxis Routes::updates_in_block() const {
  const Size begin = Size(number_) * length_;
  return {ir::make_index("update", count(routed())), begin, ir::min(length_, count(routed()) - begin)};
}

Size Routes::start_of(const Size& list) const { return block() * (owners_.count + 3 + 2 * length_) + list; }

// Only one position is tried, which is the likelier to be the hub the more that matters.
Size Routes::find_hub() {
  if (!combines_hubs_) return -1;
  const NestAxis sample{along_.symbol, Size(number_) * length_,
                        ir::min(sampled_updates, updates_in_block().extent)};
  bind(along_.symbol, builder_.number(sample.begin + ir::floor_div(sample.extent, 2)));
  const Reg candidate = checked_position();
  const Reg matches =
      count_where(sample, [&](Reg) { return builder_.compute(Op::equal, {position(), candidate}); }, lanes_);
  const Reg is_hub = builder_.compute(Op::less, {builder_.number(ir::longest_scattered_f32_sum), matches});
  return bound("hub", builder_.compute(Op::where, {is_hub, candidate, builder_.number(-1)}), false);
}

Reg Routes::is_at(const Size& hub) {
  return builder_.compute(Op::equal, {builder_.number(position_), builder_.number(hub)});
}

Reg Routes::list_of_update(const Size& hub) {
  return builder_.compute(
      Op::where, {is_at(hub), builder_.number(owners_.count), builder_.number(owners_.of(position_))});
}

void Routes::read_update(const Size& update) {
  bind_point(routed(), update);
  bind(position_, checked_position());
}

void Routes::write_entry(const Place& list, const Size& number, const Size& update) {
  builder_.store(list.memory, list.offset + 2 * number, builder_.number(update, entry_type()));
  builder_.store(list.memory, list.offset + 2 * number + 1, builder_.number(position_, entry_type()));
}

void Routes::turn_to(const List& list, const Size& number) {
  const Size entry = list.first.offset + 2 * number;
  bind_point(routed(), bound("update", builder_.load(list.first.memory, entry)));
  bind(position_, builder_.cast(builder_.load(list.first.memory, entry + 1), i64));
}

// Every entry is written and only some count, since a branch would be mispredicted half of the time.
Reg Routes::pick(const std::function<Reg()>& is_wanted) {
  const NestAxis updates = updates_in_block();
  return count_where(updates, [&](Reg so_far) {
    read_update(updates.symbol);
    write_entry({picked_}, bound("picked", so_far), updates.symbol);
    return is_wanted();
  });
}

// Most blocks have no hub, and then one bit of a position tells its owner.
Routes::List Routes::pick_own(const Size& owner, const Size& hub) {
  const auto has_own_bit = [&] {
    const Reg bit = builder_.compute(
        Op::bit_and, {builder_.number(position_), builder_.number((owners_.count - 1) * owners_.turn)});
    return builder_.compute(Op::equal, {bit, builder_.number(owner * owners_.turn)});
  };
  const auto is_listed = [&] {
    return builder_.compute(Op::equal, {list_of_update(hub), builder_.number(owner)});
  };
  kernel::If has_no_hub{builder_.fresh(i64), hub, {}, {}, {}, {}};
  has_no_hub.yes = builder_.block([&] { has_no_hub.yes_value = pick(has_own_bit); });
  has_no_hub.no = builder_.block([&] { has_no_hub.no_value = pick(is_listed); });
  const Reg picked = has_no_hub.result;
  builder_.add({std::move(has_no_hub)});
  return {{picked_}, bound("picked", picked)};
}

Routes::List Routes::sorted(const Size& list) {
  const Size begin = bound("begin", builder_.load(lists_, start_of(list)));
  const Size end = bound("end", builder_.load(lists_, start_of(list + 1)));
  return {{lists_, start_of(owners_.count + 3) + 2 * begin}, end - begin};
}

void Routes::sort_block() {
  for (const NestAxis& axis : outer_) builder_.grid(axis.symbol, axis.extent);
  builder_.grid(number_, blocks_);
  const Size hub = find_hub();
  builder_.store(lists_, start_of(owners_.count + 2), builder_.number(hub, entry_type()));

  const NestAxis lists{ir::make_index("list", owners_.count + 2), 0, owners_.count + 2};
  const NestAxis updates = updates_in_block();
  const int cursors = builder_.local(i64, lists.extent + 1);
  const auto advance = [&](const Size& list, Reg by) {
    const Reg before = builder_.load(cursors, list);
    builder_.store(cursors, list, builder_.compute(Op::add, {before, by}));
    return before;
  };
  loop(lists, [&] { builder_.store(cursors, lists.symbol, builder_.number(0)); });
  builder_.store(cursors, lists.extent, builder_.number(0));
  loop(updates, [&] {
    read_update(updates.symbol);
    advance(bound("own", list_of_update(hub)) + 1, builder_.number(1));
  });
  loop(lists, [&] {
    const Reg start = builder_.load(cursors, lists.symbol);
    builder_.store(lists_, start_of(lists.symbol), builder_.cast(start, entry_type()));
    advance(Size(lists.symbol) + 1, start);
  });
  loop(updates, [&] {
    read_update(updates.symbol);
    const Size place = bound("place", advance(bound("own", list_of_update(hub)), builder_.number(1)));
    write_entry({lists_, start_of(owners_.count + 3)}, place, updates.symbol);
  });
  if (combines_hubs_)
    branch(-hub - 1, [&] { combine_hub(sorted(owners_.count), {hub_rows_, block() * count(row_)}); });
}

void Routes::combine_hub(const List& list, const Place& row) {
  const Op op = ir::folding_op(layout_.combine);
  const DType wide = is_long_sum() ? f64 : result_.dtype;
  const int total = builder_.local(wide, count(row_));
  const Size column = offset_in(row_);
  const auto along_row = [&](const Emit& body) { nest(row_, body, lanes_); };
  along_row([&] { builder_.store(total, column, builder_.number(ir::identity(op, wide).bits, wide)); });
  const ir::Symbol next = ir::make_index("next", length_);
  loop({next, 0, list.entries}, [&] {
    turn_to(list, next);
    along_row([&] {
      builder_.store(total, column,
                     builder_.compute(op, {builder_.load(total, column), builder_.cast(update(), wide)}));
    });
  });
  along_row([&] {
    builder_.store(row.memory, row.offset + column,
                   builder_.cast(builder_.load(total, column), result_.dtype));
  });
}

}  // namespace weft::jit
