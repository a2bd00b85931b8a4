#include <weft/weft.h>

#include <algorithm>
#include <limits>

#include "importer/fold.h"
#include "importer/loop_body.h"
#include "importer/ops/table.h"

namespace weft::importer {
namespace {

Tensor as_predicate(const Tensor& condition) { return reshape(condition, {}); }

// A condition on sizes is decided now, under a guard. So is one on inputs, if the branches differ in shape.
Tensors branch(const Call& c) {
  const auto decided = [&] { return c.record(c.number(0) != 0 ? "then_branch" : "else_branch"); };
  if (is_foldable(c[0])) return decided();
  try {
    return cond(c[0], [&] { return c.record("then_branch"); }, [&] { return c.record("else_branch"); });
  } catch (const ShapeError&) {
    return decided();
  } catch (const IndexError&) {
    return decided();
  }
}

// The results of a body, as the next state and what is to be stacked.
std::pair<Tensors, Tensors> state_and_rest(std::span<const Tensor> results, const Tensors& state) {
  if (results.size() < state.size()) malformed("its body has too few outputs");
  for (std::size_t i = 0; i < state.size(); ++i) {
    const auto may_be_equal = [](const Dim& a, const Dim& b) { return !(a - b).is_static() || a == b; };
    if (!std::ranges::equal(results[i].shape(), state[i].shape(), may_be_equal))
      unsupported("a loop whose state changes its shape");
  }
  const auto rest = results.begin() + std::ssize(state);
  return {{results.begin(), rest}, {rest, results.end()}};
}

Tensors joined(Tensors first, const Tensors& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Tensors scan_sequences(const Call& c) {
  const Tensors inputs = c.inputs();
  const int count = c.count("num_scan_inputs");
  if (count > std::ssize(inputs)) malformed("it has fewer than {} inputs", count);
  const Tensors first(inputs.begin(), inputs.end() - count);
  Tensors sequences(inputs.end() - count, inputs.end());
  // `side` is input or output. An output goes the opposite way through these two steps.
  const auto arrange = [&](Tensors& tensors, std::string_view side) {
    const auto axes =
        c.integers(fmt::format("scan_{}_axes", side), tensors.size(), 0, std::numeric_limits<int>::min());
    const auto reversed = c.integers(fmt::format("scan_{}_directions", side), tensors.size(), 0, 0);
    for (std::size_t i = 0; i < tensors.size(); ++i) {
      if (side == "input") tensors[i] = moveaxis(tensors[i], axes[i], 0);
      if (reversed[i] != 0) tensors[i] = flip(tensors[i], 0);
      if (side == "output") tensors[i] = moveaxis(tensors[i], 0, axes[i]);
    }
  };
  arrange(sequences, "input");
  const auto step = [&](const Tensors& state, const Tensors& elements) {
    return state_and_rest(c.record("body", joined(state, elements)), state);
  };
  auto [last, stacked] = scan(step, first, sequences);
  arrange(stacked, "output");
  return joined(last, stacked);
}

// One step of a Loop.
struct LoopStep {
  Tensor goes_on;
  Tensors state;
  Tensors outputs;

  LoopStep(const Call& c, const Tensor& iteration, const Tensors& before) {
    const Tensors results = c.record("body", joined({iteration, ones({}, bool_)}, before));
    if (results.empty()) malformed("its body has no outputs");
    goes_on = c.has(1) ? as_predicate(results.front()) : ones({}, bool_);
    std::tie(state, outputs) = state_and_rest(std::span(results).subspan(1), before);
  }
};

// Whether a step is sure to leave the condition true. The one that is recorded to find out goes unused.
bool always_goes_on(const Call& c) {
  if (!c.has(1)) return true;
  if (may_end_early(c.graph("body"))) return false;
  bool goes_on = false;
  const auto step = [&](const Tensors& state, const Tensor& iteration) {
    const LoopStep next(c, iteration, state);
    goes_on = fold_to_numbers(next.goes_on).front() != 0;
    return next.state;
  };
  fold(step, c.inputs(2), arange(1));
  return goes_on;
}

Tensors counted_loop(const Call& c, const Dim& steps) {
  const auto step = [&](const Tensors& state, const Tensor& iteration) {
    const LoopStep next(c, iteration, state);
    return std::pair{next.state, next.outputs};
  };
  const auto [last, stacked] = scan(step, c.inputs(2), arange(steps));
  return joined(last, stacked);
}

// A bound lets a gradient through, but costs a test for each step that is skipped. Exporters write a huge one
// where they mean none.
std::optional<Dim> useful_bound(const Call& c) {
  constexpr int longest = 1 << 16;
  if (!c.has(0) || !is_foldable(c[0])) return std::nullopt;
  const Dim bound = maximum(c.size(0), 0);
  return !bound.is_static() || bound <= longest ? std::optional(bound) : std::nullopt;
}

Tensors conditional_loop(const Call& c) {
  struct Carry {
    Tensor iteration;
    Tensor goes_on;
    Tensors state;
  };
  const auto keep_going = [&](const Carry& now) {
    return c.has(0) ? now.goes_on & (now.iteration < c.scalar(0)) : now.goes_on;
  };
  const auto step = [&](const Carry& now) {
    const LoopStep next(c, now.iteration, now.state);
    return Carry{now.iteration + 1, next.goes_on, next.state};
  };
  const Carry first{zeros({}, i64), c.has(1) ? as_predicate(c[1]) : ones({}, bool_), c.inputs(2)};
  return while_loop(keep_going, step, first, {.max_steps = useful_bound(c)}).state;
}

Tensors loop(const Call& c) {
  if (!c.has(0) && !c.has(1)) unsupported("a Loop that never ends");
  const bool is_known = c.has(0) && is_foldable(c[0]) && (!c.has(1) || is_foldable(c[1]));
  if (!is_known && !stacks_outputs(c.graph("body"))) return conditional_loop(c);
  if (c.has(1) && c.number(1) == 0) return counted_loop(c, 0);
  if (c.has(0) && always_goes_on(c)) return counted_loop(c, c.size(0));
  if (stacks_outputs(c.graph("body"))) unsupported("a Loop that stacks outputs and may end early");
  return conditional_loop(c);
}

// The only sequences are those that stack_appended_lists has made tensors.
Tensor join_stacked(const Call& c) {
  if (c.flag("new_axis")) return moveaxis(c[0], 0, c.integer("axis"));
  const int axis = c.axis(c[0].rank() - 1);
  return flatten(moveaxis(c[0], 0, axis), axis, axis + 1);
}

}  // namespace

Rows control_rows() {
  return {
      {"ConcatFromSequence", join_stacked, "axis new_axis"},
      {"If", branch, "then_branch else_branch"},
      {"Loop", loop, "body"},
      {"Scan", scan_sequences,
       "body num_scan_inputs scan_input_axes scan_input_directions scan_output_axes scan_output_directions",
       9},
  };
}

}  // namespace weft::importer
