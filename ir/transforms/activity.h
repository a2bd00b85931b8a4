#pragma once

#include "ir/region_answers.h"
#include "ir/transforms/derivatives.h"

// A value is active if it varies with what is differentiated by, and a wanted result varies with it. Only
// active values get derivatives, so a loop carries none that is always zero or never used.
namespace weft::ir::autodiff {

/// Which operands and results of a node are active. In a loop, a carry is so on both sides or on neither.
struct Ports {
  Mask operands;
  Mask results;
};

/// The active values of one graph.
class Activity {
 public:
  /// `varying` has a flag for each parameter, and `wanted` for each result.
  Activity(const Graph& graph, const Mask& varying, const Mask& wanted);

  /// Whether any result of `node` is active.
  [[nodiscard]] bool is_active(const Node& node) const;
  /// Those of `node`.
  [[nodiscard]] Ports ports(const Node& node);

 private:
  RegionAnswers varied_in_;
  RegionAnswers useful_in_;
  Mask varied_;
  Mask useful_;
};

/// The flags of `values`, from `flags` for all the values of their graph.
Mask flags_of(const Values& values, const Mask& flags);
/// Sets each carry or leaf on both sides if it is set on one. Returns whether that changed anything.
bool close_cycles(const Node& node, Ports& ports);
/// Whether the results of `node` are what its regions give.
bool runs_regions(const Node& node);

/// The flags for the parameters of a node's regions, from those for its operands. A combine takes each leaf
/// twice.
Mask parameter_flags(const Operation& operation, Mask operands);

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

}  // namespace weft::ir::autodiff
