#pragma once

#include <functional>

#include "jit/kernel/builder.h"
#include "jit/lower/place.h"

namespace weft::jit {

/// Totals in f64 for those keys of a scatter that take many updates. It counts the updates of each key as
/// they come, so the other keys cost one byte each, and its time and memory are bounded by the number of
/// updates.
class WideTotals {
 public:
  /// In the kernel's free symbols.
  struct Bounds {
    ir::Size keys;     ///< Each key is below this.
    ir::Size updates;  ///< How often route() runs.
    ir::Size width;    ///< The elements of one total.
    ir::Size totals;   ///< How many keys may get one.
  };

  /// Code that is given the place of a total.
  using OnTotal = std::function<void(const Place&)>;

  /// Declares and clears the tables. The first `narrow_updates` of a key get no total: a u8, up to
  /// ir::longest_scattered_f32_sum.
  WideTotals(kernel::Builder& builder, Bounds bounds, kernel::Reg narrow_updates, int lanes);

  /// Counts an update of `key`, and runs `narrow`, or else `wide` with the key's total. `open` must set a new
  /// total. Never inside lanes.
  void route(const ir::Size& key, const std::function<void()>& narrow, const OnTotal& open,
             const OnTotal& wide);
  /// Runs `body` for each key that took more updates than f32 should carry.
  void for_each_long(const std::function<void(const ir::Size& key, const Place& total)>& body);

 private:
  ir::Size bound(const char* name, kernel::Reg value);
  ir::Size entry_of(const ir::Size& key);
  kernel::Reg probe(const ir::Size& key);
  Place open_total(const ir::Size& key, const ir::Size& entry);

  kernel::Builder& builder_;
  Bounds bounds_;
  kernel::Reg narrow_updates_;
  ir::Size entries_;
  // Local arrays. The first three go by entry, and the next three by total.
  int counts_;
  int entry_keys_;
  int entry_totals_;
  int total_keys_;  // A last element counts the totals. A register for that would be missed in the loop.
  int total_counts_;
  int totals_;
};

/// Adds one to the u8 at `count`, which stops once is_long_count() holds.
void count_update(kernel::Builder& builder, const Place& count);
/// Whether so many updates are more than f32 should carry.
kernel::Reg is_long_count(kernel::Builder& builder, kernel::Reg count);

}  // namespace weft::jit
