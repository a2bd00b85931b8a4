// With y[t] = f(y[t - 1], x[t]), the cotangents of the y obey l[t] = g[t] + J(y[t], x[t + 1])' l[t + 1],
// where J is the derivative of f by its left operand. As f is associative, the J of a whole stretch is J(its
// first y, the combination of its x). So (first y, combined x, cotangent so far) is the element of an
// associative scan in the other direction, and no Jacobian is ever formed. The cotangents of the x then
// follow for all t at once.
#include <algorithm>

#include "ir/associative.h"
#include "ir/transforms/modes.h"
#include "ir/transforms/vmap.h"

namespace weft::ir::autodiff {
namespace {

class AssociativeGradient {
 public:
  AssociativeGradient(Builder& builder, const Operation& scan, const Exprs& operands, Ports active)
      : builder_(builder),
        layout_(AssociativeLayout::of(scan)),
        combine_(with_ties_broken(scan, builder.guards()).regions.front()),
        active_(std::move(active)),
        leaves_(std::ssize(layout_.axes)),
        x_(part(operands, 0, leaves_)),
        captures_(part(operands, leaves_)),
        y_(add_node(builder, scan, operands)),
        steps_(x_.front().extent(layout_.axes.front())),
        ends_(min(steps_, 1)) {}

  [[nodiscard]] const Exprs& results() const { return y_; }

  Exprs operator()(const Exprs& cotangents) const {
    const Exprs totals =
        may_tie_along_axes() ? totals_step_by_step(cotangents) : total_cotangents(cotangents);
    Exprs earlier;
    Exprs later;
    Exprs later_totals;
    for (int i = 0; i < leaves_; ++i) {
      earlier.push_back(move_axis(all_but_last(y_[i], i), layout_.axes[i], 0));
      later.push_back(move_axis(all_but_first(x_[i], i), layout_.axes[i], 0));
      later_totals.push_back(move_axis(all_but_first(totals[i], i), layout_.axes[i], 0));
    }
    const Exprs arguments = joined(earlier, later, captures_);
    const Ports ports{joined(Mask(leaves_), active_.operands), active_.results};
    Exprs gradients =
        part(pull_back(builder_, for_all_steps(), arguments, ports).backward(later_totals), leaves_);
    for (int i = 0; i < leaves_; ++i) {
      if (active_.results[i])
        gradients[i] =
            in_order(first(totals[i], i), move_axis(or_zeros(gradients[i], later[i]), 0, layout_.axes[i]), i);
    }
    return gradients;
  }

 private:
  // First and last are in the order of the scan. An empty axis has neither.
  [[nodiscard]] Expr first(Expr x, int leaf) const {
    return slice(x, layout_.axes[leaf], layout_.reverse ? steps_ - ends_ : 0, ends_);
  }
  [[nodiscard]] Expr all_but_first(Expr x, int leaf) const {
    return slice(x, layout_.axes[leaf], layout_.reverse ? 0 : ends_, steps_ - ends_);
  }
  [[nodiscard]] Expr all_but_last(Expr x, int leaf) const {
    return slice(x, layout_.axes[leaf], layout_.reverse ? ends_ : 0, steps_ - ends_);
  }
  [[nodiscard]] Expr in_order(Expr a, Expr b, int leaf) const {
    return concatenate(layout_.reverse ? Exprs{b, a} : Exprs{a, b}, layout_.axes[leaf]);
  }

  // The l. The last element has no next x, and no result depends on what stands in for it.
  [[nodiscard]] Exprs total_cotangents(const Exprs& cotangents) const {
    Exprs next;
    for (int i = 0; i < leaves_; ++i) next.push_back(in_order(all_but_first(x_[i], i), first(x_[i], i), i));
    const AssociativeLayout layout{joined(layout_.axes, layout_.axes, flagged(layout_.axes, active_.results)),
                                   !layout_.reverse};
    const Exprs all = add_node(builder_, layout.operation(stretch_combine()),
                               joined(y_, next, materialised(cotangents, y_, active_.results), captures_));
    return spread<Expr>(std::span(all).subspan(2 * leaves_), active_.results);
  }

  // How such a tie is shared depends on the grouping, so the J of a stretch is not the product of its steps'.
  [[nodiscard]] bool may_tie_along_axes() const {
    const Activity activity(*combine_, joined(active_.results, active_.operands), active_.results);
    return std::ranges::any_of(combine_->nodes, [&](const Node& node) {
      return (node.op() == Op::reduce_max || node.op() == Op::reduce_min) && activity.is_active(node);
    });
  }

  // The l by a plain scan, which carries J' l. What the first element passes on is dropped.
  [[nodiscard]] Exprs totals_step_by_step(const Exprs& cotangents) const {
    const std::vector<Type> slices = combine_->types(combine_->results);
    Builder step = region_builder(builder_);
    const Exprs carried = add_parameters(step, flagged(slices, active_.results));
    Exprs totals = add_parameters(step, flagged(slices, active_.results));
    for (std::size_t i = 0; i < totals.size(); ++i) totals[i] = totals[i] + carried[i];
    const Exprs arguments = add_parameters(step, combine_->types(combine_->parameters));
    const Exprs passed = materialised(by_left(step, arguments, totals), arguments, active_.results);
    Graph body = std::move(step).finish(values_of(joined(passed, totals)));

    Exprs starts;
    Exprs given;
    Exprs earlier;
    Exprs later;
    for (int i = 0; i < leaves_; ++i) {
      earlier.push_back(move_axis(in_order(first(y_[i], i), all_but_last(y_[i], i), i), layout_.axes[i], 0));
      later.push_back(move_axis(x_[i], layout_.axes[i], 0));
      if (!active_.results[i]) continue;
      starts.push_back(y_[i].filled(0, slices[i].shape));
      given.push_back(move_axis(or_zeros(cotangents[i], y_[i]), layout_.axes[i], 0));
    }
    const auto count = static_cast<int>(starts.size());
    const LoopLayout layout{count, count + 2 * static_cast<int>(leaves_), !layout_.reverse};
    const Exprs all = add_node(builder_, layout.operation(steps_, std::move(body)),
                               joined(starts, given, earlier, later, captures_));
    Exprs stacked = spread<Expr>(std::span(all).subspan(count), active_.results);
    for (int i = 0; i < leaves_; ++i) stacked[i] = move_axis(stacked[i], 0, layout_.axes[i]);
    return stacked;
  }

  // J' l for each leaf, from the l of the active ones.
  [[nodiscard]] Exprs by_left(Builder& builder, const Exprs& arguments, const Exprs& totals) const {
    Ports ports{active_.results, active_.results};
    ports.operands.resize(combine_->parameters.size());
    return pull_back(builder, *combine_, arguments, ports).backward(spread<Expr>(totals, active_.results));
  }

  // Its left operand is the later stretch.
  [[nodiscard]] Graph stretch_combine() const {
    struct Stretch {
      Exprs y;
      Exprs x;
      Exprs cotangents;
    };
    Builder inner = region_builder(builder_);
    const std::vector<Type> slices = combine_->types(combine_->results);
    const auto add_stretch = [&] {
      return Stretch{add_parameters(inner, slices), add_parameters(inner, slices),
                     add_parameters(inner, flagged(slices, active_.results))};
    };
    const Stretch later = add_stretch();
    const Stretch earlier = add_stretch();
    const Exprs captures = add_parameters(inner, combine_->types(part(combine_->parameters, 2 * leaves_)));

    Exprs cotangents =
        flagged(by_left(inner, joined(earlier.y, earlier.x, captures), later.cotangents), active_.results);
    for (std::size_t i = 0; i < cotangents.size(); ++i) cotangents[i] = earlier.cotangents[i] + cotangents[i];
    const Values x = replay(inner, *combine_, values_of(joined(earlier.x, later.x, captures)));
    return std::move(inner).finish(joined(values_of(earlier.y), x, values_of(cotangents)));
  }

  // The combine, for each position along axis 0 of its operands.
  [[nodiscard]] Graph for_all_steps() const {
    Mask operands(2 * leaves_, true);
    operands.resize(combine_->parameters.size());
    return map_over_items(*combine_, operands, Mask(leaves_, true), steps_ - ends_, builder_.guards());
  }

  Builder& builder_;
  AssociativeLayout layout_;
  std::shared_ptr<const Graph> combine_;
  Ports active_;
  std::ptrdiff_t leaves_;
  Exprs x_;
  Exprs captures_;
  Exprs y_;
  Size steps_;
  Size ends_;  // 1, or 0 if there are no steps.
};

Values break_tie(const Site& site) {
  const Op name = site.operation.op;
  if (name != Op::maximum && name != Op::minimum) return site.keep();
  const Exprs x = exprs_of(site.builder, site.operands);
  const Expr first_wins = name == Op::maximum ? less(x[1], x[0]) : less(x[0], x[1]);
  return {where(op(Op::bit_or, {first_wins, is_nan(x[0])}), x[0], x[1]).value()};
}

}  // namespace

Operation with_ties_broken(Operation scan, Guards& guards) {
  scan.regions = {std::make_shared<const Graph>(rewrite(*scan.regions.front(), guards, Rule(break_tie)))};
  return scan;
}

Pullback pull_back_associative_scan(Builder& builder, const Operation& scan, const Exprs& operands,
                                    const Ports& active) {
  AssociativeGradient gradient(builder, scan, operands, active);
  Exprs results = gradient.results();
  return {std::move(results), std::move(gradient)};
}

}  // namespace weft::ir::autodiff
