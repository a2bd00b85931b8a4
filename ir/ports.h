#pragma once

#include <map>

#include "ir/graph.h"

// How an op with regions passes values into them and out again, for the passes that follow values through.
namespace weft::ir {

/// A flag for each of some values.
using Mask = std::vector<bool>;

/// A flag for each operand and each result of a node. A carry or a leaf has one on both sides or on neither.
struct Ports {
  Mask operands;
  Mask results;
};

/// The items of `values`, from one for each value of their graph.
template <class T>
std::vector<T> items_of(const Values& values, const std::vector<T>& all) {
  std::vector<T> found;
  found.reserve(values.size());
  for (const Value value : values) found.push_back(all[value.id]);
  return found;
}

/// The reverse: gives `values` their `items`.
template <class T>
void set_items(const Values& values, const std::vector<T>& items, std::vector<T>& all) {
  for (std::size_t i = 0; i < values.size(); ++i) all[values[i].id] = items[i];
}

/// The items of the results of `graph`. `step` takes a node and the items of its operands, and gives those of
/// its results.
template <class T>
std::vector<T> propagate(const Graph& graph, const std::vector<T>& arguments, const auto& step) {
  std::vector<T> all(graph.definitions.size());
  set_items(graph.parameters, arguments, all);
  for (const Node& node : graph.nodes) set_items(node.results, step(node, items_of(node.operands, all)), all);
  return items_of(graph.results, all);
}

/// Whether any flag is set.
inline bool any_set(const Mask& flags) { return std::ranges::find(flags, true) != flags.end(); }

/// The items whose flag is set.
template <class T>
std::vector<T> flagged(const std::vector<T>& items, const Mask& flags) {
  std::vector<T> chosen;
  for (std::size_t i = 0; i < flags.size(); ++i) {
    if (flags[i]) chosen.push_back(items[i]);
  }
  return chosen;
}

/// The reverse: `chosen` in the places whose flag is set, and empty items between them.
template <class T>
std::vector<T> spread(std::span<const T> chosen, const Mask& flags) {
  std::vector<T> items(flags.size());
  auto next = chosen.begin();
  for (std::size_t i = 0; i < flags.size(); ++i) {
    if (flags[i]) items[i] = *next++;
  }
  return items;
}

/// How many of an op's first operands come back as the results of its region: its carries or its leaves.
int fed_back(const Operation& operation);

/// An item for each parameter of an op's regions, from one for each operand. A combine takes each leaf twice.
template <class T>
std::vector<T> for_parameters(const Operation& operation, std::vector<T> operands) {
  const std::vector<T> leaves(operands.begin(), operands.begin() + std::ssize(operation.leaf_axes()));
  operands.insert(operands.begin(), leaves.begin(), leaves.end());
  return operands;
}

/// `operation` for operands in which number i stands `copies(i)` times, in its own group. The regions stay.
Operation regrouped(Operation operation, const std::function<int(int)>& copies);

/// What an analysis has found for each region, by the flags that it was given. A loop asks again until its
/// carries settle, so without this nested loops would take exponential time.
class RegionAnswers {
 public:
  /// It passes its last argument on to its questions about inner regions.
  using Analysis = Mask (*)(const Graph&, const Mask&, RegionAnswers&);

  /// The regions that it is asked about must outlive it.
  explicit RegionAnswers(Analysis analysis) : analysis_(analysis) {}

  /// What the analysis gives.
  const Mask& operator()(const Graph& region, const Mask& given) {
    const auto [known, is_new] = answers_.try_emplace({&region, given});
    if (is_new) known->second = analysis_(region, given, *this);
    return known->second;
  }

 private:
  Analysis analysis_;
  std::map<std::pair<const Graph*, Mask>, Mask> answers_;
};

/// The results of `node` that flagged `operands` reach. `inside` takes flags for the parameters of a region,
/// and gives them for its results. With `by_predicate`, a flagged predicate reaches all results.
Ports flow_forward(const Node& node, Mask operands, RegionAnswers& inside, bool by_predicate = false);
/// `ports` with all the operands that reach its results. `inside` takes flags for the results of a region,
/// and gives them for all its values.
Ports flow_backward(const Node& node, Ports ports, RegionAnswers& inside);

}  // namespace weft::ir
