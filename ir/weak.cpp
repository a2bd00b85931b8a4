#include "ir/weak.h"

#include <ranges>

#include "ir/axes.h"
#include "ir/host_call.h"
#include "ir/passes/passes.h"
#include "ir/ports.h"

namespace weft::ir {
namespace {

// What a value is that may be either.
Weak shared(Weak a, Weak b) { return a == b ? a : Weak::no; }

// The weak values of one graph.
struct Weakness {
  Weakness(const Graph& graph, const Weaknesses& parameters);

  Weaknesses values;
  bool takes_twins = false;
};

// The same for the regions of one op. A carry is weak only if every step leaves it so.
struct Inside : WeakUse {
  Inside(const Operation& operation, Weaknesses weak_operands) : operands(std::move(weak_operands)) {
    const int carries = fed_back(operation);
    for (std::optional<Weaknesses> before; before != operands;) {
      before = operands;
      results.clear();
      takes_twins = false;
      for (const auto& region : operation.regions) {
        const Weakness weak(*region, for_parameters(operation, operands));
        takes_twins = takes_twins || weak.takes_twins;
        const Weaknesses own = items_of(region->results, weak.values);
        if (results.empty()) results = own;
        std::ranges::transform(results, own, results.begin(), shared);
      }
      for (int i = 0; i < carries; ++i) operands[i] = results[i] = shared(operands[i], results[i]);
    }
  }

  Weaknesses operands;
};

bool is_opaque(const Operation& operation) {
  return operation.op == Op::call || operation.op == Op::host_call || holds_rule(operation.op);
}

Weakness::Weakness(const Graph& graph, const Weaknesses& parameters) : values(graph.definitions.size()) {
  for (std::size_t i = 0; i < parameters.size(); ++i) values[graph.parameters[i].id] = parameters[i];
  const auto typed = [&](Value value) { return Typed{graph.type(value).dtype, values[value.id]}; };
  for (const Node& node : graph.nodes) {
    // Factors are never weak: the twin of one need not fit the others, as when it takes other pivots.
    if (has_several_results(node.op())) continue;
    if (node.kind() != OpKind::control) {
      values[node.result().id] = weakness_of(node.operation, graph.type(node.result()).dtype,
                                             node.operands | std::views::transform(typed));
      takes_twins =
          takes_twins || (node.op() == Op::cast && takes_twin(node.operation, typed(node.operands.front())));
    } else if (node.operation.is_weak) {
      const Inside inside(node.operation, items_of(node.operands, values));
      takes_twins = takes_twins || inside.takes_twins;
      set_items(node.results, inside.results, values);
    }
  }
}

// Copies a graph with each weak float followed by its twin, among its parameters too. That keeps the groups
// of a loop's operands together.
class Doubler {
 public:
  Doubler(const Graph& old, const Weaknesses& weak_parameters)
      : old_(old), weak_(old, weak_parameters), renamed_(old.definitions.size()), twins_(renamed_.size()) {
    graph_.symbols = old.symbols;
    for (const Value parameter : old.parameters) {
      renamed_[parameter.id] = graph_.add_parameter(old.type(parameter));
      if (has_twin(parameter)) twins_[parameter.id] = graph_.add_parameter(type_of_twin(parameter));
    }
    for (const Node& node : old.nodes) node.kind() == OpKind::control ? add_control(node) : add_plain(node);
  }

  [[nodiscard]] bool has_twin(Value value) const { return typed(value).has_twin(); }
  [[nodiscard]] Value renamed(Value value) const { return renamed_[value.id]; }
  [[nodiscard]] Value twin(Value value) const { return twins_[value.id]; }

  // `values`, with the twin after each float that is `chosen`.
  [[nodiscard]] Values doubled(const Values& values, const Weaknesses& chosen) const {
    Values all;
    for (std::size_t i = 0; i < values.size(); ++i) {
      all.push_back(renamed(values[i]));
      if (chosen[i] != Weak::no && has_twin(values[i])) all.push_back(twin(values[i]));
    }
    return all;
  }

  Graph finish(Values results) && {
    graph_.results = std::move(results);
    return std::move(graph_);
  }

 private:
  [[nodiscard]] Typed typed(Value value) const { return {old_.type(value).dtype, weak_.values[value.id]}; }
  [[nodiscard]] Type type_of_twin(Value value) const {
    return {typed(value).twin_type(), old_.type(value).shape};
  }

  void add_plain(const Node& node) {
    const Value result = node.result();
    Values operands;
    Values of_twin;
    for (const Value operand : node.operands) {
      operands.push_back(takes_twin(node.operation, typed(operand)) ? twin(operand) : renamed(operand));
      of_twin.push_back(twin_reads_twin(typed(result), typed(operand)) ? twin(operand) : renamed(operand));
    }
    set_items(node.results, graph_.add_node(node.operation, operands, old_.types(node.results)), renamed_);
    if (has_twin(result))
      twins_[result.id] =
          graph_.add_node(twin_operation(node.operation, typed(result)), of_twin, {type_of_twin(result)})
              .front();
  }

  void add_control(const Node& node) {
    Operation operation = node.operation;
    Weaknesses weak_operands(node.operands.size());
    if (operation.is_weak) {
      const Inside inside(operation, items_of(node.operands, weak_.values));
      weak_operands = inside.operands;
      for (auto& region : operation.regions) {
        Doubler body(*region, for_parameters(operation, inside.operands));
        Values results = body.doubled(region->results, inside.results);
        region = std::make_shared<const Graph>(std::move(body).finish(std::move(results)));
      }
      operation = regrouped(std::move(operation), [&](int i) {
        return weak_operands[i] != Weak::no && has_twin(node.operands[i]) ? 2 : 1;
      });
    }
    std::vector<Type> types;
    for (const Value result : node.results) {
      types.push_back(old_.type(result));
      if (has_twin(result)) types.push_back(type_of_twin(result));
    }
    const Values results = graph_.add_node(operation, doubled(node.operands, weak_operands), types);
    auto next = results.begin();
    for (const Value result : node.results) {
      renamed_[result.id] = *next++;
      if (has_twin(result)) twins_[result.id] = *next++;
    }
  }

  const Graph& old_;
  Weakness weak_;
  Graph graph_;
  Values renamed_;
  Values twins_;
};

WithTwins prune(const Graph& old, Doubler&& doubler, Values results, bool keeps_own) {
  std::vector<WithTwins::Input> all;
  for (int i = 0; i < std::ssize(old.parameters); ++i) {
    all.push_back({i, false});
    if (doubler.has_twin(old.parameters[i])) all.push_back({i, true});
  }
  WithTwins pruned{remove_dead_code(std::move(doubler).finish(std::move(results))), {}};
  const std::vector<int> uses = pruned.graph.use_counts();
  const Values parameters = std::exchange(pruned.graph.parameters, {});
  for (std::size_t i = 0; i < all.size(); ++i) {
    if (uses[parameters[i].id] == 0 && (all[i].is_twin || !keeps_own)) continue;
    pruned.graph.parameters.push_back(parameters[i]);
    pruned.inputs.push_back(all[i]);
  }
  pruned.graph = remove_dead_code(pruned.graph);  // Numbers the values afresh.
  return pruned;
}

}  // namespace

Operation twin_operation(Operation operation, Typed result) {
  if (operation.op == Op::cast || info(operation.op).kind == OpKind::source)
    operation.dtype = result.twin_type();
  operation.is_weak = false;
  return operation;
}

Weaknesses weak_results(const Graph& graph, const Weaknesses& weak_parameters) {
  return items_of(graph.results, Weakness(graph, weak_parameters).values);
}

WeakUse weak_use(const Operation& operation, const Weaknesses& weak_operands) {
  if (is_opaque(operation)) return {};
  Inside inside(operation, weak_operands);
  WeakUse& use = inside;
  if (std::ranges::count(use.results, Weak::no) == std::ssize(use.results)) use.results.clear();
  return std::move(use);
}

std::optional<WithTwins> resolve_twins(const Graph& graph, const Weaknesses& weak_parameters) {
  if (!Weakness(graph, weak_parameters).takes_twins) return std::nullopt;
  Doubler doubler(graph, weak_parameters);
  Values results = doubler.doubled(graph.results, Weaknesses(graph.results.size()));
  return prune(graph, std::move(doubler), std::move(results), true);
}

WithTwins twin_graph(const Graph& graph, const Weaknesses& weak_parameters, const Weaknesses& wanted) {
  if (graph.has_effects) return twin_graph(without_effects(graph), weak_parameters, wanted);
  Doubler doubler(graph, weak_parameters);
  Values results;
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    if (wanted[i] != Weak::no && doubler.has_twin(graph.results[i]))
      results.push_back(doubler.twin(graph.results[i]));
  }
  return prune(graph, std::move(doubler), std::move(results), false);
}

}  // namespace weft::ir
