#pragma once

#include <array>
#include <atomic>
#include <mutex>

#include "jit/cache/size_ranges.h"
#include "jit/cache/variants.h"

namespace weft::jit {

/// A graph as it is compiled for some ranges of its sizes.
struct Arm {
  SizeRanges ranges;
  Pattern pattern;  ///< The calls that it is right for, which are all of its plan's if it fixes no size.
  std::unique_ptr<Executable> executable{};
};

/// A cached plan: one arm for each range of sizes that has been needed. Any thread may use it.
class Arms {
 public:
  /// `first` fixes no size. `sizes` are what other arms start from: see narrow().
  Arms(RangeChooser chooser, std::vector<ir::Size> sizes, Arm first);

  /// What runs a call with these slots. If its arm is missing it is compiled, unless that is forbidden or
  /// there are too many, and then the first stands in.
  [[nodiscard]] const Executable& find_or_compile(
      std::span<const std::int64_t> slots,
      FunctionRef<Arm(const SizeRanges&, std::vector<ir::Size>)> compile) const;

 private:
  [[nodiscard]] const Arm* find(const SizeRanges& ranges) const;

  RangeChooser chooser_;
  std::vector<ir::Size> sizes_;
  // Evicting single arms would have sizes that keep changing compile for ever. So these are only added to,
  // and a call finds one with no lock.
  mutable std::array<std::unique_ptr<const Arm>, 64> arms_;
  mutable std::atomic<std::size_t> count_ = 1;
  mutable std::mutex compiling_;
};

/// `sizes` with a constant or a new symbol for each symbol, as `ranges` ask, and the values in `slots`.
std::vector<ir::Size> narrow(std::vector<ir::Size> sizes, const SizeRanges& ranges,
                             std::span<const std::int64_t> slots);

/// Such as "axis 1 of the input f32[8,3] is 3", with `name` for each slot.
std::string describe(const SizeRanges& ranges, FunctionRef<std::string(int)> name);

}  // namespace weft::jit
