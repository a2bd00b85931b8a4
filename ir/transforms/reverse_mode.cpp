// Reverse mode runs forward mode on stand-ins for the tangents, and then transposes, last first, the nodes
// that depend on those. They are dead code afterwards. An op with regions is one opaque step on that way
// back.
#include <algorithm>
#include <map>

#include "ir/diagnostics.h"
#include "ir/passes/passes.h"
#include "ir/transforms/cotangents.h"
#include "ir/transforms/distant_ties.h"
#include "ir/transforms/live.h"
#include "ir/transforms/modes.h"
#include "ir/transforms/zeros.h"

namespace weft::ir {
namespace autodiff {
namespace {

Pullback pull_back_regions(Builder& builder, const Operation& operation, const Exprs& operands,
                           const Ports& active) {
  switch (operation.op) {
    case Op::scan:
      return pull_back_scan(builder, operation, operands, active);
    case Op::associative_scan:
      return pull_back_associative_scan(builder, operation, operands, active);
    case Op::cond:
      return pull_back_cond(builder, operation, operands, active);
    case Op::while_loop:
      reject_derivative(operation,
                        "a gradient needs room for each step; give the loop {.max_steps = n}, or use jvp");
    default: {
      Linearisation both = linearise(builder, operation, operands, active);
      return std::move(static_cast<Pullback&>(both));
    }
  }
}

// What the forward pass over one graph leaves for the way back.
class Tape {
 public:
  Tape(Builder& builder, const Graph& graph, const Exprs& arguments, const Ports& active)
      : builder_(&builder),
        first_node_(builder.graph().nodes.size()),
        inputs_(stand_ins(arguments, active.operands)) {
    outputs_ = push_forward(builder, graph, {arguments, inputs_}, active.results,
                            [this](const Operation& operation, const Duals& operands, const Ports& ports) {
                              return add_opaque(operation, operands, ports);
                            });
    end_node_ = builder.graph().nodes.size();
    linear_.resize(builder.graph().definitions.size());
    for (const Node& node : std::span(builder.graph().nodes).subspan(first_node_)) {
      if (std::ranges::any_of(node.operands, [&](Value operand) { return linear_[operand.id]; }))
        linear_[node.result().id] = true;
    }
  }

  [[nodiscard]] const Exprs& results() const { return outputs_.primals; }

  Exprs operator()(const Exprs& cotangents) const {
    const Origin outer = builder_->origin();
    Cotangents sums;
    add_all(sums, outputs_.tangents, cotangents);
    for (std::size_t position = end_node_; position-- > first_node_;) {
      if (!linear_[builder_->graph().nodes[position].result().id]) continue;
      const Node node = builder_->graph().nodes[position];  // A copy, since the graph grows.
      builder_->set_origin(node.operation.origin);
      if (const auto step = opaque_.find(node.result()); step != opaque_.end()) {
        add_all(sums, step->second.inputs, step->second.backward(totals(sums, step->second.outputs)));
      } else if (const Expr cotangent =
                     node.operands.empty() ? Expr() : sums.total({*builder_, node.result()})) {
        transpose_node(node.operation, exprs_of(*builder_, node.operands), items_of(node.operands, linear_),
                       cotangent, sums);
      }
    }
    builder_->set_origin(outer);
    return totals(sums, inputs_);
  }

 private:
  struct Opaque {
    Exprs inputs;
    Exprs outputs;
    std::function<Exprs(const Exprs&)> backward;
  };

  Exprs stand_ins(const Exprs& primals, const Mask& active) {
    const Exprs tangents = materialised(Exprs(primals.size()), primals, active);
    linear_.resize(builder_->graph().definitions.size());
    for (const Expr& tangent : tangents) linear_[tangent.value().id] = true;
    return spread<Expr>(tangents, active);
  }

  Duals add_opaque(const Operation& operation, const Duals& operands, const Ports& active) {
    Pullback pullback = pull_back_regions(*builder_, operation, operands.primals, active);
    const Exprs outputs = stand_ins(pullback.results, active.results);
    opaque_.emplace(flagged(outputs, active.results).front().value(),
                    Opaque{operands.tangents, outputs, std::move(pullback.backward)});
    return {pullback.results, outputs};
  }

  static void add_all(Cotangents& sums, const Exprs& tangents, const Exprs& terms) {
    for (std::size_t i = 0; i < tangents.size(); ++i) {
      if (tangents[i]) sums.add(tangents[i], terms[i]);
    }
  }

  static Exprs totals(const Cotangents& sums, Exprs tangents) {
    for (Expr& tangent : tangents) tangent = tangent ? sums.total(tangent) : tangent;
    return tangents;
  }

  Builder* builder_;
  std::size_t first_node_;
  std::size_t end_node_ = 0;
  Mask linear_;                     // For each value, whether it is a tangent.
  std::map<Value, Opaque> opaque_;  // By the first of its outputs.
  Exprs inputs_;
  Duals outputs_;
};

}  // namespace

Pullback pull_back(Builder& builder, const Graph& graph, const Exprs& arguments, const Ports& active) {
  Tape tape(builder, graph, arguments, active);
  Exprs results = tape.results();
  return {std::move(results), std::move(tape)};
}

Graph with_pullback(const Graph& graph, const Ports& active, Guards& guards, Origin origin) {
  Builder builder(guards);
  builder.set_origin(origin);
  const Exprs arguments = add_parameters(builder, graph.types(graph.parameters));
  const Exprs cotangents = add_parameters(builder, graph.types(flagged(graph.results, active.results)));
  const Pullback pullback = pull_back(builder, graph, arguments, active);
  const Exprs gradients = pullback.backward(spread<Expr>(cotangents, active.results));
  const Values all = values_of(joined(pullback.results, materialised(gradients, arguments, active.operands)));
  return cleaned(std::move(builder).finish(all), guards);
}

}  // namespace autodiff

// What no step changes leaves each loop first, so that its derivative is taken once. Equal nodes merge, so
// that slices which cover a value between them are seen to.
Graph reverse_derivative(const Graph& graph, const Mask& varying, const Mask& wanted, Guards& guards) {
  using namespace autodiff;
  const auto derive = [&](const Graph& function, const Ports& active) {
    const Graph derivative = with_pullback(function, active, guards, {CallSite::line(), CallSite::name()});
    return cleaned(keep_dropped_zero(derivative, std::ranges::count(active.results, true),
                                     std::ranges::count(active.operands, true), guards),
                   guards);
  };
  const Graph smooth = with_slopes_at_zero(cleaned(graph, guards), varying, guards);
  const Graph prepared =
      split_checkpoints(narrow_updates(cleaned(hoist_invariants(smooth, guards), guards), guards), guards);
  return derive_at_ties(prepared, {varying, wanted}, derive, guards);
}

}  // namespace weft::ir
