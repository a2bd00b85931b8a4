// The derivatives of the ops that hold a rule. A rule reads the op's own results, so its derivative meets the
// op again, and that serves every order.
#include <algorithm>
#include <array>

#include "ir/diagnostics.h"
#include "ir/host_call.h"
#include "ir/passes/passes.h"
#include "ir/text/names.h"
#include "ir/transforms/live.h"
#include "ir/transforms/modes.h"

namespace weft::ir::autodiff {
namespace {

Exprs or_all_zeros(const Exprs& derivatives, const Exprs& primals) {
  return materialised(derivatives, primals, Mask(primals.size(), true));
}

Exprs zeros_like(const Exprs& primals) { return or_all_zeros(Exprs(primals.size()), primals); }

// `count` flags from `first` on are `flags`, and the others of `total` are not set.
Mask only_at(const Mask& flags, std::ptrdiff_t first, std::size_t total) {
  Mask all = joined(Mask(first), flags);
  all.resize(total);
  return all;
}

// One custom_gradient or custom_jvp, once it has been added.
class UsersRule {
 public:
  UsersRule(Builder& builder, const Operation& custom, const Exprs& operands, const Ports& active)
      : builder_(&builder),
        custom_(custom),
        layout_(CustomGradientLayout::of(custom)),
        active_(active),
        results_(add_node(builder, custom, operands)) {
    if (any_set(part(active.operands, 0, layout_.values))) {
      reject_derivative(
          custom,
          "the function uses a tensor that is being differentiated, but is not in its first argument");
    }
    const bool is_forward = custom.op == Op::custom_jvp;
    first_argument_ = (is_forward ? 1 : 2) * custom.values();
    arguments_ = part(operands, first_argument_, layout_.arguments);
    captures_ = part(operands, first_argument_ + (is_forward ? 2 : 1) * custom.arguments());
  }

  [[nodiscard]] const Exprs& results() const { return results_; }

  // The tangents of the results, from those of all operands.
  [[nodiscard]] Exprs forward(const Exprs& all_tangents) const {
    const Exprs tangents = part(all_tangents, first_argument_, layout_.arguments);
    if (custom_.op == Op::custom_jvp)
      return apply(std::make_shared<const Graph>(with_tangents_first(rule())),
                   or_all_zeros(tangents, arguments_));
    return transposed(rule(), results_, active_.results, active_arguments(), tangents);
  }

  // The cotangents of all operands, from those of the results.
  [[nodiscard]] Exprs backward(const Exprs& cotangents) const {
    Exprs gradients;
    if (custom_.op == Op::custom_jvp) {
      const Graph linear = cleaned(without_effects(with_tangents_first(rule())), builder_->guards());
      if (is_plainly_nonlinear(linear, arguments_.size()))
        reject_derivative(custom_, "the rule is not linear in its tangent, so no gradient follows from it");
      gradients = transposed(linear, arguments_, active_arguments(), active_.results, cotangents);
    } else {
      gradients = apply(custom_.regions.front(), or_all_zeros(cotangents, results_));
    }
    gradients = joined(Exprs(first_argument_), gradients);
    gradients.resize(active_.operands.size());
    return gradients;
  }

 private:
  [[nodiscard]] const Graph& rule() const { return *custom_.regions.front(); }
  [[nodiscard]] Mask active_arguments() const {
    return part(active_.operands, first_argument_, layout_.arguments);
  }

  // Either rule then takes (seeds..., results..., arguments..., captures...).
  [[nodiscard]] Graph with_tangents_first(Graph forward_rule) const {
    const auto tangents = forward_rule.parameters.begin() + layout_.values + layout_.arguments;
    std::rotate(forward_rule.parameters.begin(), tangents, tangents + layout_.arguments);
    return forward_rule;
  }

  [[nodiscard]] Exprs apply(const std::shared_ptr<const Graph>& linear, const Exprs& seeds) const {
    return add_rule(*builder_, linear, joined(seeds, results_, arguments_, captures_), seeds.size());
  }

  // A rule is linear in its seeds, which are `like` those values, so its own pullback serves the other mode.
  [[nodiscard]] Exprs transposed(const Graph& linear, const Exprs& like, const Mask& seeded,
                                 const Mask& wanted, const Exprs& terms) const {
    const Exprs at = joined(zeros_like(like), results_, arguments_, captures_);
    const Pullback pullback =
        pull_back(*builder_, without_effects(linear), at, {only_at(seeded, 0, at.size()), wanted});
    return part(pullback.backward(terms), 0, std::ssize(like));
  }

  Builder* builder_;
  Operation custom_;
  CustomGradientLayout layout_;
  Ports active_;
  Exprs results_;
  std::ptrdiff_t first_argument_ = 0;
  Exprs arguments_;
  Exprs captures_;
};

// One custom_root, once it has been added. The residual r(x, c) stays 0 as the captures c move, so J dx =
// -dr, where dr is its change with c alone.
class ImplicitRule {
 public:
  ImplicitRule(Builder& builder, const Operation& root, const Exprs& operands, const Ports& active)
      : builder_(&builder),
        count_(root.values()),
        results_(add_node(builder, root, operands)),
        captures_(part(operands, 2 * count_)),
        varying_(only_at(part(active.operands, 2 * count_), 2 * count_, operands.size())) {
    for (std::size_t i = 0; i < parts_.size(); ++i) {
      Graph section = *root.regions.front();
      section.results = part(section.results, static_cast<std::ptrdiff_t>(i) * count_, count_);
      parts_[i] = without_effects(std::move(section));
    }
  }

  [[nodiscard]] const Exprs& results() const { return results_; }

  [[nodiscard]] Exprs forward(const Exprs& tangents) const {
    const Exprs seeds = materialised(tangents, joined(results_, results_, captures_), varying_);
    const Graph change = forward_derivative(residual(), varying_, builder_->guards());
    return negated_solution(derivatives_at_root(change, seeds), false);
  }

  [[nodiscard]] Exprs backward(const Exprs& cotangents) const {
    const Exprs seeds = or_all_zeros(negated_solution(cotangents, true), results_);
    const Graph pullback = reverse_derivative(residual(), varying_, Mask(count_, true), builder_->guards());
    return spread<Expr>(derivatives_at_root(pullback, seeds), varying_);
  }

 private:
  [[nodiscard]] const Graph& residual() const { return parts_[0]; }

  // One section of the rule at `point`, which is the root and the captures, with `b` as the right-hand side.
  [[nodiscard]] Exprs add_section(const Graph& section, const Exprs& point, const Exprs& b,
                                  const Exprs& seeds = {}) const {
    Builder& builder = b.front().builder();
    const Exprs arguments = joined(part(point, 0, count_), b, part(point, count_), seeds);
    return exprs_of(builder, replay(builder, section, values_of(arguments)));
  }

  [[nodiscard]] Exprs derivatives_at_root(const Graph& derivative, const Exprs& seeds) const {
    return part(add_section(derivative, joined(results_, captures_), results_, seeds), count_);
  }

  // The u with J u = -b is itself a root, of J u + b, which has the same Jacobian and so the same solvers.
  [[nodiscard]] Exprs negated_solution(const Exprs& b, bool transposes) const {
    if (std::ranges::all_of(b, std::logical_not())) return b;
    Guards& guards = builder_->guards();
    const Mask all(count_, true);
    const Mask by_root = only_at(all, 0, varying_.size());
    const Graph product = transposes ? reverse_derivative(residual(), by_root, all, guards)
                                     : forward_derivative(residual(), by_root, guards);
    const Graph& solver = parts_[transposes ? 2 : 1];
    const Graph& other_solver = parts_[transposes ? 1 : 2];

    // (u..., right-hand side..., b..., point...).
    const auto rule = [&](const Exprs& parameters) {
      const Exprs u = part(parameters, 0, count_);
      const Exprs right = part(parameters, count_, count_);
      const Exprs point = part(parameters, 3 * count_);
      Exprs rest = part(add_section(product, point, u, u), count_);
      for (std::ptrdiff_t i = 0; i < count_; ++i) rest[i] = rest[i] + parameters[2 * count_ + i];
      return joined(rest, add_section(solver, point, right), add_section(other_solver, point, right));
    };
    // (b..., point...).
    const auto solve = [&](const Exprs& parameters) {
      Builder& inner = parameters.front().builder();
      Exprs u = add_section(solver, part(parameters, count_), part(parameters, 0, count_));
      for (Expr& piece : u) piece = op(Op::stop_gradient, {-piece});
      const Exprs operands = joined(u, u, parameters);
      Operation root{.op = Op::custom_root, .ints = {count_}};
      root.regions.push_back(region_on(operands, rule));
      return add_node(inner, std::move(root), operands);
    };
    const Exprs arguments = joined(or_all_zeros(b, results_), results_, captures_);
    return add_rule(*builder_, region_on(arguments, solve), arguments, count_);
  }

  static std::shared_ptr<const Graph> region_on(const Exprs& operands, const RegionBody& body) {
    const Builder& outer = operands.front().builder();
    return std::make_shared<const Graph>(
        remove_dead_code(make_region(outer, outer.graph().types(values_of(operands)), body)));
  }

  Builder* builder_;
  std::ptrdiff_t count_;
  Exprs results_;
  Exprs captures_;
  Mask varying_;
  std::array<Graph, 3> parts_;  // The residual, the solver, and that for the transpose.
};

}  // namespace

void reject_derivative(const Operation& operation, std::string_view cause) {
  throw ValueError(describe(operation.origin.line, operation.origin.call, cause));
}

Linearisation linearise(Builder& builder, const Operation& operation, const Exprs& operands,
                        const Ports& active) {
  if (operation.op == Op::host_call) {
    reject_derivative(operation,
                      fmt::format("{} has no derivative; give it a gradient, or wrap it in custom_jvp",
                                  quote(HostCallLayout::of(operation).name)));
  }
  const auto both_modes = [](const auto& rule) {
    return Linearisation{{rule->results(), [rule](const Exprs& terms) { return rule->backward(terms); }},
                         [rule](const Exprs& tangents) { return rule->forward(tangents); }};
  };
  return operation.op == Op::custom_root
             ? both_modes(std::make_shared<const ImplicitRule>(builder, operation, operands, active))
             : both_modes(std::make_shared<const UsersRule>(builder, operation, operands, active));
}

}  // namespace weft::ir::autodiff
