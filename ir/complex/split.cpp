// Inside a plan the two parts of a complex value are values of their own, so each fills whole registers. They
// are interleaved only where memory is shared with others: in parameters, results and library calls.
#include <algorithm>

#include "ir/complex/parts.h"
#include "ir/diagnostics.h"
#include "ir/external.h"
#include "ir/infer.h"
#include "ir/passes/passes.h"
#include "ir/ports.h"
#include "ir/scatter.h"

namespace weft::ir {
namespace formula {
namespace {

using PartsList = std::vector<Parts>;

// How a value crosses the edge of a graph.
enum class Crossing : std::uint8_t { real, parts, pairs };
using Crossings = std::vector<Crossing>;

Crossings crossings_of(const std::vector<Type>& types, Crossing of_complex) {
  Crossings crossings;
  for (const Type& type : types) crossings.push_back(is_complex(type.dtype) ? of_complex : Crossing::real);
  return crossings;
}

Exprs sent_across(const PartsList& values, const Crossings& crossings) {
  Exprs sent;
  for (std::size_t i = 0; i < values.size(); ++i) {
    sent.push_back(crossings[i] == Crossing::pairs ? pairs_of(values[i]) : values[i].re);
    if (crossings[i] == Crossing::parts) sent.push_back(values[i].im);
  }
  return sent;
}

PartsList received_across(const Exprs& sent, const Crossings& crossings) {
  PartsList values;
  for (auto next = sent.begin(); const Crossing crossing : crossings) {
    values.push_back(crossing == Crossing::pairs ? parts_of(*next++) : Parts{*next++});
    if (crossing == Crossing::parts) values.back().im = *next++;
  }
  return values;
}

bool holds_complex(const Graph& graph) {
  const auto is_split = [](const Graph::Definition& value) { return is_complex(value.type.dtype); };
  const auto holds_any = [](const Node& node) {
    return std::ranges::any_of(node.operation.regions,
                               [](const auto& region) { return holds_complex(*region); });
  };
  return std::ranges::any_of(graph.definitions, is_split) || std::ranges::any_of(graph.nodes, holds_any);
}

Graph split_graph(const Graph& graph, Guards& guards, const std::vector<Type>& parameters,
                  const Crossings& inward, Crossing outward);

// What a loop feeds back travels in parts. What a region only reads stays where it lies.
PartsList split_control(Builder& builder, Operation operation, const PartsList& operands,
                        const std::vector<Type>& results) {
  Crossings inward;
  for (const Parts& z : operands) {
    const bool is_only_read = std::ssize(inward) >= fed_back(operation);
    inward.push_back(!z.im                             ? Crossing::real
                     : is_only_read && pairs_behind(z) ? Crossing::pairs
                                                       : Crossing::parts);
  }
  const Crossings into_regions = for_parameters(operation, inward);
  operation = regrouped(std::move(operation), [&](int i) { return inward[i] == Crossing::parts ? 2 : 1; });
  const Exprs sent = sent_across(operands, inward);
  std::vector<const Type*> types;
  for (const Expr& operand : sent) types.push_back(&builder.graph().type(operand.value()));
  const std::vector<Type> parameters = body_parameters(operation, types);
  for (auto& region : operation.regions)
    region = std::make_shared<const Graph>(
        split_graph(*region, builder.guards(), parameters, into_regions, Crossing::parts));
  return received_across(add_node(builder, std::move(operation), sent),
                         crossings_of(results, Crossing::parts));
}

// The call takes and gives pairs, and so must its definition.
PartsList split_external(Builder& builder, Operation operation, const PartsList& operands,
                         const std::vector<Type>& taken, const std::vector<Type>& given) {
  External call = *operation.external;
  call.define = [define = call.define, taken](Builder& inner, const Operation& replaced, Values values) {
    for (std::size_t i = 0; i < values.size(); ++i)
      values[i] = bitcast({inner, values[i]}, taken[i].dtype).value();
    Exprs results = exprs_of(inner, define ? define(inner, replaced, values) : inner.add(replaced, values));
    for (Expr& result : results) result = bitcast(result, real_type(result.dtype()));
    return values_of(results);
  };
  operation.external = std::make_shared<const External>(std::move(call));
  return received_across(
      add_node(builder, std::move(operation), sent_across(operands, crossings_of(taken, Crossing::pairs))),
      crossings_of(given, Crossing::pairs));
}

// An op that treats both parts alike. An update or an append keeps pairs together, so that it can work in
// place.
Parts split_alike(const Operation& operation, const PartsList& operands) {
  const bool appends = operation.op == Op::concatenate && operation.axis() == 0;
  if ((appends || info(operation.op).trait == Trait::writes_at) && pairs_behind(operands.front())) {
    Exprs pairs;
    for (const Parts& z : operands)
      pairs.push_back(z.im                          ? pairs_of(z)
                      : operation.op == Op::scatter ? unsqueeze(z.re, {z.re.rank()})
                                                    : z.re);
    return parts_of(op(operation, pairs));
  }
  Exprs re;
  Exprs im;
  for (const Parts& z : operands) {
    re.push_back(z.re);
    im.push_back(z.im ? z.im : z.re);
  }
  return {op(operation, re), op(operation, im)};
}

Parts split_cast(Parts z, DType dtype) {
  if (dtype == bool_) return {cast(z.re, bool_) | cast(z.im, bool_)};
  const Expr re = cast(z.re, real_type(dtype));
  return {re, z.im ? cast(z.im, real_type(dtype)) : re.zeros()};
}

Parts split_single(Builder& builder, Operation operation, const PartsList& x) {
  const OpKind kind = info(operation.op).kind;
  if (kind == OpKind::source) {
    operation.dtype = real_type(operation.dtype);
    const Expr re = add_node(builder, std::move(operation), {}).front();
    return {re, re.zeros()};
  }
  if (operation.op == Op::cast) return split_cast(x.front(), operation.dtype);
  if (operation.op == Op::make_complex) return {x.front().re, x.back().re};
  // A sum down the first axis may be cut into blocks, which are a kernel of their own. One then serves both
  // parts.
  if (operation.op == Op::reduce_sum && !operation.axes().empty() && operation.axes().front() == 0)
    return parts_of(op(operation, {side_by_side(x.front())}));
  if (operation.op == Op::reduce_prod) return complex_product(x.front(), operation.axes());
  if (operation.op == Op::scatter && ScatterLayout::of(operation).combine == Combine::prod)
    return complex_scattered_product(operation.axis(), x[0], x[1].re, x[2]);
  if (kind == OpKind::contraction) return complex_contraction(operation, x.front(), x.back());
  if (kind == OpKind::elementwise && operation.op != Op::where)
    return complex_function(operation.op, x.front(), x.back());
  ensure(kind != OpKind::composite && kind != OpKind::ordering, "an op cannot be split into parts");
  return split_alike(operation, x);
}

// What `bitcast` makes of a complex value, if that lies in pairs already.
Expr rejoined_pairs(const Operation& operation, const PartsList& pieces) {
  if (operation.op != Op::concatenate || pieces.size() != 2) return {};
  const Parts z{pieces.front().re, pieces.back().re};
  if (operation.axis() != z.re.rank() - 1 || z.re.extent(-1) != 1 || z.im.extent(-1) != 1) return {};
  const Expr pairs = pairs_behind(z);
  return pairs ? merge_axes(pairs, operation.axis(), operation.axis() + 1) : pairs;
}

PartsList split_node(Builder& builder, const Graph& graph, const Node& node, const PartsList& operands) {
  builder.set_origin(node.operation.origin);
  const std::vector<Type> taken = graph.types(node.operands);
  const std::vector<Type> given = graph.types(node.results);
  if (!node.operation.regions.empty()) return split_control(builder, node.operation, operands, given);
  if (std::ranges::none_of(joined(taken, given), is_complex, &Type::dtype)) {
    if (const Expr pairs = rejoined_pairs(node.operation, operands)) return {{pairs}};
    const Exprs sent = sent_across(operands, Crossings(taken.size()));
    return received_across(add_node(builder, node.operation, sent), Crossings(given.size()));
  }
  if (node.op() == Op::external) return split_external(builder, node.operation, operands, taken, given);
  const Parts z = split_single(builder, node.operation, operands);
  return {{broadcast(z.re, given.front().shape), broadcast(z.im, given.front().shape)}};
}

Graph split_graph(const Graph& graph, Guards& guards, const std::vector<Type>& parameters,
                  const Crossings& inward, Crossing outward) {
  Builder builder(guards);
  const PartsList results = propagate(graph, received_across(add_parameters(builder, parameters), inward),
                                      [&](const Node& node, const PartsList& operands) {
                                        return split_node(builder, graph, node, operands);
                                      });
  Values sent = values_of(sent_across(results, crossings_of(graph.types(graph.results), outward)));
  return std::move(builder).finish(std::move(sent), graph.symbols);
}

}  // namespace
}  // namespace formula

Graph split_complex(Graph graph, Guards& guards) {
  using namespace formula;
  if (!holds_complex(graph)) return graph;
  std::vector<Type> parameters = graph.types(graph.parameters);
  const Crossings inward = crossings_of(parameters, Crossing::pairs);
  for (Type& type : parameters) {
    if (is_complex(type.dtype)) type = {real_type(type.dtype), joined(type.shape, Shape{2})};
  }
  return split_graph(graph, guards, parameters, inward, Crossing::pairs);
}

}  // namespace weft::ir
