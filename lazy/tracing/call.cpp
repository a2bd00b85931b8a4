#include "lazy/tracing/call.h"

#include <algorithm>

#include "lazy/pending/evaluate.h"

namespace weft::lazy {
namespace {

using detail::Leaf;
using detail::Leaves;

constinit std::atomic<std::uint64_t> identities = 0;

void set_tensor(Leaf& leaf, Tensor tensor) {
  if (const Scalar* number = std::get_if<Scalar>(&leaf)) {
    leaf = Access::scalar(number->dtype(), 0, Access::node(tensor));
  } else {
    std::get<Tensor>(leaf) = std::move(tensor);
  }
}

const ir::Size& size_of(const Leaf& leaf) {
  const Dim* size = std::get_if<Dim>(&leaf);
  return size != nullptr ? size->expression() : Access::bits(std::get<Scalar>(leaf));
}

void set_size(Leaf& leaf, ir::Size size) {
  const Scalar* number = std::get_if<Scalar>(&leaf);
  leaf =
      number != nullptr ? Leaf(Access::scalar(number->dtype(), std::move(size))) : Leaf(Dim(std::move(size)));
}

// An empty Tensor is a mark by itself, but a Scalar without its node would be a constant.
const NodePtr& scalar_mark() {
  static const NodePtr& mark = *new NodePtr(std::make_shared<Node>(Node::Kind::placeholder));  // Never freed.
  return mark;
}

// The twin of an evaluated value is evaluated too, so that each call has the same graph.
[[gnu::noinline]] Tensors with_settled_twins(std::span<const Tensor> operands,
                                             std::span<const ir::WithTwins::Input> inputs) {
  Tensors all = with_twins(operands, inputs);
  Nodes twins;
  for (std::size_t i = 0; i < all.size(); ++i) {
    if (inputs[i].is_twin && operands[inputs[i].parameter].is_evaluated())
      twins.push_back(Access::node(all[i]));
  }
  evaluate(twins);
  return all;
}

bool is_marked(const Leaf& leaf) { return std::holds_alternative<Tensor>(leaf) || node_of(leaf) != nullptr; }

}  // namespace

[[gnu::flatten]] CallArguments::CallArguments(const Leaves& leaves, bool fixes_weakness) {
  for (const Leaf& leaf : leaves) {
    if (const NodePtr* node = node_of(leaf)) {
      const ir::Type& type = usable_node(tensors.emplace_back(Access::tensor(*node)))->type;
      signature.push_back({type.dtype, type.rank(), (*node)->backend, fixes_weakness && (*node)->is_weak()});
      for (const ir::Size& size : type.shape) slots.push_back({size, jit::Slot::Role::extent});
    } else if (const Scalar* number = std::get_if<Scalar>(&leaf)) {
      signature.push_back({number->dtype()});
      slots.push_back({size_of(leaf), jit::Slot::Role::number, true, number->dtype()});
    } else {
      signature.push_back({});
      slots.push_back({size_of(leaf), jit::Slot::Role::attribute, true});
    }
  }
  // A call runs on one device, so a tensor without data can share the trace of one that is there.
  const auto leads = [](const Fixed& leaf) { return leaf.rank > 0 && leaf.backend != nullptr; };
  const Fixed* leader = std::ranges::find_if(signature, leads);
  const jit::Backend* device = leader != signature.end() ? leader->backend : host_data_on;
  for (Fixed& leaf : signature) {
    if (leaf.rank >= 0 && leaf.backend == nullptr) leaf.backend = device;
  }
  for (const jit::Slot& slot : slots) values.push_back(slot.size.value());
}

const NodePtr* node_of(const Leaf& leaf) {
  if (const Tensor* tensor = std::get_if<Tensor>(&leaf)) return &Access::node(*tensor);
  const Scalar* number = std::get_if<Scalar>(&leaf);
  return number != nullptr && Access::computed(*number) ? &Access::computed(*number) : nullptr;
}

void change_sizes(Leaves& leaves, FunctionRef<ir::Size(const ir::Size&)> change) {
  for (Leaf& leaf : leaves) {
    if (!is_marked(leaf)) set_size(leaf, change(size_of(leaf)));
  }
}

std::vector<ir::Symbol> symbols_of(const jit::Pattern& pattern) {
  std::vector<ir::Symbol> symbols;
  for (int slot = 0; slot < std::ssize(pattern.sizes); ++slot) {
    ir::Symbol symbol = pattern.sizes[slot].as_symbol();
    if (symbol && symbol->slot == slot) symbols.push_back(std::move(symbol));
  }
  return symbols;
}

[[gnu::noinline]] Leaves make_placeholders(Trace& trace, Leaves leaves, std::span<const ir::Size> sizes,
                                           bool keeps_weakness) {
  for (Leaf& leaf : leaves) {
    std::size_t slots = 1;
    if (const NodePtr* pointer = node_of(leaf)) {
      const Node& node = **pointer;
      slots = node.type.shape.size();
      set_tensor(leaf, trace.add_placeholder(node.type.dtype, sizes.first(slots), node.backend,
                                             keeps_weakness && node.is_weak()));
    } else {
      set_size(leaf, sizes.front());
    }
    sizes = sizes.subspan(slots);
  }
  return leaves;
}

Tensors take_tensors(Leaves& result) {
  Tensors tensors;
  for (Leaf& leaf : result) {
    if (Tensor* tensor = std::get_if<Tensor>(&leaf)) {
      tensors.push_back(std::move(*tensor));
    } else if (const NodePtr* computed = node_of(leaf)) {
      tensors.push_back(Access::tensor(*computed));
      set_tensor(leaf, Access::tensor(scalar_mark()));
    }
  }
  return tensors;
}

Tensors freeze(std::span<const Tensor> captures) {
  Nodes nodes;
  for (const Tensor& capture : captures) nodes.push_back(readable_node(capture));
  evaluate(nodes);
  Tensors frozen;
  for (const NodePtr& node : nodes) {
    const Storage& storage = *node->storage();
    const NodePtr own =
        node->from_borrowed ? make_data(node->type, storage.owned_on(*storage.backend)) : node;
    if (own != node) inherit_weakness(*own, node);
    frozen.push_back(Access::tensor(own));
  }
  return frozen;
}

std::uint64_t new_function_identity() { return ++identities; }

Callee resolve_closure(const Trace::Closure& closure, ir::Weaknesses& weak_parameters) {
  for (const Tensor& capture : closure.captures) weak_parameters.push_back(Access::node(capture)->weak);
  Callee callee{closure.graph};
  if (auto resolved = ir::resolve_twins(*closure.graph, weak_parameters)) {
    callee = {std::make_shared<const ir::Graph>(std::move(resolved->graph)), std::move(resolved->inputs)};
    ir::Weaknesses weak;
    for (const auto [position, is_twin] : callee.inputs)
      weak.push_back(is_twin ? ir::Weak::no : weak_parameters[position]);
    weak_parameters = std::move(weak);
  }
  callee.weak.flags = ir::weak_results(*callee.graph, weak_parameters);
  return callee;
}

bool gives_weak_floats(const Callee& callee) {
  const ir::Graph& graph = *callee.graph;
  for (std::size_t i = 0; i < graph.results.size(); ++i) {
    if (ir::Typed{graph.type(graph.results[i]).dtype, callee.weak.flags[i]}.has_twin()) return true;
  }
  return false;
}

std::shared_ptr<const TwinFunction> twin_function(const ir::Graph& function,
                                                  const ir::Weaknesses& weak_parameters,
                                                  const ir::Weaknesses& weak_results) {
  auto [graph, inputs] = ir::twin_graph(function, weak_parameters, weak_results);
  graph.symbols = function.symbols;
  graph.identity = new_function_identity();
  return std::make_shared<const TwinFunction>(
      TwinFunction{std::make_shared<const ir::Graph>(std::move(graph)), std::move(inputs)});
}

[[gnu::flatten]] void PreparedCall::record(Tensors& arguments, bool to_be_bound) {
  arguments.append(captures);
  captures.clear();
  if (!callee->inputs.empty()) arguments = with_settled_twins(arguments, callee->inputs);
  ir::Operation call{.op = ir::Op::call, .sizes = std::move(sizes)};
  call.regions.push_back(callee->graph);
  Tensors outputs = record_call(std::move(call), arguments, callee->weak, to_be_bound);
  Tensor* next = outputs.begin();
  for (Leaf& leaf : result.leaves) {
    if (is_marked(leaf)) set_tensor(leaf, std::move(*next++));
  }
}

}  // namespace weft::lazy
