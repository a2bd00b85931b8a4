#include "ir/axes.h"

#include <cctype>
#include <numeric>

#include "ir/index.h"

namespace weft::ir {
namespace {

// An axis survives a reshape if it keeps its extent and has as many elements before it.
std::optional<int> axis_after_reshape(const Shape& from, int axis, const Shape& to) {
  const Size before = product(std::span(from).first(axis));
  for (int candidate = 0; candidate < std::ssize(to); ++candidate) {
    if (to[candidate] == from[axis] && product(std::span(to).first(candidate)) == before) return candidate;
  }
  return std::nullopt;
}

// The letters of an operand and of the first result, in the signature of `op`.
std::pair<std::string_view, std::string_view> letters_of(Op op, int operand) {
  std::string_view rest = info(op).axes.signature;
  const std::string_view results = rest.substr(rest.find('>') + 1);
  for (; operand > 0; --operand) rest.remove_prefix(rest.find(',') + 1);
  return {rest.substr(0, rest.find_first_of(",>")), results.substr(0, results.find(','))};
}

std::optional<int> axis_beside_named(const Graph& graph, const Node& node, int operand, int axis) {
  const Shape& to = graph.type(node.result()).shape;
  const Trait trait = info(node.op()).trait;
  if (trait == Trait::reads_at && operand > 0) return axis;
  const std::vector<std::int64_t> named = named_axes(node.operation, node.operands.size());
  if (std::ranges::count(named, axis) > 0 || node.operation.has(Attr::block) ||
      (trait == Trait::writes_at && graph.type(node.operands.back()).shape[axis] != to[axis]))
    return std::nullopt;
  const auto before = std::ranges::lower_bound(named, axis) - named.begin();
  const auto growth = std::ssize(to) - graph.type(node.operands[operand]).rank();
  return axis + static_cast<int>(before == 0 ? 0 : before * growth / std::ssize(named));
}

}  // namespace

std::vector<std::int64_t> named_axes(const Operation& operation, std::size_t operands) {
  if (takes(operation.op, Attr::axes)) return operation.axes();
  std::vector<std::int64_t> named(IndexedAxes(operation, operands).count);
  std::iota(named.begin(), named.end(), operation.axis());
  return named;
}

int aligned_rank(Op op, int operand, int rank) {
  const auto [own, result] = letters_of(op, operand);
  return rank + static_cast<int>(std::ssize(own) - std::ssize(result));
}

Operation with_leading_axis(Operation operation, const Size& extent) {
  if (takes(operation.op, Attr::axis)) operation.set(Attr::axis, operation.axis() + 1);
  if (takes(operation.op, Attr::order)) operation.ints.insert(operation.ints.begin(), -1);
  if (takes(operation.op, Attr::order) || takes(operation.op, Attr::axes)) {
    for (std::int64_t& axis : operation.ints) ++axis;
  }
  if (takes(operation.op, Attr::shape))
    operation.sizes.insert(operation.sizes.end() - std::ssize(operation.shape()), extent);
  return operation;
}

std::optional<int> result_axis(const Graph& graph, const Node& node, int operand, int axis) {
  const Type& from = graph.type(node.operands[operand]);
  switch (info(node.op()).axes.kind) {
    case AxisRule::Kind::mixing:
      return std::nullopt;
    case AxisRule::Kind::along:
      return axis_beside_named(graph, node, operand, axis);
    case AxisRule::Kind::permuting:
      return std::ranges::find(node.operation.order(), axis) - node.operation.order().begin();
    case AxisRule::Kind::reshaping:
      return axis_after_reshape(from.shape, axis, graph.type(node.result()).shape);
    case AxisRule::Kind::pointwise:
    case AxisRule::Kind::core:
      break;
  }
  const auto [own, result] = letters_of(node.op(), operand);
  const int leading = graph.type(node.result()).rank() - static_cast<int>(result.size());
  const int letter = axis - from.rank() + static_cast<int>(own.size());
  if (letter < 0) return leading + letter;
  if (std::isupper(own[letter]) == 0) return std::nullopt;
  return leading + static_cast<int>(result.find(own[letter]));
}

std::vector<AxisLink> axis_links(const Graph& graph, const Node& node) {
  std::vector<AxisLink> links;
  for (int operand = 0; operand < std::ssize(node.operands); ++operand) {
    const Shape& shape = graph.type(node.operands[operand]).shape;
    for (int axis = 0; axis < std::ssize(shape); ++axis) {
      const std::optional<int> linked =
          shape[axis] == 1 ? std::nullopt : result_axis(graph, node, operand, axis);
      if (linked) links.push_back({operand, axis, *linked});
    }
  }
  return links;
}

}  // namespace weft::ir
