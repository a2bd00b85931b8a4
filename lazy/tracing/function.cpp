#include "lazy/tracing/function.h"

#include <algorithm>

#include "lazy/pending/evaluate.h"
#include "lazy/tracing/trace.h"

namespace weft::lazy {
namespace {

using detail::Leaf;
using detail::Leaves;

constinit std::atomic<std::uint64_t> identities = 0;

// A leaf is either a tensor, as a computed Scalar is too, or one Size. These four take it apart and
// put it together again.
const NodePtr* node_of(const Leaf& leaf) {
  if (const Tensor* tensor = std::get_if<Tensor>(&leaf)) return &Access::node(*tensor);
  const Scalar* number = std::get_if<Scalar>(&leaf);
  return number != nullptr && Access::computed(*number) ? &Access::computed(*number) : nullptr;
}

const ir::Size& size_of(const Leaf& leaf) {
  const Dim* size = std::get_if<Dim>(&leaf);
  return size != nullptr ? size->expression() : Access::bits(std::get<Scalar>(leaf));
}

void set_tensor(Leaf& leaf, Tensor tensor) {
  if (const Scalar* number = std::get_if<Scalar>(&leaf)) {
    leaf = Access::scalar(number->dtype(), 0, Access::node(tensor));
  } else {
    std::get<Tensor>(leaf) = std::move(tensor);
  }
}

void set_size(Leaf& leaf, ir::Size size) {
  const Scalar* number = std::get_if<Scalar>(&leaf);
  leaf =
      number != nullptr ? Leaf(Access::scalar(number->dtype(), std::move(size))) : Leaf(Dim(std::move(size)));
}

std::vector<ir::Symbol> symbols_of(const jit::Pattern& pattern) {
  std::vector<ir::Symbol> symbols;
  for (int slot = 0; slot < std::ssize(pattern.sizes); ++slot) {
    ir::Symbol symbol = pattern.sizes[slot].as_symbol();
    if (symbol && symbol->slot == slot) symbols.push_back(std::move(symbol));
  }
  return symbols;
}

Leaves make_placeholders(Trace& trace, Leaves leaves, std::span<const ir::Size> sizes) {
  auto next = sizes.begin();
  for (Leaf& leaf : leaves) {
    if (const NodePtr* node = node_of(leaf)) {
      ir::Type type = (*node)->type;
      for (ir::Size& size : type.shape) size = *next++;
      set_tensor(leaf, trace.add_placeholder(std::move(type), (*node)->backend));
    } else {
      set_size(leaf, *next++);
    }
  }
  return leaves;
}

// The values as they are now: evaluated, and no longer in borrowed memory, which may change.
std::vector<Tensor> freeze(std::span<const Tensor> captures) {
  std::vector<NodePtr> nodes;
  for (const Tensor& capture : captures) nodes.push_back(readable_node(capture));
  evaluate(nodes);
  std::vector<Tensor> frozen;
  for (const NodePtr& node : nodes) {
    const Storage& storage = *node->storage();
    frozen.push_back(Access::tensor(
        node->from_borrowed ? make_data(node->type, storage.owned_on(*storage.backend)) : node));
  }
  return frozen;
}

}  // namespace

std::uint64_t new_function_identity() { return ++identities; }

CallArguments::CallArguments(const Leaves& leaves) {
  for (const Leaf& leaf : leaves) {
    if (const NodePtr* node = node_of(leaf)) {
      const ir::Type& type = usable_node(tensors.emplace_back(Access::tensor(*node)))->type;
      signature.push_back({type.dtype, type.rank(), (*node)->backend});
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
  if (const Fixed* leader = std::ranges::find_if(signature, leads); leader != signature.end()) {
    for (Fixed& leaf : signature) {
      if (leaf.rank >= 0 && leaf.backend == nullptr) leaf.backend = leader->backend;
    }
  }
  for (const jit::Slot& slot : slots) values.push_back(slot.size.value());
}

TracedFunction::TracedFunction(const detail::TraceCache::Function& function, const Leaves& arguments,
                               jit::Pattern& pattern, SourceLine line) {
  const std::vector<ir::Symbol> symbols = symbols_of(pattern);
  ir::Guards guards;
  Trace trace(ir::CallSite::name(), line, guards, symbols);
  const Leaves placeholders = make_placeholders(trace, arguments, pattern.sizes);
  {
    const ir::CallSite::Pause users_code;
    result_ = function(placeholders);
  }

  // What the function captured never changes, so a symbol that came in with it is as good as its value.
  const ir::Substitution fix_foreign = [&](const ir::Symbol& symbol) -> std::optional<ir::Size> {
    if (std::ranges::find(symbols, symbol) != symbols.end()) return std::nullopt;
    return symbol->value;
  };

  std::vector<Tensor> results;
  const Tensor marker = Access::tensor(allocate_node(Node::Kind::placeholder));
  for (Leaf& leaf : result_.leaves) {
    if (const NodePtr* node = node_of(leaf)) {
      results.push_back(Access::tensor(*node));
      set_tensor(leaf, marker);
    } else {
      set_size(leaf, ir::substitute(guards.resolve(size_of(leaf)), fix_foreign));
    }
  }

  auto [graph, captures] = trace.close(results);
  graph = ir::substitute(std::move(graph), fix_foreign);
  graph.symbols = symbols;
  graph.identity = new_function_identity();
  pattern.complete(graph, guards);
  for (ir::Condition& guard : pattern.guards) guard.size = ir::substitute(guard.size, fix_foreign);
  std::erase_if(pattern.guards, [](const ir::Condition& guard) { return guard.size.is_constant(); });
  graph_ = std::make_shared<const ir::Graph>(std::move(graph));
  captures_ = freeze(captures);
  pattern_ = pattern;
}

detail::TraceCache::Result TracedFunction::call(CallArguments& arguments) const {
  const auto bind = [&](const ir::Symbol& symbol) {
    return std::optional(arguments.slots[symbol->slot].size);
  };
  ir::Operation operation{.op = ir::Op::call};
  operation.regions.push_back(graph_);
  operation.sizes.reserve(graph_->symbols.size());
  for (const ir::Symbol& symbol : graph_->symbols)
    operation.sizes.push_back(arguments.slots[symbol->slot].size);
  arguments.tensors.append(captures_);
  Tensors outputs = record_all(std::move(operation), arguments.tensors);

  detail::TraceCache::Result result = result_;
  Tensor* next = outputs.begin();
  for (Leaf& leaf : result.leaves) {
    if (node_of(leaf) != nullptr) {
      set_tensor(leaf, std::move(*next++));
    } else {
      set_size(leaf, ir::substitute(size_of(leaf), bind));
    }
  }
  return result;
}

}  // namespace weft::lazy
