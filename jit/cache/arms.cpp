#include "jit/cache/arms.h"

#include <fmt/format.h>

#include <limits>

#include "jit/cache/miss.h"

namespace weft::jit {

Arms::Arms(RangeChooser chooser, std::vector<ir::Size> sizes, Arm first)
    : chooser_(std::move(chooser)),
      sizes_(std::move(sizes)),
      arms_{std::make_unique<Arm>(std::move(first))} {}

const Arm* Arms::find(const SizeRanges& ranges) const {
  for (const auto& arm : std::span(arms_).first(count_)) {
    if (arm->ranges == ranges) return arm.get();
  }
  return nullptr;
}

const Executable& Arms::find_or_compile(
    std::span<const std::int64_t> slots,
    FunctionRef<Arm(const SizeRanges&, std::vector<ir::Size>)> compile) const {
  const SizeRanges ranges = chooser_.choose(slots);
  const Arm* first = arms_.front().get();
  const Arm* arm = find(ranges);
  if (arm == nullptr && !is_banned() && count_ < arms_.size()) {
    const std::lock_guard turn(compiling_);
    arm = find(ranges);
    if (arm == nullptr && count_ < arms_.size()) {
      arms_[count_] = std::make_unique<Arm>(compile(ranges, narrow(sizes_, ranges, slots)));
      arm = arms_[count_++].get();
    }
  }
  // An arm was typed at the sizes of one call, and may rely on two of them that happened to be equal.
  return *(arm != nullptr && (arm == first || arm->pattern.matches(slots)) ? arm : first)->executable;
}

std::vector<ir::Size> narrow(std::vector<ir::Size> sizes, const SizeRanges& ranges,
                             std::span<const std::int64_t> slots) {
  std::map<int, ir::Size> made;
  const ir::Substitution renew = [&](const ir::Symbol& symbol) -> std::optional<ir::Size> {
    if (const auto known = made.find(symbol->slot); known != made.end()) return known->second;
    const auto* range = std::ranges::find(ranges, symbol->slot, &SizeRange::slot);
    if (range != ranges.end() && range->least == range->most) return range->least;
    ir::SymbolInfo info = *symbol;
    info.value = slots[symbol->slot];
    info.typical = range != ranges.end() ? range->typical : ir::usual_extent;
    if (range != ranges.end() && range->is_short()) {
      info.least = range->least;
      info.most = range->most;
    }
    return made[symbol->slot] = ir::make_symbol(std::move(info));
  };
  for (ir::Size& size : sizes) size = ir::substitute(size, renew);
  return sizes;
}

std::string describe(const SizeRanges& ranges, FunctionRef<std::string(int)> name) {
  std::vector<std::string> parts;
  for (const auto& [slot, least, most, typical] : ranges) {
    const std::string end = most == std::numeric_limits<std::int64_t>::max() ? " or more"
                            : most > least                                   ? fmt::format(" to {}", most)
                                                                             : "";
    parts.push_back(fmt::format("{} is {}{}", name(slot), least, end));
  }
  return parts.empty() ? "no size is unusual enough to matter" : fmt::to_string(fmt::join(parts, ", and "));
}

}  // namespace weft::jit
