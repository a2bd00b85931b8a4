// The gradient of a scan is two scans that share one graph of a step and its way back. The first is the
// original with more outputs. The second goes the other way, and carries the carries' cotangents and some
// totals.
#include <algorithm>

#include "ir/passes/passes.h"
#include "ir/transforms/cotangents.h"
#include "ir/transforms/modes.h"
#include "ir/transforms/step.h"

namespace weft::ir::autodiff {
namespace {

// A scan's operands, or anything that has one item for each active one, in their groups.
template <class T>
struct Grouped {
  Grouped(const std::vector<T>& items, std::ptrdiff_t carry_count, std::ptrdiff_t sequence_count)
      : carries(part(items, 0, carry_count)),
        sequences(part(items, carry_count, sequence_count)),
        captures(part(items, carry_count + sequence_count)) {}

  std::vector<T> carries;
  std::vector<T> sequences;
  std::vector<T> captures;
};

std::ptrdiff_t count_set(const Mask& flags) { return std::ranges::count(flags, true); }

Step step_of(const Operation& scan, const Ports& active, Guards& guards) {
  const LoopLayout layout = LoopLayout::of(scan);
  std::vector phases(layout.carries + layout.sequences, Phase::forward);
  phases.resize(active.operands.size(), Phase::before);
  phases.resize(phases.size() + count_set(active.results), Phase::backward);
  return {with_pullback(*scan.regions.front(), active, guards, scan.origin), phases};
}

class ScanGradient {
 public:
  ScanGradient(Builder& builder, const Operation& scan, const Exprs& operands, const Ports& active)
      : builder_(builder),
        scan_(scan),
        layout_(LoopLayout::of(scan)),
        active_(active),
        flags_(active.operands, layout_.carries, layout_.sequences),
        operands_(operands, layout_.carries, layout_.sequences),
        step_(step_of(scan, active, builder.guards())),
        parameters_(part(step_.graph.parameters, 0, std::ssize(operands)), layout_.carries,
                    layout_.sequences),
        gradients_(part(step_.graph.results, result_count()), count_set(flags_.carries),
                   count_set(flags_.sequences)),
        totals_(step_, gradients_.captures),
        accumulated_(totals_.accumulated().begin(), totals_.accumulated().end()) {
    choose_stacks();
    add_forward_scan();
  }

  [[nodiscard]] const Exprs& results() const { return results_; }

  [[nodiscard]] Exprs add_backward_scan(const Exprs& cotangents) const {
    const std::ptrdiff_t carried = std::ssize(gradients_.carries);
    const Exprs given = materialised(cotangents, results_, active_.results);
    Exprs carries = part(given, 0, carried);
    for (const Value term : accumulated_) carries.push_back(zeros(builder_, total_type(term)));
    Exprs sequences = part(given, carried);
    for (const auto& [value, stack] : stacks_) sequences.push_back(stack);
    const LoopLayout layout{static_cast<int>(carries.size()), static_cast<int>(sequences.size()),
                            !layout_.reverse};
    const Exprs all = add_node(builder_, layout.operation(scan_.steps(), backward_body()),
                               joined(carries, sequences, operands_.captures));

    auto next = all.begin() + carried;
    std::map<Value, Expr> sums;
    for (const Value term : accumulated_) sums[term] = cast(*next++, step_.graph.type(term).dtype);
    std::map<Value, Expr> stacks = stacks_;
    for (const Value value : late_stacks_) stacks[value] = *next++;
    Exprs gradients = joined(part(all, 0, carried), Exprs(next, all.end()));
    for (const Value term : gradients_.captures)
      gradients.push_back(totals_.total(builder_, term, sums, stacks));
    return spread<Expr>(gradients, active_.operands);
  }

 private:
  [[nodiscard]] std::ptrdiff_t result_count() const { return std::ssize(active_.results); }

  // As in a sum, only a few terms are added in f32, and none in f16 or bf16.
  [[nodiscard]] Type total_type(Value term) const {
    const Type& type = step_.graph.type(term);
    const bool is_short = provably_at_most(scan_.steps(), most_narrow_terms);
    if (!is_short) return {double_type(type.dtype), type.shape};
    return {is_half(type.dtype) ? f32 : type.dtype, type.shape};
  }

  void choose_stacks() {
    for (const Value value : totals_.stacked()) {
      if (std::ranges::count(parameters_.sequences, value) == 0)
        (step_.phase(value) == Phase::backward ? late_stacks_ : saved_).push_back(value);
    }
    const Values needed = joined(gradients_.carries, gradients_.sequences, accumulated_, late_stacks_);
    saved_ = joined(saved_, choose_saved(step_, needed, joined(saved_, parameters_.sequences)));
  }

  void add_forward_scan() {
    Builder body = region_builder(builder_);
    Excerpt excerpt(body, step_.graph);
    excerpt.take(joined(parameters_.carries, parameters_.sequences, parameters_.captures));
    excerpt.compute();
    const Values results = values_of(excerpt[joined(part(step_.graph.results, 0, result_count()), saved_)]);
    const Exprs all =
        add_node(builder_, layout_.replace(scan_, remove_dead_code(std::move(body).finish(results))),
                 joined(operands_.carries, operands_.sequences, operands_.captures));
    results_ = part(all, 0, result_count());
    for (std::size_t i = 0; i < saved_.size(); ++i) stacks_[saved_[i]] = all[results_.size() + i];
    for (int i = 0; i < layout_.sequences; ++i) stacks_[parameters_.sequences[i]] = operands_.sequences[i];
  }

  // (carries' cotangents..., totals..., outputs' cotangents..., stacks..., captures...) ->
  // (carries' cotangents..., totals..., late stacks..., sequences' cotangents...).
  [[nodiscard]] Graph backward_body() const {
    const Values cotangents = part(step_.graph.parameters, std::ssize(active_.operands));
    Builder body = region_builder(builder_);
    const Graph way_back = step_.way_back();
    Excerpt excerpt(body, way_back);
    excerpt.take(part(cotangents, 0, std::ssize(gradients_.carries)));
    Exprs totals;
    for (const Value term : accumulated_) totals.emplace_back(body, body.parameter(total_type(term)));
    excerpt.take(part(cotangents, std::ssize(gradients_.carries)));
    for (const auto& [value, stack] : stacks_) excerpt.take({value});
    excerpt.take(parameters_.captures);
    excerpt.compute();

    const Exprs terms = excerpt[accumulated_];
    for (std::size_t i = 0; i < totals.size(); ++i) totals[i] = accumulate(totals[i], terms[i]);
    const Values results = values_of(
        joined(excerpt[gradients_.carries], totals, excerpt[late_stacks_], excerpt[gradients_.sequences]));
    return remove_dead_code(std::move(body).finish(results));
  }

  Builder& builder_;
  Operation scan_;
  LoopLayout layout_;
  Ports active_;
  Grouped<bool> flags_;
  Grouped<Expr> operands_;
  Step step_;
  Grouped<Value> parameters_;  // Those of the step that stand for the operands.
  Grouped<Value> gradients_;   // The step's cotangents of the active ones.
  StepTotals totals_;
  Values accumulated_;
  Values saved_;        // What the forward scan stacks.
  Values late_stacks_;  // What the backward scan stacks, for the totals.
  Exprs results_;
  std::map<Value, Expr> stacks_;  // The saved values and the sequences, for all steps.
};

}  // namespace

Pullback pull_back_scan(Builder& builder, const Operation& scan, const Exprs& operands, const Ports& active) {
  const auto gradient = std::make_shared<const ScanGradient>(builder, scan, operands, active);
  return {gradient->results(),
          [gradient](const Exprs& cotangents) { return gradient->add_backward_scan(cotangents); }};
}

}  // namespace weft::ir::autodiff
