#include "jit/lower/scatter/wide_totals.h"

#include "ir/index.h"
#include "ir/scatter.h"

namespace weft::jit {
namespace {

using ir::Op;
using ir::Size;
using kernel::Reg;

// With up to this many keys for each update, a key is its own entry. Any more are hashed.
constexpr std::int64_t entries_per_update = 8;
// A search starts within so many entries for each update. It passes one for each at most, so it need not
// wrap.
constexpr std::int64_t starts_per_update = 4;
// 2^64 over the golden ratio, which spreads keys of any stride.
constexpr auto hash_factor = static_cast<std::int64_t>(0x9e3779b97f4a7c15);

}  // namespace

WideTotals::WideTotals(kernel::Builder& builder, Bounds bounds, Reg narrow_updates, int lanes)
    : builder_(builder),
      bounds_(std::move(bounds)),
      narrow_updates_(narrow_updates),
      entries_(ir::min(bounds_.keys, bounds_.updates * entries_per_update)),
      counts_(builder.local(u8, entries_)),
      entry_keys_(
          builder.local(i64, entries_ == bounds_.keys ? 1 : bounds_.updates * (starts_per_update + 1))),
      entry_totals_(builder.local(u32, entries_)),
      total_keys_(builder.local(i64, bounds_.totals + 1)),
      total_counts_(builder.local(u8, bounds_.totals)),
      totals_(builder.local(f64, bounds_.totals * bounds_.width)) {
  const ir::Symbol entry = ir::make_index("entry", entries_);
  builder.add({kernel::Loop{entry, 0, entries_, lanes, 1, {}, builder.block([&] {
                              builder.store(counts_, entry, builder.number(0, u8));
                            })}});
  builder.store(total_keys_, bounds_.totals, builder.number(0));
}

void WideTotals::route(const Size& key, const std::function<void()>& narrow, const OnTotal& open,
                       const OnTotal& wide) {
  const Size entry = entry_of(key);
  const Reg count = builder_.load(counts_, entry);
  const auto count_one = [&] {
    builder_.store(counts_, entry, builder_.compute(Op::add, {count, builder_.number(1, u8)}));
  };
  kernel::If is_early{{}, builder_.compute(Op::less, {count, narrow_updates_}), {}, {}, {}, {}};
  is_early.yes = builder_.block([&] {
    count_one();
    narrow();
  });
  is_early.no = builder_.block([&] {
    kernel::If is_first{{}, builder_.compute(Op::equal, {count, narrow_updates_}), {}, {}, {}, {}};
    is_first.yes = builder_.block([&] {
      count_one();
      open(open_total(key, entry));
    });
    builder_.add({std::move(is_first)});
    const Size total = bound("total", builder_.load(entry_totals_, entry));
    count_update(builder_, {total_counts_, total});
    wide({totals_, total * bounds_.width});
  });
  builder_.add({std::move(is_early)});
}

void WideTotals::for_each_long(const std::function<void(const Size&, const Place&)>& body) {
  const Size opened = bound("opened", builder_.load(total_keys_, bounds_.totals));
  const ir::Symbol total = ir::make_index("total", bounds_.totals);
  const auto if_long = [&] {
    kernel::If is_long{{}, is_long_count(builder_, builder_.load(total_counts_, total)), {}, {}, {}, {}};
    is_long.yes = builder_.block([&] {
      body(bound("key", builder_.load(total_keys_, total)), {totals_, Size(total) * bounds_.width});
    });
    builder_.add({std::move(is_long)});
  };
  builder_.add({kernel::Loop{total, 0, opened, 1, 1, {}, builder_.block(if_long)}});
}

Size WideTotals::bound(const char* name, Reg value) {
  const ir::Symbol symbol = ir::make_symbol({.name = name});
  builder_.add({kernel::Bind{symbol, builder_.cast(value, i64)}});
  return symbol;
}

Size WideTotals::entry_of(const Size& key) {
  if (entries_ == bounds_.keys) return key;
  kernel::If is_hashed{
      builder_.fresh(i64), bounds_.updates * entries_per_update - bounds_.keys, {}, {}, {}, {}};
  is_hashed.yes = builder_.block([&] { is_hashed.yes_value = probe(key); });
  is_hashed.no = builder_.block([&] { is_hashed.no_value = builder_.number(key); });
  const Reg entry = is_hashed.result;
  builder_.add({std::move(is_hashed)});
  return bound("entry", entry);
}

// Finds the entry of `key`, or takes a free one, which has a count of 0.
Reg WideTotals::probe(const Size& key) {
  const Reg wanted = builder_.number(key);
  const auto high_half_of_product = [&](Reg a, const Size& b) {
    const Reg product = builder_.compute(Op::mul, {a, builder_.number(b, u64)});
    return builder_.compute(Op::shift_right, {product, builder_.number(32, u64)});
  };
  const Reg hash = high_half_of_product(builder_.cast(wanted, u64), hash_factor);
  const Size start = bound("start", high_half_of_product(hash, bounds_.updates * starts_per_update));

  kernel::While search{ir::make_symbol({.name = "passed"}), {}, {}, {}};
  const Size entry = start + search.index;
  search.test = builder_.block([&] {
    kernel::If is_taken{
        builder_.fresh(bool_), builder_.cast(builder_.load(counts_, entry), bool_), {}, {}, {}, {}};
    is_taken.yes = builder_.block([&] {
      is_taken.yes_value = builder_.compute(Op::not_equal, {builder_.load(entry_keys_, entry), wanted});
    });
    is_taken.no = builder_.block([&] { is_taken.no_value = builder_.number(0, bool_); });
    search.go = is_taken.result;
    builder_.add({std::move(is_taken)});
  });
  builder_.add({std::move(search)});
  builder_.store(entry_keys_, entry, wanted);
  return builder_.number(entry);
}

Place WideTotals::open_total(const Size& key, const Size& entry) {
  const Size total = bound("total", builder_.load(total_keys_, bounds_.totals));
  builder_.store(total_keys_, bounds_.totals, builder_.number(total + 1));
  builder_.store(entry_totals_, entry, builder_.number(total, u32));
  builder_.store(total_keys_, total, builder_.number(key));
  builder_.store(total_counts_, total, narrow_updates_);
  return {totals_, total * bounds_.width};
}

void count_update(kernel::Builder& builder, const Place& count) {
  const Reg before = builder.compute(Op::minimum, {builder.load(count.memory, count.offset),
                                                   builder.number(ir::longest_scattered_f32_sum, u8)});
  builder.store(count.memory, count.offset, builder.compute(Op::add, {before, builder.number(1, u8)}));
}

Reg is_long_count(kernel::Builder& builder, Reg count) {
  return builder.compute(Op::less,
                         {builder.number(ir::longest_scattered_f32_sum, builder.dtype(count)), count});
}

}  // namespace weft::jit
