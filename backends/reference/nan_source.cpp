// Follows NaNs forward through the interpreter. An array that holds any is blamed on one source, so a NaN
// that a `where` or a slice drops is forgotten, and one that is made in a later step never hides an earlier
// one.
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <ranges>
#include <unordered_map>

#include "backends/reference/interpreter.h"
#include "jit/watch/oracle.h"

namespace weft::reference {
namespace {

bool has_nan_part(ir::Literal x) { return std::isnan(x.to_double()) || std::isnan(x.imaginary()); }

template <class Predicate>
std::optional<std::int64_t> first_float_where(const Array& array, Predicate holds) {
  if (!ir::is_inexact(array.dtype())) return std::nullopt;
  Cursor cursor(array);
  for (std::int64_t i = 0, size = array.size(); i < size; ++i) {
    const ir::Literal element = cursor.read();
    if (holds(element.to_double()) || holds(element.imaginary())) return i;
  }
  return std::nullopt;
}

std::optional<std::int64_t> first_nan(const Array& array) {
  return first_float_where(array, [](double x) { return std::isnan(x); });
}

bool has_infinity(const Array& array) {
  return first_float_where(array, [](double x) { return std::isinf(x); }).has_value();
}

class NanTracker final : public Observer {
 public:
  std::optional<jit::NanSource> run(const ir::Graph& graph, const Arrays& arguments) {
    for (const Array& input : arguments) {
      if (const auto position = first_nan(input))
        blame(input, found(false, {},
                           fmt::format("came in with an input, as {}", describe_element(input, *position))));
    }
    const Blame first = earliest_among(interpret(graph, arguments, *this));
    return first ? std::optional(first->source) : std::nullopt;
  }

  Arrays run_node(const ir::Operation& operation, const Arrays& operands, Compute compute) override {
    if (!operation.regions.empty()) return run_control(operation, operands, compute);
    Arrays results = compute(operands);
    for (const Array& result : results) {
      const auto is_viewed = [&](const Array& operand) { return memory_of(operand) == memory_of(result); };
      if (std::ranges::any_of(operands, is_viewed)) continue;
      const Blame source = source_of(operation, operands, result);
      if (source && source->source.origin.call.empty()) source->source.origin = operation.origin;
      blame(result, source);
    }
    return results;
  }

  Arrays run_step(std::int64_t step, FunctionRef<Arrays()> body) override {
    loops_.back().step = step;
    Arrays yielded = body();
    for (std::size_t i = 0; i < yielded.size(); ++i) {
      Blame& so_far = loops_.back().yielded[i];
      so_far = earlier(so_far, blame_of(yielded[i]));
    }
    return yielded;
  }

 private:
  struct Found {
    jit::NanSource source;
    std::int64_t serial;
  };
  using Blame = std::shared_ptr<Found>;

  struct OpenLoop {
    const ir::Operation* operation;
    std::int64_t step = 0;
    std::unordered_map<std::size_t, Blame> yielded{};  // By result, over all steps so far.
  };

  static const std::byte* memory_of(const Array& array) { return array.buffer().memory.get(); }

  static Blame earlier(const Blame& a, const Blame& b) {
    if (!a || !b) return a ? a : b;
    return std::pair(!a->source.is_computed, a->serial) <= std::pair(!b->source.is_computed, b->serial) ? a
                                                                                                        : b;
  }

  // Every new array passes through here, so memory that is used again keeps no old blame.
  void blame(const Array& array, Blame source) {
    if (source) {
      blames_[memory_of(array)] = std::move(source);
    } else {
      blames_.erase(memory_of(array));
    }
  }

  [[nodiscard]] Blame blame_of(const Array& array) const {
    const auto entry = blames_.find(memory_of(array));
    return entry != blames_.end() && first_nan(array) ? entry->second : nullptr;
  }

  [[nodiscard]] Blame earliest_among(const Arrays& arrays) const {
    Blame first;
    for (const Array& array : arrays) first = earlier(first, blame_of(array));
    return first;
  }

  Blame found(bool is_computed, const ir::Origin& origin, std::string description) {
    for (const OpenLoop& loop : loops_ | std::views::reverse)
      description += fmt::format(", in step {} of {}", loop.step, to_string(loop.operation->origin));
    return std::make_shared<Found>(Found{{is_computed, origin, std::move(description)}, ++serials_});
  }

  // Carries, and the results of a cond, are arrays that have their blame already. Stacked results are new.
  Arrays run_control(const ir::Operation& operation, const Arrays& operands, Compute compute) {
    if (operation.op == ir::Op::cond) return compute(operands);
    loops_.push_back({&operation});
    Arrays results = compute(operands);
    const bool has_carries = ir::is_loop(operation.op);
    for (std::size_t i = has_carries ? ir::LoopLayout::of(operation).carries : 0; i < results.size(); ++i) {
      // An associative scan starts with a slice of its operand.
      blame(results[i], earlier(loops_.back().yielded[i], has_carries ? nullptr : blame_of(operands[i])));
    }
    loops_.pop_back();
    return results;
  }

  Blame source_of(const ir::Operation& operation, const Arrays& operands, const Array& result) {
    const std::optional<std::int64_t> position = first_nan(result);
    if (!position) return nullptr;
    const ir::OpInfo& op = ir::info(operation.op);
    if (op.kind == ir::OpKind::source) return found(false, operation.origin, "was written as a number");
    if (op.kind == ir::OpKind::elementwise) return source_by_element(operation, operands, result);
    if (Blame inherited = earliest_among(operands)) return inherited;
    return found(true, operation.origin,
                 fmt::format("{} gives NaN for {}{}", op.name, describe_element(result, *position),
                             std::ranges::any_of(operands, has_infinity) ? ", from an infinity" : ""));
  }

  // Here it is known which operands each NaN comes from, so one that is made beside old ones is found.
  Blame source_by_element(const ir::Operation& operation, const Arrays& operands, const Array& result) {
    std::vector<Cursor> cursors;
    std::vector<Blame> blames;
    for (const Array& operand : operands) {
      cursors.emplace_back(operand.broadcast_to(result.shape()));
      blames.push_back(blame_of(operand));
    }
    Blame first;
    std::vector<ir::Literal> elements(operands.size());
    Cursor out(result);
    for (std::int64_t position = 0, size = result.size(); position < size; ++position) {
      std::ranges::transform(cursors, elements.begin(), &Cursor::read);
      if (!has_nan_part(out.read())) continue;
      Blame here;
      for (std::size_t i = 0; i < elements.size(); ++i) {
        const bool is_taken = operation.op != ir::Op::where || i == (elements.front().bits != 0 ? 1U : 2U);
        if (is_taken && has_nan_part(elements[i])) here = earlier(here, blames[i]);
      }
      if (!here && !(first && first->source.is_computed))
        here = made_from(operation, elements, result, position);
      first = earlier(first, here);
    }
    return first;
  }

  Blame made_from(const ir::Operation& operation, std::span<const ir::Literal> elements, const Array& result,
                  std::int64_t position) {
    std::vector<std::string> numbers;
    for (const ir::Literal element : elements) numbers.push_back(to_string(element));
    return found(true, operation.origin,
                 fmt::format("{}({}) gives NaN for {}", ir::info(operation.op).name, fmt::join(numbers, ", "),
                             describe_element(result, position)));
  }

  std::unordered_map<const std::byte*, Blame> blames_;  // By memory, which views share.
  std::vector<OpenLoop> loops_;                         // Outermost first.
  std::int64_t serials_ = 0;
};

}  // namespace
}  // namespace weft::reference

namespace weft::jit {

std::optional<NanSource> find_nan_source(const ir::Graph& graph, std::span<const Buffer> inputs) {
  return reference::NanTracker().run(graph, reference::arguments_of(graph, inputs));
}

}  // namespace weft::jit
