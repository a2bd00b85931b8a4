// Saving a value costs its elements, and recomputing it costs its op and needs its operands. The cheapest
// choice is a minimum cut between the forward loop, the source, and the backward loop, the sink.
#include <algorithm>
#include <limits>
#include <ranges>
#include <vector>

#include "ir/host_call.h"
#include "ir/index.h"
#include "ir/scatter.h"
#include "ir/size/swelling.h"
#include "ir/transforms/step.h"

namespace weft::ir::autodiff {
namespace {

constexpr double never = std::numeric_limits<double>::infinity();
// A store and a load of one element, in the units of the op table. A small value is computed on scalars, and
// memory keeps up with those. A large one goes out to main memory and back.
constexpr double wide_saving_cost = 64;
constexpr double small_saving_cost = 3;
constexpr double most_small_elements = 64;
// As a share of the tensor that it is read from.
constexpr double largest_part = 0.125;
constexpr double uncounted_steps = 1024;

// A network of capacities, for the Edmonds-Karp algorithm.
class FlowNetwork {
 public:
  static constexpr int source = 0;
  static constexpr int sink = 1;

  int add_vertex() {
    leaving_.emplace_back();
    return static_cast<int>(leaving_.size()) - 1;
  }

  void add_edge(int from, int to, double capacity) {
    leaving_[from].push_back(static_cast<int>(edges_.size()));
    edges_.push_back({to, capacity});
    leaving_[to].push_back(static_cast<int>(edges_.size()));
    edges_.push_back({from, 0});
  }

  // For each vertex, whether it is on the source's side of the minimum cut that is nearest to the source.
  std::vector<bool> cut() {
    std::vector<int> entry = search();
    for (; entry[sink] != unreached; entry = search()) {
      double flow = never;
      for (int at = sink; at != source; at = edges_[entry[at] ^ 1].to)
        flow = std::min(flow, edges_[entry[at]].room);
      for (int at = sink; at != source; at = edges_[entry[at] ^ 1].to) {
        edges_[entry[at]].room -= flow;
        edges_[entry[at] ^ 1].room += flow;
      }
    }
    std::vector<bool> reached;
    reached.reserve(entry.size());
    for (const int edge : entry) reached.push_back(edge != unreached);
    return reached;
  }

 private:
  static constexpr int unreached = -1;
  struct Edge {
    int to;
    double room;
  };

  // For each vertex, the last edge of a shortest path with room that leads to it.
  [[nodiscard]] std::vector<int> search() const {
    std::vector<int> entry(leaving_.size(), unreached);
    entry[source] = 0;
    std::vector<int> queue{source};
    for (std::size_t next = 0; next < queue.size() && entry[sink] == unreached; ++next) {
      for (const int edge : leaving_[queue[next]]) {
        const auto [to, room] = edges_[edge];
        if (room <= 0 || entry[to] != unreached) continue;
        entry[to] = edge;
        queue.push_back(to);
      }
    }
    return entry;
  }

  std::vector<Edge> edges_;  // Each is followed by its reverse.
  std::vector<std::vector<int>> leaving_{2};
};

double elements_in(const Graph& graph, Value value) { return asymptotic(graph.type(value).elements()); }

double computing_cost(const Graph& graph, const Node& node) {
  double elements = elements_in(graph, node.result());
  if (node.op() == Op::host_call) return uncounted_steps * wide_saving_cost * std::max(elements, 1.0);
  if (holds_rule(node.op())) return 0;
  if (node.kind() == OpKind::control) {
    double cost = 0;
    for (const auto& region : node.operation.regions) {
      for (const Node& inner : region->nodes) cost += computing_cost(*region, inner);
    }
    if (node.op() == Op::cond) return cost;
    return cost * (node.op() == Op::scan ? asymptotic(node.operation.steps()) : uncounted_steps);
  }
  if (node.op() == Op::matmul) return elements * asymptotic(graph.type(node.operands[0]).shape.back());
  if (node.op() == Op::conv)
    return elements * asymptotic(product(std::span(graph.type(node.operands[1]).shape).last(3)));
  if (info(node.op()).trait != Trait::reads_at) {
    for (const Value operand : node.operands) elements = std::max(elements, elements_in(graph, operand));
  }
  return elements * info(node.op()).cost;
}

bool is_small_part(const Graph& graph, const Node& node, Value result) {
  const auto size = [&](Value value) { return asymptotic(graph.type(value).elements()); };
  const std::size_t sources =
      node.op() == Op::scan ? LoopLayout::of(node.operation).carries : node.operands.size();
  return std::ranges::any_of(std::span(node.operands).first(sources),
                             [&](Value whole) { return size(result) <= largest_part * size(whole); });
}

// What an inner scan stacks would multiply the memory by its length, unless its carry is larger still. An
// extreme is compared with the elements that it came from, and would match none if it were saved and they
// were recomputed with another rounding. An any_item, as an output, would keep the loop from being cut into
// blocks of items.
std::vector<bool> always_recomputed(const Graph& graph) {
  std::vector<bool> found(graph.definitions.size());
  for (const Node& node : graph.nodes) {
    if (node.op() == Op::scan) {
      for (const Value stacked : std::span(node.results).subspan(LoopLayout::of(node.operation).carries))
        found[stacked.id] = !is_small_part(graph, node, stacked);
    } else if (node.op() == Op::scatter || node.op() == Op::scatter_reduce) {
      const Combine combine = ScatterLayout::of(node.operation).combine;
      found[node.result().id] = combine == Combine::max || combine == Combine::min;
    } else if (node.kind() == OpKind::view || node.op() == Op::gather || node.op() == Op::cast) {
      found[node.result().id] = found[node.operands.front().id];
    } else {
      found[node.result().id] =
          node.op() == Op::reduce_max || node.op() == Op::reduce_min || node.op() == Op::any_item;
    }
  }
  return found;
}

// Products that are far larger than their operands, as attention's scores are, and what is made from them at
// that size. They exist a block at a time unless they are saved. A layer of constant weights does not count
// for symbolic rows, which may be few.
std::vector<bool> swollen_values(const Graph& graph) {
  std::vector<bool> found(graph.definitions.size());
  for (const Node& node : graph.nodes) {
    if (node.kind() == OpKind::control) continue;
    const Size size = graph.type(node.result()).elements();
    const auto inherits = [&](Value from) { return found[from.id] && graph.type(from).elements() == size; };
    const auto outgrows = [&](Value from) {
      return is_worth_recomputing(size, swelling(size, graph.type(from).elements()));
    };
    found[node.result().id] =
        std::ranges::any_of(node.operands, inherits) ||
        (node.op() == Op::matmul && std::ranges::all_of(node.operands, outgrows) &&
         (size.is_constant() || !graph.type(node.operands.back()).elements().is_constant()));
  }
  // So does any value of a higher degree than all that the step is given.
  int given = 1;
  for (const Value parameter : graph.parameters)
    given = std::max(given, degree(graph.type(parameter).elements()));
  for (std::size_t id = 0; id < found.size(); ++id) {
    if (degree(graph.definitions[id].type.elements()) > given) found[id] = true;
  }
  return found;
}

// `needed`, and the operands of the backward nodes that it takes to compute them.
Values read_on_the_way_back(const Step& step, const Values& needed) {
  std::set<Value> read(needed.begin(), needed.end());
  for (const Node& node : step.graph.nodes | std::views::reverse) {
    const bool is_read =
        std::ranges::any_of(node.results, [&](Value result) { return read.contains(result); });
    if ((is_read || has_effect(node.operation)) && step.phase(node.result()) == Phase::backward)
      read.insert(node.operands.begin(), node.operands.end());
  }
  return {read.begin(), read.end()};
}

double saving_cost(const Graph& graph, Value value) {
  const double elements = elements_in(graph, value);
  return elements * (elements <= most_small_elements ? small_saving_cost : wide_saving_cost);
}

}  // namespace

Step::Step(Graph whole, const std::vector<Phase>& parameters)
    : graph(std::move(whole)), phases(graph.definitions.size()) {
  for (std::size_t i = 0; i < parameters.size(); ++i) phases[graph.parameters[i].id] = parameters[i];
  for (const Node& node : graph.nodes) {
    Phase latest = Phase::before;
    for (const Value operand : node.operands) latest = std::max(latest, phase(operand));
    for (const Value result : node.results) phases[result.id] = latest;
  }
}

Graph Step::way_back() const {
  Graph again = graph;
  for (Node& node : again.nodes) {
    if (phase(node.result()) != Phase::backward) node.operation = without_effects(std::move(node.operation));
  }
  return again;
}

void Excerpt::take(const Values& values) {
  for (const Value value : values) known_[value.id] = {builder_, builder_.parameter(graph_.type(value))};
}

void Excerpt::compute() {
  for (const Node& node : graph_.nodes) {
    const Exprs operands = (*this)[node.operands];
    if (std::ranges::any_of(operands, std::logical_not())) continue;
    builder_.set_origin(node.operation.origin);
    const Exprs results = add_node(builder_, node.operation, operands);
    for (std::size_t i = 0; i < results.size(); ++i) {
      if (Expr& known = known_[node.results[i].id]; !known) known = results[i];
    }
  }
}

Values parts_read(const Step& step) {
  const Graph& graph = step.graph;
  const std::vector<bool> recomputed = always_recomputed(graph);
  Values parts;
  for (const Node& node : graph.nodes) {
    const bool reads = node.kind() == OpKind::move || node.op() == Op::slice || node.op() == Op::cond ||
                       node.op() == Op::scan;
    if (!reads || step.phase(node.result()) != Phase::forward) continue;
    std::ranges::copy_if(node.results, std::back_inserter(parts), [&](Value result) {
      return !recomputed[result.id] && is_small_part(graph, node, result);
    });
  }
  return parts;
}

// A value has a vertex, which lies with the sink if the backward loop needs it, and so has its maker, which
// lies there if that loop computes it.
Values choose_saved(const Step& step, const Values& needed, const Values& free) {
  const Graph& graph = step.graph;
  const std::vector<bool> recomputed = always_recomputed(graph);
  const std::vector<bool> swollen = swollen_values(graph);
  FlowNetwork network;
  struct Vertices {
    int maker;
    int value;
  };
  std::map<Value, Vertices> candidates;
  const auto add_value = [&](Value value, int maker) {
    if (step.phase(value) != Phase::forward || std::ranges::count(free, value) > 0) return;
    const int vertex = network.add_vertex();
    network.add_edge(maker, vertex,
                     recomputed[value.id] || swollen[value.id] ? never : saving_cost(graph, value));
    candidates.emplace(value, Vertices{maker, vertex});
  };
  const auto add_uses = [&](const Values& values, int user) {
    for (const Value value : values) {
      if (const auto found = candidates.find(value); found != candidates.end())
        network.add_edge(found->second.value, user, never);
    }
  };

  for (const Value parameter : graph.parameters) add_value(parameter, FlowNetwork::source);
  for (const Node& node : graph.nodes) {
    if (step.phase(node.result()) != Phase::forward) continue;
    const int maker = network.add_vertex();
    network.add_edge(FlowNetwork::source, maker, computing_cost(graph, node));
    add_uses(node.operands, maker);
    for (const Value result : node.results) add_value(result, maker);
  }
  add_uses(read_on_the_way_back(step, needed), FlowNetwork::sink);

  const std::vector<bool> forward = network.cut();
  Values saved;
  for (const auto& [value, vertices] : candidates) {
    if (forward[vertices.maker] && !forward[vertices.value]) saved.push_back(value);
  }
  return saved;
}

}  // namespace weft::ir::autodiff
