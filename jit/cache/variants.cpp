#include "jit/cache/variants.h"

#include <fmt/format.h>

#include <map>

#include "ir/diagnostics.h"
#include "ir/text/print.h"

namespace weft::jit {
namespace {

using ir::Size;

// In a loop body, extents up to this are worth a trace of their own: the gradient of a loop takes a symbol as
// large when it chooses what to save, and no arm of the plan can undo that.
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

// An expression may overflow on values that it was never meant for.
bool is_true(const auto& test) {
  try {
    return test();
  } catch (const LimitError&) {
    return false;
  }
}

[[gnu::noinline]] bool allows(const Size& size, std::int64_t value, std::span<const std::int64_t> slots) {
  if (!is_true([&] { return size.evaluate(slots) == value; })) return false;
  const ir::Symbol symbol = value < 0 ? size.as_symbol() : nullptr;
  return !symbol || !symbol->nonnegative;
}

const ir::Condition* first_broken(std::span<const ir::Condition> guards,
                                  std::span<const std::int64_t> slots) {
  for (const ir::Condition& guard : guards) {
    if (!is_true([&] { return guard.holds(slots); })) return &guard;
  }
  return nullptr;
}

// ", where n is axis 0 of x, now 3", for each symbol of `size`.
std::string glossary(const Size& size, std::span<const std::int64_t> slots, const ir::SymbolNamer& namer,
                     FunctionRef<std::string(int)> name) {
  std::map<int, std::string> entries;
  ir::for_each_symbol(size, [&](const ir::Symbol& symbol) {
    entries[symbol->slot] =
        fmt::format("{} is {}, now {}", namer(symbol), name(symbol->slot), slots[symbol->slot]);
  });
  std::string text;
  for (const auto& [slot, entry] : entries) text += (text.empty() ? ", where " : ", and ") + entry;
  return text;
}

}  // namespace

bool Pattern::matches(std::span<const std::int64_t> slots) const {
  return !first_misfit(slots) && (guards.empty() || first_broken(guards, slots) == nullptr);
}

std::optional<int> Pattern::first_misfit(std::span<const std::int64_t> slots) const {
  int slot = 0;
  for (const Size& size : sizes) {
    if (size.is_constant() ? size.constant() != slots[slot] : !allows(size, slots[slot], slots)) return slot;
    ++slot;
  }
  return std::nullopt;
}

std::string Pattern::explain(std::span<const std::int64_t> slots, FunctionRef<std::string(int)> name) const {
  const ir::SymbolNamer namer = ir::SymbolNames();
  if (const auto slot = first_misfit(slots)) {
    const Size& size = sizes[*slot];
    const auto number = [&](std::int64_t bits) { return to_string(ir::Literal{dtypes[*slot], bits}); };
    if (size.is_constant())
      return fmt::format("{} changed from {} to {}", name(*slot), number(size.constant()),
                         number(slots[*slot]));
    if (const ir::Symbol own = size.as_symbol(); own && own->slot == *slot)
      return fmt::format("{} became negative", name(*slot));
    const std::string was = to_string(size, namer);
    return fmt::format("{} is {} and no longer {}{}", name(*slot), number(slots[*slot]), was,
                       glossary(size, slots, namer, name));
  }
  const ir::Condition* guard = first_broken(guards, slots);
  ir::ensure(guard != nullptr, "a pattern that matches was taken for a miss");
  const std::string condition = to_string(*guard, namer);
  return fmt::format("the guard {} failed{}", condition, glossary(guard->size, slots, namer, name));
}

void Pattern::complete(const ir::Graph& graph, const ir::Guards& assumed) {
  guards = assumed.conditions();
  collect_unrolled(graph, false, unrolled);
}

Pattern generalize(std::span<const Slot> slots, const Pattern* latest) {
  Pattern pattern;
  if (latest != nullptr) {
    std::vector<std::int64_t> values;
    for (const Slot& slot : slots) values.push_back(slot.size.value());
    pattern.generation = latest->generation + (latest->first_misfit(values) ? 1 : 0);
  }
  const bool last_variant = pattern.generation >= last_generation;
  SymbolMaker make_symbol;
  for (int i = 0; i < std::ssize(slots); ++i) {
    Slot slot = slots[i];
    pattern.dtypes.push_back(slot.dtype);
    const bool marked = slot.marked || !slot.size.is_constant();
    if (last_variant) slot.size = slot.size.value();  // Not even a relation between slots is relied on.
    const bool constant =
        !last_variant && !marked && (latest == nullptr || stays_constant(slot, latest->sizes[i], *latest));
    pattern.sizes.push_back(constant ? slot.size : make_symbol(slot, i));
  }
  return pattern;
}

}  // namespace weft::jit
