#include "ir/axis_classes.h"

#include <algorithm>
#include <set>

#include "ir/axes.h"
#include "ir/external.h"

namespace weft::ir {
namespace {

constexpr int mixed_class = 0;

}  // namespace

AxisClasses::AxisClasses(const Graph& graph) {
  add(graph);
  // Two axes of one value cannot be cut by one index: that would leave only the diagonal.
  for (const auto& [owner, ids] : first_ids_) {
    for (std::size_t value = 0; value < ids.size(); ++value) {
      std::set<int> seen;
      for (int axis = 0; axis < owner->definitions[value].type.rank(); ++axis) {
        if (!seen.insert(root(ids[value] + axis)).second) unite(ids[value] + axis, mixed_class);
      }
    }
  }
  unite_alike(graph);
}

void AxisClasses::unite_alike(const Graph& graph) {
  std::vector<std::pair<int, Size>> known;
  for (const Value result : graph.results) {
    for (int axis = 0; axis < graph.type(result).rank(); ++axis) {
      const std::optional<int> own = independent(graph, result, axis);
      if (!own || std::ranges::any_of(known, [&](const auto& other) { return root(other.first) == own; }))
        continue;
      const Size& extent = graph.type(result).shape[axis];
      const auto alike = std::ranges::find_if(
          known, [&](const auto& other) { return other.second == extent && !meet(root(other.first), *own); });
      if (alike == known.end()) {
        known.emplace_back(*own, extent);
      } else {
        unite(alike->first, *own);
      }
    }
  }
}

bool AxisClasses::meet(int a, int b) const {
  for (const auto& [owner, ids] : first_ids_) {
    for (Value value{0}; value.id < std::ssize(ids); ++value.id) {
      if (axis_in(a, *owner, value) && axis_in(b, *owner, value)) return true;
    }
  }
  return false;
}

std::optional<int> AxisClasses::independent(const Graph& owner, Value value, int axis) const {
  const int found = root(id(owner, value, axis));
  return found == mixed_class || owner.type(value).shape[axis] == 1 ? std::nullopt : std::optional(found);
}

std::optional<int> AxisClasses::axis_in(int wanted, const Graph& owner, Value value) const {
  for (int axis = 0; axis < owner.type(value).rank(); ++axis) {
    if (independent(owner, value, axis) == wanted) return axis;
  }
  return std::nullopt;
}

int AxisClasses::root(int id) const {
  while (parents_[id] != id) id = parents_[id];
  return id;
}

// Ids grow along the graph, so the trees stay shallow.
void AxisClasses::unite(int a, int b) {
  const int first = root(a);
  const int second = root(b);
  parents_[std::max(first, second)] = std::min(first, second);
}

void AxisClasses::add(const Graph& graph) {
  const auto [entry, is_new] = first_ids_.try_emplace(&graph);
  if (!is_new) return;
  for (const Graph::Definition& definition : graph.definitions) {
    entry->second.push_back(static_cast<int>(parents_.size()));
    for (int axis = 0; axis < definition.type.rank(); ++axis)
      parents_.push_back(static_cast<int>(parents_.size()));
  }
  for (const Node& node : graph.nodes) {
    auto regions = is_loop(node.op()) || node.op() == Op::cond ? node.operation.regions : Regions();
    if (node.op() == Op::external) {
      regions.push_back(definitions_.emplace_back(std::make_shared<const Graph>(definition_of(graph, node))));
      // A call on one block would count from 0 again.
      for_each_operation(*definitions_.back(), [&](const Operation& inner) {
        if (inner.op == Op::iota) regions.clear();
      });
    }
    if (regions.empty()) link_plain(graph, node);
    for (const auto& region : regions) {
      add(*region);
      link_region(graph, node, *region);
    }
  }
}

void AxisClasses::link_plain(const Graph& graph, const Node& node) {
  const std::vector<AxisLink> links = axis_links(graph, node);
  for (const AxisLink& link : links) {
    for (const Value result : node.results)
      unite(id(graph, node.operands[link.operand], link.operand_axis), id(graph, result, link.result_axis));
  }

  const auto mix_unless = [&](Value value, const auto& is_link_of) {
    for (int axis = 0; axis < graph.type(value).rank(); ++axis) {
      if (std::ranges::none_of(links, [&](const AxisLink& link) { return is_link_of(link, axis); }))
        unite(id(graph, value, axis), mixed_class);
    }
  };
  for (int operand = 0; operand < std::ssize(node.operands) && node.op() != Op::any_item; ++operand) {
    mix_unless(node.operands[operand], [&](const AxisLink& link, int axis) {
      return link.operand == operand && link.operand_axis == axis;
    });
  }
  if (makes_axes(node.op())) return;
  for (const Value result : node.results)
    mix_unless(result, [](const AxisLink& link, int axis) { return link.result_axis == axis; });
}

void AxisClasses::link_region(const Graph& graph, const Node& node, const Graph& region) {
  // `outer` is `inner`, perhaps with one more axis for the steps.
  const auto pair_up = [&](Value outer, Value inner, std::optional<int> steps) {
    for (int axis = 0, inside = 0; axis < graph.type(outer).rank(); ++axis)
      unite(id(graph, outer, axis), axis == steps ? mixed_class : id(region, inner, inside++));
  };
  const LoopLayout layout = is_loop(node.op()) ? LoopLayout::of(node.operation) : LoopLayout();
  for (int i = 0; i < std::ssize(node.operands); ++i) {
    const bool is_sequence = i >= layout.carries && i < layout.carries + layout.sequences;
    pair_up(node.operands[i], region.parameters[i], is_sequence ? std::optional(0) : std::nullopt);
  }
  for (int i = 0; i < std::ssize(node.results); ++i) {
    const bool is_stacked = is_loop(node.op()) && i >= layout.carries;
    pair_up(node.results[i], region.results[i],
            is_stacked ? std::optional(layout.stacked_along(i)) : std::nullopt);
    if (i < layout.carries) pair_up(node.results[i], region.parameters[i], std::nullopt);
  }
}

}  // namespace weft::ir
