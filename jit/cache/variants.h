#pragma once

#include <algorithm>
#include <memory>
#include <vector>

#include "ir/function_ref.h"
#include "ir/graph.h"
#include "ir/size/guards.h"

// How the plan cache and weft::jit decide which numbers to compile in and which to pass at run time.
//
// The first sight of a structure takes its slots as constants, apart from marked ones. When it returns
// with other values, the slots that differ become symbols. So a sweep compiles twice, a marked one once.
namespace weft::jit {

/// A size or a number of one call, which another call of the same structure may change.
struct Slot {
  /// What the value stands for.
  enum class Role : std::uint8_t {
    extent,     ///< The size of an input's axis.
    attribute,  ///< A size given to an op or a function, perhaps computed from extents.
    number,     ///< An element's bits, of either sign.
  };
  ir::Size size;  ///< As recorded. One that is not constant is marked.
  Role role = Role::extent;
  bool marked = false;  ///< Asks for a symbol although `size` is constant.
  DType dtype = i64;    ///< How the value reads, as an ir::Literal's bits.
};

/// The calls that one variant serves.
struct Pattern {
  /// For each slot a constant, a symbol of its own (whose `slot` is that position), or an expression in
  /// such symbols. Each symbol holds its value in the call that made the pattern.
  std::vector<ir::Size> sizes;
  /// For each slot, Slot::dtype.
  std::vector<DType> dtypes{};
  /// What was assumed while building on `sizes`.
  std::vector<ir::Condition> guards{};
  /// Of a trace: the constant extents in loop bodies that are small enough to unroll.
  std::vector<std::int64_t> unrolled{};
  /// How many patterns before it failed by their sizes, and not by their guards alone.
  int generation = 0;

  /// Whether the variant is right for these values.
  [[nodiscard]] bool matches(std::span<const std::int64_t> slots) const;
  /// The first slot whose value `sizes` do not allow, if there is one.
  [[nodiscard]] std::optional<int> first_misfit(std::span<const std::int64_t> slots) const;
  /// Why it does not match these values, in words, with `name` for each slot.
  [[nodiscard]] std::string explain(std::span<const std::int64_t> slots,
                                    FunctionRef<std::string(int)> name) const;
  /// Fills `guards` and `unrolled`, once `graph` has been traced on `sizes`.
  void complete(const ir::Graph& graph, const ir::Guards& assumed);
};

/// From this generation on, a pattern is fully general.
inline constexpr int last_generation = 7;

/// The pattern for a call that no variant matches. `latest` is that of the newest, if there is one.
Pattern generalize(std::span<const Slot> slots, const Pattern* latest);

/// The variants of one structure, each with a `T` built for it. Its cache locks it, and tells the time.
template <class T>
class Variants {
 public:
  /// The oldest, and so the most specific, variant that matches; or null.
  [[nodiscard]] std::shared_ptr<const T> find(std::span<const std::int64_t> slots, std::uint64_t now) {
    for (Entry& entry : entries_) {
      if (!entry.pattern.matches(slots)) continue;
      entry.last_use = now;
      return entry.value;
    }
    return nullptr;
  }

  /// The pattern of the newest variant, if there is one.
  [[nodiscard]] std::optional<Pattern> latest() const {
    return entries_.empty() ? std::nullopt : std::optional(entries_.back().pattern);
  }

  /// Adds a variant.
  void add(Pattern pattern, std::shared_ptr<const T> value, std::uint64_t now) {
    entries_.push_back({std::move(pattern), std::move(value), now});
  }

  /// Whether there are none.
  [[nodiscard]] bool empty() const { return entries_.empty(); }
  /// When the variant that has been unused for longest was used. With none, the end of time.
  [[nodiscard]] std::uint64_t stalest_use() const { return empty() ? UINT64_MAX : stalest()->last_use; }
  /// Removes that variant, and returns it for the caller to drop after unlocking.
  [[nodiscard]] std::shared_ptr<const T> remove_stalest() {
    const auto entry = stalest();
    std::shared_ptr<const T> value = entry->value;
    entries_.erase(entry);
    return value;
  }

 private:
  struct Entry {
    Pattern pattern;
    std::shared_ptr<const T> value;
    std::uint64_t last_use;
  };

  [[nodiscard]] auto stalest() const { return std::ranges::min_element(entries_, {}, &Entry::last_use); }

  std::vector<Entry> entries_;
};

}  // namespace weft::jit
