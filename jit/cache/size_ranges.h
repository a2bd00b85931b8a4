#pragma once

#include <map>
#include <set>

#include "jit/target/backend.h"
#include "jit/target/machine.h"

// Which arm of a plan a call runs. That is a function of its sizes alone, so a call gives the same bits
// whatever came before it.
namespace weft::jit {

/// The values of one symbol that an arm is planned for.
struct SizeRange {
  int slot = 0;
  std::int64_t least = 0;
  std::int64_t most = 0;  ///< If it equals `least`, the symbol becomes that constant.
  std::int64_t typical = 0;

  /// The code for such a range relies on its ends, and is wrong for other values.
  [[nodiscard]] bool is_short() const { return typical < ir::usual_extent; }

  friend bool operator==(const SizeRange&, const SizeRange&) = default;
};

/// What names an arm. All other symbols stay at ir::usual_extent.
using SizeRanges = detail::SmallVector<SizeRange, 4>;

/// Knows how much work hangs on each symbol of a graph, and gives one a range only where that repays an arm.
class RangeChooser {
 public:
  /// For a graph that has one arm.
  RangeChooser() = default;
  /// Surveys `computation`.
  RangeChooser(const Computation& computation, const Machine& machine);

  /// The arm for these values of the symbols.
  [[nodiscard]] SizeRanges choose(std::span<const std::int64_t> slots) const;

 private:
  // A sum of products of sizes, in floats, since the work of nested loops need not fit in 64 bits.
  class Work {
   public:
    void add(const ir::Size& each, std::span<const ir::Size> times);
    [[nodiscard]] double at(std::span<const std::int64_t> slots) const;

   private:
    std::map<ir::Shape, double, ir::SizeOrder> terms_;
  };

  // What hangs on one symbol.
  struct Stake {
    Work all;
    // The part that runs badly if the symbol is small and not a constant, by a size that is then positive.
    std::map<ir::Size, Work, ir::SizeOrder> exposed;
    std::int64_t largest_constant = 0;  // 0 until the symbol is found to be a length, and not just an offset.
    bool is_in_loop = false;
  };

  void survey(const ir::Graph& graph, const ir::Shape& steps, std::set<ir::Size, ir::SizeOrder>& extents);
  [[nodiscard]] ir::Size exposure(const ir::Graph& graph, const ir::Node& node, ir::Value value, int axis,
                                  const ir::Size& work) const;
  [[nodiscard]] bool repays(const SizeRange& range, double share, std::span<const std::int64_t> slots) const;

  Machine machine_;
  Work total_;
  int ops_ = 0;
  std::map<int, Stake> stakes_;  // By slot.
};

}  // namespace weft::jit
