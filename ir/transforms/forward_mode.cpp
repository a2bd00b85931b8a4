// A region of the derivative takes and gives each active value with its tangent right after it. So carries,
// sequences and leaves stay in their groups, and one rule serves every op that runs regions.
#include <algorithm>

#include "ir/passes/passes.h"
#include "ir/transforms/distant_ties.h"
#include "ir/transforms/live.h"
#include "ir/transforms/modes.h"
#include "ir/transforms/repeated_values.h"
#include "ir/transforms/tangents.h"
#include "ir/transforms/tangents_spectra.h"
#include "ir/transforms/zeros.h"

namespace weft::ir {
namespace autodiff {
namespace {

template <class T>
std::vector<T> doubled(const std::vector<T>& items, const Mask& active) {
  std::vector<T> all;
  for (std::size_t i = 0; i < items.size(); ++i) all.insert(all.end(), active[i] ? 2 : 1, items[i]);
  return all;
}

Exprs interleaved(const Duals& duals, const Mask& active) {
  Exprs all;
  for (std::size_t i = 0; i < active.size(); ++i) {
    all.push_back(duals.primals[i]);
    if (active[i]) all.push_back(or_zeros(duals.tangents[i], duals.primals[i]));
  }
  return all;
}

Duals separated(const Exprs& all, const Mask& active) {
  Duals duals;
  auto next = all.begin();
  for (const bool has_tangent : active) {
    duals.primals.push_back(*next++);
    duals.tangents.push_back(has_tangent ? *next++ : Expr());
  }
  return duals;
}

Duals push_through_regions(Builder& builder, Operation operation, const Duals& operands, const Ports& active,
                           AtTies at_ties) {
  if (!runs_regions(operation)) {
    const Linearisation rule = linearise(builder, operation, operands.primals, active);
    return {rule.results, rule.forward(operands.tangents)};
  }
  if (operation.op == Op::associative_scan)
    operation = with_ties_broken(std::move(operation), builder.guards());
  const Mask parameters = for_parameters(operation, active.operands);
  for (auto& region : operation.regions) {
    Builder inner = region_builder(builder);
    const Exprs arguments = add_parameters(inner, doubled(region->types(region->parameters), parameters));
    const Duals results =
        add_with_tangents(inner, *region, separated(arguments, parameters), active.results, at_ties);
    const Values all = values_of(interleaved(results, active.results));
    region = std::make_shared<const Graph>(std::move(inner).finish(all));
  }
  operation = regrouped(std::move(operation), [&](int i) { return active.operands[i] ? 2 : 1; });
  return separated(add_node(builder, std::move(operation), interleaved(operands, active.operands)),
                   active.results);
}

}  // namespace

Duals add_with_tangents(Builder& builder, const Graph& graph, const Duals& arguments, const Mask& wanted,
                        AtTies at_ties) {
  return push_forward(
      builder, graph, arguments, wanted,
      [&](const Operation& operation, const Duals& operands, const Ports& active) {
        return push_through_regions(builder, operation, operands, active, at_ties);
      },
      at_ties);
}

Duals push_forward(Builder& builder, const Graph& graph, const Duals& arguments, const Mask& wanted,
                   const RegionRule& region_rule, AtTies at_ties) {
  Duals all{Exprs(graph.definitions.size()), Exprs(graph.definitions.size())};
  const auto define = [&](const Values& values, const Duals& duals) {
    set_items(values, duals.primals, all.primals);
    set_items(values, duals.tangents, all.tangents);
  };
  const auto look_up = [&](const Values& values) {
    return Duals{items_of(values, all.primals), items_of(values, all.tangents)};
  };
  Mask varying;
  for (const Expr& tangent : arguments.tangents) varying.push_back(static_cast<bool>(tangent));
  Activity activity(graph, varying, wanted);
  RepeatedValues repeated(graph);
  const Origin outer = builder.origin();

  define(graph.parameters, arguments);
  for (const Node& node : graph.nodes) {
    builder.set_origin(node.operation.origin);
    const Duals operands = look_up(node.operands);
    if (activity.is_active(node) && node.kind() == OpKind::control) {
      define(node.results, region_rule(node.operation, operands, activity.ports(node)));
      continue;
    }
    if (with_vectors(node.op()) && activity.is_active(node) && operands.tangents.front()) {
      const Expr a = operands.primals.front();
      const Expr da = operands.tangents.front();
      define(node.results, at_ties == AtTies::part ? add_parted_spectrum(graph, node, a, da)
                                                   : repeated.add_spectrum(node, a, da));
      continue;
    }
    Duals results{add_node(builder, node.operation, operands.primals), Exprs(node.results.size())};
    if (activity.is_active(node) && !std::ranges::all_of(operands.tangents, std::logical_not())) {
      const Node* inner = node.op() == Op::log ? graph.producer(node.operands.front()) : nullptr;
      if (inner != nullptr && inner->op() == Op::sigmoid) {
        const Duals logit = look_up(inner->operands);
        results.tangents.front() = log_sigmoid_tangent(logit.primals.front(), logit.tangents.front());
      } else if (node.results.size() > 1) {
        results.tangents =
            tangents_of({node.operation, operands.primals, operands.tangents, {}}, results.primals);
      } else {
        results.tangents.front() =
            tangent_of({node.operation, operands.primals, operands.tangents, results.primals.front()}) +
            repeated.missing_tangent(node, operands.primals, results.primals.front());
      }
    }
    define(node.results, results);
  }
  builder.set_origin(outer);
  return look_up(graph.results);
}

Graph cleaned(const Graph& graph, Guards& guards) {
  return remove_dead_code(simplify(remove_dead_code(graph), guards));
}

}  // namespace autodiff

Graph forward_derivative(const Graph& graph, const Mask& varying, Guards& guards) {
  using namespace autodiff;
  const auto derive = [&](const Graph& function, const Ports& active) {
    Builder builder(guards);
    const std::vector<Type> types = function.types(function.parameters);
    const Exprs primals = add_parameters(builder, types);
    const Exprs seeds = add_parameters(builder, flagged(types, active.operands));
    const Duals results =
        add_with_tangents(builder, function, {primals, spread<Expr>(seeds, active.operands)}, active.results);
    const Exprs tangents = materialised(results.tangents, results.primals, active.results);
    const Graph derivative =
        cleaned(std::move(builder).finish(values_of(joined(results.primals, tangents))), guards);
    return cleaned(keep_dropped_zero(derivative, seeds.size(), tangents.size(), guards), guards);
  };
  return derive_at_ties(with_slopes_at_zero(cleaned(graph, guards), varying, guards),
                        {varying, Mask(graph.results.size(), true)}, derive, guards);
}

}  // namespace weft::ir
