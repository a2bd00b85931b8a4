// The way back runs the taken branch again, so the other contributes nothing, not even a NaN. But the small
// parts that it read of large tensors are handed over, so that a loop around it need not save those whole.
// Likewise, the cotangents of those parts are scattered after the cond, where they can go straight into a
// sum.
#include <algorithm>

#include "ir/transforms/cotangents.h"
#include "ir/transforms/modes.h"
#include "ir/transforms/step.h"

namespace weft::ir::autodiff {
namespace {

class CondGradient {
 public:
  CondGradient(Builder& builder, Operation cond, Exprs operands, Ports active)
      : builder_(builder),
        cond_(std::move(cond)),
        operands_(std::move(operands)),
        active_(std::move(active)) {
    for (const auto& region : cond_.regions) {
      Graph whole = with_pullback(*region, active_, builder.guards(), cond_.origin);
      std::vector phases(operands_.size(), Phase::forward);
      phases.resize(whole.parameters.size(), Phase::backward);
      Step step(std::move(whole), phases);
      Values parts = cond_.checkpoint() ? Values() : parts_read(step);
      branches_.push_back({std::move(step), std::move(parts)});
    }
    for (std::size_t i = 0; i < branches_[0].graph.results.size() - active_.results.size(); ++i)
      find_scatters(i);
    const bool saves = !branches_[0].parts.empty() || !branches_[1].parts.empty();
    const Exprs all = add_node(builder_, saves ? with_regions(&CondGradient::forward) : cond_, operands_);
    results_ = part(all, 0, result_count());
    parts_ = part(all, result_count());
  }

  [[nodiscard]] const Exprs& results() const { return results_; }

  [[nodiscard]] Exprs add_backward_cond(const Exprs& cotangents) const {
    const Exprs operands = joined(operands_, materialised(cotangents, results_, active_.results), parts_);
    const Exprs all = add_node(builder_, with_regions(&CondGradient::backward), operands);
    Exprs gradients = part(all, 0, std::ranges::count(active_.operands, true));
    auto next = all.begin() + std::ssize(gradients);
    std::set<std::size_t> scattered;
    for (const Branch& branch : branches_) {
      for (const auto& [gradient, scatter] : branch.scatters) {
        Expr& total = gradients[gradient];
        if (scattered.insert(gradient).second) total = total.zeros();
        total = scatter_like(branch.graph, scatter, total, next[0], next[1]);
        next += 2;
      }
    }
    return spread<Expr>(gradients, active_.operands);
  }

 private:
  struct Branch : Step {
    Values parts;
    std::vector<std::pair<std::size_t, Node>> scatters{};  // Each with the number of its gradient.
    Values scattered{};                                    // Their indices and updates.
  };

  // The other branch adds 0 at position 0, which must exist.
  void find_scatters(std::size_t gradient) {
    const auto in = [&](const Branch& branch) { return branch.graph.results[result_count() + gradient]; };
    const auto yes = sparse_terms(branches_[0].graph, in(branches_[0]));
    const auto no = sparse_terms(branches_[1].graph, in(branches_[1]));
    const Size elements = branches_[0].graph.type(in(branches_[0])).elements();
    if (!yes || !no || (yes->empty() && no->empty()) || !builder_.guards().at_most(1, elements)) return;
    for (Branch& branch : branches_) {
      for (const Node& scatter : &branch == branches_.data() ? *yes : *no) {
        branch.scatters.emplace_back(gradient, scatter);
        branch.scattered = joined(branch.scattered, part(scatter.operands, 1));
      }
    }
  }

  [[nodiscard]] std::ptrdiff_t result_count() const { return std::ssize(active_.results); }

  [[nodiscard]] Operation with_regions(Exprs (CondGradient::*add)(Builder&, const Branch&) const) const {
    Operation cond = cond_;
    for (std::size_t i = 0; i < branches_.size(); ++i) {
      Builder region = region_builder(builder_);
      Values results = values_of((this->*add)(region, branches_[i]));
      cond.regions[i] = std::make_shared<const Graph>(std::move(region).finish(std::move(results)));
    }
    return cond;
  }

  // (operands...) -> (results..., the parts of each branch...).
  [[nodiscard]] Exprs forward(Builder& region, const Branch& own) const {
    Excerpt excerpt(region, own.graph);
    excerpt.take(part(own.graph.parameters, 0, std::ssize(operands_)));
    excerpt.compute();
    return joined(excerpt[part(own.graph.results, 0, result_count())],
                  of_each_branch(region, own, excerpt, &Branch::parts));
  }

  // (operands..., cotangents..., the parts of each branch...) -> (gradients..., what each branch
  // scatters...).
  [[nodiscard]] Exprs backward(Builder& region, const Branch& own) const {
    const Graph way_back = own.way_back();
    Excerpt excerpt(region, way_back);
    excerpt.take(own.graph.parameters);
    for (const Branch& branch : branches_) {
      if (&branch == &own) {
        excerpt.take(own.parts);
      } else {
        add_parameters(region, branch.graph.types(branch.parts));
      }
    }
    excerpt.compute();
    return joined(excerpt[part(own.graph.results, result_count())],
                  of_each_branch(region, own, excerpt, &Branch::scattered));
  }

  // Those of the other branch are zeros.
  [[nodiscard]] Exprs of_each_branch(Builder& region, const Branch& own, const Excerpt& excerpt,
                                     Values Branch::* values) const {
    Exprs all;
    for (const Branch& branch : branches_) {
      for (const Value value : branch.*values) {
        const Type& type = branch.graph.type(value);
        all.push_back(
            &branch == &own
                ? excerpt[{value}].front()
                : Expr(region, region.apply(make_full(Literal::from_int(0, type.dtype), type.shape), {})));
      }
    }
    return all;
  }

  Builder& builder_;
  Operation cond_;
  Exprs operands_;
  Ports active_;
  std::vector<Branch> branches_;
  Exprs results_;
  Exprs parts_;
};

}  // namespace

Pullback pull_back_cond(Builder& builder, const Operation& cond, const Exprs& operands, const Ports& active) {
  const auto gradient = std::make_shared<const CondGradient>(builder, cond, operands, active);
  return {gradient->results(),
          [gradient](const Exprs& cotangents) { return gradient->add_backward_cond(cotangents); }};
}

}  // namespace weft::ir::autodiff
