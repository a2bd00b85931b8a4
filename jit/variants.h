#pragma once

#include <algorithm>
#include <memory>
#include <mutex>
#include <vector>

#include "ir/graph.h"
#include "ir/guards.h"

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
};

/// The calls that one variant serves.
struct Pattern {
  /// For each slot a constant, a symbol of its own (whose `slot` is that position), or an expression in
  /// such symbols. Each symbol holds its value in the call that made the pattern.
  std::vector<ir::Size> sizes;
  /// What was assumed while building on `sizes`.
  std::vector<ir::Condition> guards{};
  /// The constant extents in loop bodies that are small enough to unroll.
  std::vector<std::int64_t> unrolled{};

  /// Whether the variant is right for these values.
  [[nodiscard]] bool matches(std::span<const std::int64_t> slots) const;
  /// Fills `guards` and `unrolled`, once `graph` has been built on `sizes`.
  void complete(const ir::Graph& graph, const ir::Guards& assumed);
};

/// The most variants kept for one structure. From this many on, a new one is fully general.
inline constexpr std::size_t max_variants = 8;

/// The pattern for a call that none of the `count` variants so far matches; `latest` is the newest.
Pattern generalize(std::span<const Slot> slots, const Pattern* latest, std::size_t count);

/// The variants of one structure, each with a `T` built for it. Any thread may use it.
template <class T>
class Variants {
 public:
  /// The oldest, and so the most specific, variant that matches; or null.
  [[nodiscard]] std::shared_ptr<const T> find(std::span<const std::int64_t> slots) const {
    const std::lock_guard lock(mutex_);
    const auto found =
        std::ranges::find_if(entries_, [&](const Entry& e) { return e.pattern.matches(slots); });
    return found == entries_.end() ? nullptr : found->value;
  }

  /// The pattern to build the next variant on.
  [[nodiscard]] Pattern next_pattern(std::span<const Slot> slots) const {
    const std::lock_guard lock(mutex_);
    return generalize(slots, entries_.empty() ? nullptr : &entries_.back().pattern, entries_.size());
  }

  /// Adds a variant, and drops the oldest if there are too many.
  void add(Pattern pattern, std::shared_ptr<const T> value) {
    const std::lock_guard lock(mutex_);
    if (entries_.size() == max_variants) entries_.erase(entries_.begin());
    entries_.push_back({std::move(pattern), std::move(value)});
  }

 private:
  struct Entry {
    Pattern pattern;
    std::shared_ptr<const T> value;
  };
  mutable std::mutex mutex_;
  std::vector<Entry> entries_;
};

}  // namespace weft::jit
