#include "ir/builder.h"

#include <algorithm>
#include <numeric>

#include "ir/infer.h"
#include "ir/ports.h"

namespace weft::ir {
namespace {

std::vector<const Type*> operand_types(const Graph& graph, const Values& operands) {
  std::vector<const Type*> types;
  types.reserve(operands.size());
  for (const Value operand : operands) types.push_back(&graph.type(operand));
  return types;
}

Graph rewrite_on(const Graph& graph, std::vector<Type> parameters, Guards& guards,
                 const RuleFactory& make_rule) {
  Builder builder(guards);
  Values arguments;
  for (Type& type : parameters) arguments.push_back(builder.parameter(std::move(type)));
  Values results = replay(builder, graph, arguments, make_rule);
  return std::move(builder).finish(std::move(results), graph.symbols);
}

}  // namespace

Value Builder::parameter(Type type) {
  for (Size& size : type.shape) size = guards_.resolve(size);
  return graph_.add_parameter(std::move(type));
}

Values Builder::add(Operation operation, Values operands) {
  operation.origin = origin_;
  std::vector<Type> types = infer(operation, operand_types(graph_, operands), guards_);
  return graph_.add_node(std::move(operation), std::move(operands), std::move(types));
}

Value Builder::constant(double value, DType dtype) {
  return apply(make_full(Literal::from_double(value, dtype)), {});
}

Value Builder::cast(Value value, DType dtype) {
  return graph_.type(value).dtype == dtype ? value : apply({.op = Op::cast, .dtype = dtype}, {value});
}

Value Builder::reshape(Value value, Shape shape) {
  return apply({.op = Op::reshape, .sizes = std::move(shape)}, {value});
}

Value Builder::unsqueeze(Value value, std::span<const std::int64_t> axes) {
  Shape shape = graph_.type(value).shape;
  for (const std::int64_t axis : axes) shape.insert(shape.begin() + axis, 1);
  return reshape(value, std::move(shape));
}

Value Builder::matrix_transpose(Value value) {
  std::vector<std::int64_t> order(graph_.type(value).shape.size());
  std::iota(order.begin(), order.end(), 0);
  std::iter_swap(order.end() - 2, order.end() - 1);
  return apply({.op = Op::transpose, .ints = std::move(order)}, {value});
}

Value Builder::reduce(Op op, Value value, std::vector<std::int64_t> axes) {
  return apply({.op = op, .ints = std::move(axes)}, {value});
}

Graph Builder::finish(Values results, std::vector<Symbol> symbols) && {
  graph_.results = std::move(results);
  graph_.symbols = std::move(symbols);
  return std::move(graph_);
}

Values replay(Builder& builder, const Graph& graph, const Values& arguments, const RuleFactory& make_rule) {
  const Rule rule = make_rule(graph);
  const std::vector<int> uses = graph.use_counts();
  Values renamed(graph.definitions.size());
  set_items(graph.parameters, arguments, renamed);
  for (const Node& node : graph.nodes) {
    Site site{builder, node, node.operation, items_of(node.operands, renamed), graph, uses, renamed};
    for (Size& size : site.operation.sizes) size = builder.guards().resolve(size);
    for (auto& region : site.operation.regions) {
      if (node.op() == Op::call) continue;
      std::vector<Type> parameters =
          body_parameters(site.operation, operand_types(builder.graph(), site.operands));
      region = std::make_shared<const Graph>(
          rewrite_on(*region, std::move(parameters), builder.guards(), make_rule));
    }
    builder.set_origin(node.operation.origin);
    set_items(node.results, rule(site), renamed);
  }
  return items_of(graph.results, renamed);
}

Values replay(Builder& builder, const Graph& graph, const Values& arguments) {
  return replay(builder, graph, arguments, [](const Graph&) -> Rule { return &Site::keep; });
}

Graph rewrite(const Graph& graph, Guards& guards, const RuleFactory& make_rule) {
  return rewrite_on(graph, graph.types(graph.parameters), guards, make_rule);
}

Graph rewrite(const Graph& graph, Guards& guards, const Rule& rule) {
  return rewrite(graph, guards, RuleFactory([&](const Graph&) { return rule; }));
}

}  // namespace weft::ir
