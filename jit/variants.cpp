#include "jit/variants.h"

#include <map>

namespace weft::jit {
namespace {

using ir::Size;

// In a loop body, extents up to this unroll into registers and are worth a compile of their own.
constexpr std::int64_t largest_unrolled = 16;

void collect_unrolled(const ir::Graph& graph, bool in_loop, std::vector<std::int64_t>& extents) {
  for (const ir::Node& node : graph.nodes) {
    for (const auto& region : node.operation.regions)
      collect_unrolled(*region, in_loop || ir::is_loop(node.op()) || node.op() == ir::Op::associative_scan,
                       extents);
    if (!in_loop) continue;
    for (const ir::Value result : node.results) {
      for (const Size& size : graph.type(result).shape) {
        const bool small = size.is_constant() && size.constant() > 1 && size.constant() <= largest_unrolled;
        if (small && std::ranges::count(extents, size.constant()) == 0) extents.push_back(size.constant());
      }
    }
  }
}

// Whether an unmarked slot stays a constant, given what `latest` made of it.
bool stays_constant(const Slot& slot, const Size& before, const Pattern& latest) {
  if (!before.is_constant()) return false;
  const std::int64_t now = slot.size.value();
  return before == now || (slot.role != Slot::Role::number && now <= largest_unrolled &&
                           std::ranges::count(latest.unrolled, before.constant()) > 0);
}

// Gives the slots their symbols, and keeps the relations that the user's own symbols show.
class SymbolMaker {
 public:
  Size operator()(const Slot& slot, int position) {
    if (const auto same = made_.find(slot.size); same != made_.end()) return same->second;
    // An extent stands for itself: the expression that it came from belongs to an earlier evaluation.
    if (!slot.size.is_constant() && slot.role != Slot::Role::extent) {
      if (auto derived = in_made_symbols(slot.size)) return std::move(*derived);
    }
    const ir::Symbol marked = slot.size.as_symbol();
    const std::int64_t value = slot.size.value();
    const bool is_number = slot.role == Slot::Role::number;
    Size symbol =
        ir::make_symbol({.name = marked ? marked->name : (is_number ? "k" : "n") + std::to_string(position),
                         .value = value,
                         .nonnegative = !is_number && value >= 0,
                         .slot = position});
    if (!slot.size.is_constant()) made_.emplace(slot.size, symbol);
    return symbol;
  }

 private:
  [[nodiscard]] std::optional<Size> in_made_symbols(const Size& size) const {
    bool all_known = true;
    ir::for_each_symbol(size,
                        [&](const ir::Symbol& symbol) { all_known = all_known && made_.contains(symbol); });
    if (!all_known) return std::nullopt;
    return ir::substitute(size, [&](const ir::Symbol& symbol) { return std::optional(made_.at(symbol)); });
  }

  std::map<Size, Size, ir::SizeOrder> made_;
};

}  // namespace

bool Pattern::matches(std::span<const std::int64_t> slots) const {
  try {
    for (std::size_t i = 0; i < sizes.size(); ++i) {
      if (sizes[i].evaluate(slots) != slots[i]) return false;
      if (slots[i] >= 0 || sizes[i].is_constant()) continue;
      if (const ir::Symbol symbol = sizes[i].as_symbol(); symbol && symbol->nonnegative) return false;
    }
    return std::ranges::all_of(guards, [&](const ir::Condition& guard) { return guard.holds(slots); });
  } catch (const LimitError&) {
    return false;  // An expression overflowed on values that it was never meant for.
  }
}

void Pattern::complete(const ir::Graph& graph, const ir::Guards& assumed) {
  guards = assumed.conditions();
  collect_unrolled(graph, false, unrolled);
}

Pattern generalize(std::span<const Slot> slots, const Pattern* latest, std::size_t count) {
  Pattern pattern;
  SymbolMaker make_symbol;
  for (int i = 0; i < std::ssize(slots); ++i) {
    Slot slot = slots[i];
    const bool last_variant = count + 1 >= max_variants;
    const bool marked = slot.marked || !slot.size.is_constant();
    if (last_variant) slot.size = slot.size.value();  // Not even a relation between slots is relied on.
    const bool constant =
        !last_variant && !marked && (latest == nullptr || stays_constant(slot, latest->sizes[i], *latest));
    pattern.sizes.push_back(constant ? slot.size : make_symbol(slot, i));
  }
  return pattern;
}

}  // namespace weft::jit
