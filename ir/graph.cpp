#include "ir/graph.h"

#include <algorithm>

#include "ir/diagnostics.h"
#include "ir/external.h"

namespace weft::ir {

std::string to_string(const Origin& origin) {
  return fmt::format("{}{}{}", origin.call, origin.line.file == nullptr ? "" : " at ",
                     to_string(origin.line));
}

Operation make_full(Literal value, const Shape& shape) {
  ensure(value.imaginary_bits == 0, "a full has no imaginary part");
  Operation full{.op = Op::full, .dtype = value.dtype};
  full.sizes.reserve(1 + shape.size());
  full.sizes.emplace_back(value.bits);
  for (const Size& extent : shape) full.sizes.push_back(extent);
  return full;
}

std::optional<Literal> literal_of(const Operation& operation) {
  if (operation.op != Op::full || !operation.bits().is_constant()) return std::nullopt;
  return Literal{is_integral(operation.dtype) ? i64 : f64, operation.bits().constant()}.cast(operation.dtype);
}

LoopLayout LoopLayout::of(const Operation& loop) {
  return {static_cast<int>(loop.carries()), static_cast<int>(loop.sequences()), loop.reverse(),
          loop.checkpoint(), std::vector<int>(loop.stack().begin(), loop.stack().end())};
}

Operation LoopLayout::operation(const Size& steps, Graph body) const {
  return replace({.op = Op::scan, .sizes = {steps}}, std::move(body));
}

Operation LoopLayout::replace(Operation loop, Graph body) const {
  loop.ints = {carries, sequences, reverse ? 1 : 0, checkpoint ? 1 : 0};
  loop.ints.insert(loop.ints.end(), output_axes.begin(), output_axes.end());
  loop.regions = {std::make_shared<const Graph>(std::move(body))};
  return loop;
}

bool has_effect(const Operation& operation) {
  if (operation.external) return operation.external->is_ordered;
  if (operation.op == Op::host_call) return operation.ordered();
  return !holds_rule(operation.op) &&
         std::ranges::any_of(operation.regions, [](const auto& region) { return region->has_effects; });
}

CustomGradientLayout CustomGradientLayout::of(const Operation& custom) {
  return {static_cast<int>(custom.values()), static_cast<int>(custom.arguments())};
}

Operation CustomGradientLayout::operation(Graph backward) const {
  return {.op = Op::custom_gradient,
          .ints = {values, arguments},
          .regions = {std::make_shared<const Graph>(std::move(backward))}};
}

MapLayout MapLayout::of(const Operation& map) {
  MapLayout layout{{}, static_cast<int>(map.ints[0]), static_cast<int>(map.ints[1])};
  const auto results = std::ssize(map.regions.front()->results);
  auto next = map.ints.begin() + 2;
  for (std::size_t i = 0; i < map.sizes.size(); i += 2, next += results)
    layout.axes.push_back({map.sizes[i], map.sizes[i + 1], {next, next + results}});
  return layout;
}

Operation MapLayout::operation(Graph body) const {
  Operation map{.op = Op::map,
                .ints = {lanes, interleave},
                .regions = {std::make_shared<const Graph>(std::move(body))}};
  for (const Axis& axis : axes) {
    map.sizes.insert(map.sizes.end(), {axis.extent, axis.block});
    map.ints.insert(map.ints.end(), axis.in_results.begin(), axis.in_results.end());
  }
  return map;
}

std::vector<Type> Graph::types(std::span<const Value> values) const {
  std::vector<Type> found;
  found.reserve(values.size());
  for (const Value value : values) found.push_back(type(value));
  return found;
}

const Node* Graph::producer(Value value) const {
  const int node = definitions[value.id].node;
  return node < 0 ? nullptr : &nodes[node];
}

std::vector<int> Graph::use_counts() const {
  std::vector<int> uses(definitions.size());
  for (const Node& node : nodes) {
    for (const Value operand : node.operands) ++uses[operand.id];
  }
  for (const Value result : results) ++uses[result.id];
  return uses;
}

Value Graph::add_parameter(Type type) {
  const Value value{static_cast<int>(definitions.size())};
  definitions.push_back({std::move(type), -1});
  parameters.push_back(value);
  return value;
}

Values Graph::add_node(Operation operation, Values operands, std::vector<Type> result_types) {
  Values defined;
  for (Type& type : result_types) {
    defined.push_back({static_cast<int>(definitions.size())});
    definitions.push_back({std::move(type), static_cast<int>(nodes.size())});
  }
  has_effects = has_effects || has_effect(operation);
  nodes.push_back({std::move(operation), std::move(operands), defined});
  return defined;
}

const Operation* maker_of(const Graph& graph, Value value) {
  const Node* node = graph.producer(value);
  if (node == nullptr) return nullptr;
  if (node->op() != Op::call) return &node->operation;
  const Graph& function = *node->operation.regions.front();
  const auto position = std::ranges::find(node->results, value) - node->results.begin();
  const Operation* inner = maker_of(function, function.results[position]);
  return inner != nullptr ? inner : &node->operation;
}

void for_each_operation(const Graph& graph, const std::function<void(const Operation&)>& visit) {
  for (const Node& node : graph.nodes) {
    visit(node.operation);
    if (node.op() == Op::call) continue;
    for (const auto& region : node.operation.regions) for_each_operation(*region, visit);
  }
}

Graph change_operations(Graph graph, const std::function<void(Operation&)>& change) {
  for (Node& node : graph.nodes) {
    change(node.operation);
    if (node.op() == Op::call) continue;
    for (auto& region : node.operation.regions)
      region = std::make_shared<const Graph>(change_operations(*region, change));
  }
  return graph;
}

Graph substitute(Graph graph, const Substitution& replacement) {
  const auto replace = [&](std::vector<Size>& sizes) {
    for (Size& size : sizes) size = substitute(size, replacement);
  };
  for (Graph::Definition& definition : graph.definitions) replace(definition.type.shape);
  for (Node& node : graph.nodes) {
    replace(node.operation.sizes);
    if (node.op() == Op::call) continue;
    for (auto& region : node.operation.regions)
      region = std::make_shared<const Graph>(substitute(*region, replacement));
  }
  return graph;
}

}  // namespace weft::ir
