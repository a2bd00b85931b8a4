#include "lazy/record.h"

#include <algorithm>
#include <array>
#include <ranges>

#include "ir/infer.h"
#include "lazy/borrowed.h"
#include "lazy/pending/evaluate.h"
#include "lazy/pending/growth.h"
#include "lazy/pending/twin.h"
#include "lazy/tracing/replay.h"
#include "lazy/tracing/tape.h"

namespace weft::lazy {
namespace {

// A size with more atoms than this becomes a symbol, so that a loop cannot pile up its expression.
constexpr std::int64_t max_size_weight = 16;

[[noreturn, gnu::noinline]] void reject_devices(const Node& a, const Node& b) {
  ir::fail<DeviceError>("{} is on {} but {} is on {}; move one of them with to()", ir::describe(a.type),
                        a.backend->name(), ir::describe(b.type), b.backend->name());
}

// Tensors of rank 0 and those without data follow the others, which must agree.
jit::Backend* common_backend(const Nodes& operands) {
  const Node* leader = nullptr;
  for (const NodePtr& operand : operands) {
    if (operand->backend == nullptr) continue;
    if (leader == nullptr || (leader->type.shape.empty() && !operand->type.shape.empty())) {
      leader = operand.get();
    } else if (operand->backend != leader->backend && !operand->type.shape.empty()) {
      reject_devices(*leader, *operand);
    }
  }
  return leader != nullptr ? leader->backend : nullptr;
}

// Gives a node all that follows from its operands, its operation and the open trace.
void link(const NodePtr& pointer) {
  Node& node = *pointer;
  node.operation.origin = {.line = ir::CallSite::line(), .call = ir::CallSite::name()};
  node.backend = common_backend(node.operands);
  for (const NodePtr& operand : node.operands) node.from_borrowed |= operand->from_borrowed;
  const Trace* trace = Trace::current();
  if (trace == nullptr) return;  // Then no usable operand needs a body.
  Trace::count_op();
  if (Tape* tape = trace->tape()) tape->adopt(pointer);
  node.recorded_in = trace->serial();
  node.needs = trace->body_needed_by(node.operation);
  for (const NodePtr& operand : node.operands) {
    if (operand->needs && (!node.needs || operand->needs->serial > node.needs->serial))
      node.needs = operand->needs;
  }
}

// `operands` holds tensors, or references to them.
NodePtr make_operation(ir::Operation&& operation, const auto& operands, ir::Type&& type) {
  NodePtr node = allocate_node(std::move(operation), std::move(type));
  for (const Tensor& operand : operands) node->operands.push_back(Access::node(operand));
  link(node);
  return node;
}

NodePtr make_follower(Node::Kind kind, NodePtr operand, ir::Type type) {
  NodePtr node = allocate_node(kind);
  node->operands.push_back(std::move(operand));
  node->type = std::move(type);
  link(node);
  return node;
}

detail::SmallVector<const ir::Type*, 8> usable_types(const auto& operands) {
  detail::SmallVector<const ir::Type*, 8> types;
  for (const Tensor& operand : operands) types.push_back(&usable_node(operand)->type);
  return types;
}

void limit_type(ir::Type& type) {
  check_rank(type);
  for (ir::Size& size : type.shape) {
    if (size.is_constant() || size.weight() <= max_size_weight || Trace::current() != nullptr) continue;
    size = ir::make_symbol({.name = "size", .value = size.value()});
  }
}

Tensor finish(NodePtr&& node) {
  if (measure_growth(*node) && Trace::current() == nullptr) limit_growth(node);
  return Access::tensor(std::move(node));
}

// Every op passes here, and the calls between its small steps would take a third of its time.
[[gnu::flatten]] Tensor make_single(ir::Operation&& operation, const auto& operands,
                                    const WeakResults* of_call = nullptr) {
  ir::Type type = ir::infer_single(operation, usable_types(operands), guards());
  limit_type(type);
  NodePtr node = make_operation(std::move(operation), operands, std::move(type));
  if (of_call == nullptr) {
    node->weak = ir::weakness_of(node->operation, node->type.dtype,
                                 node->operands | std::views::transform(&Node::typed));
  } else if (!of_call->flags.empty()) {
    node->weak = of_call->flags.front();
    node->twin_function = of_call->twins;
  }
  return finish(std::move(node));
}

// Every pass knows a node by its results, so one that runs for its effect alone gets one that nothing reads.
[[gnu::noinline]] void ensure_a_result(ir::Operation& effect) {
  for (auto& region : effect.regions) {
    if (!region->results.empty()) return;
    ir::Graph graph = *region;
    graph.results = graph.add_node(ir::make_full(ir::Literal::from_int(0, bool_)), {}, {{bool_}});
    region = std::make_shared<const ir::Graph>(std::move(graph));
  }
}

// An effect waits for no reader. It joins the open body, or else happens now, and so all keep the program's
// order.
[[gnu::noinline]] void take_effect(const NodePtr& node, const Nodes& projections) {
  const Trace* trace = Trace::current();
  if (trace == nullptr) return evaluate(projections);
  trace->add_effect(node);
  node->needs = trace->body();  // To read a result inside the body would repeat the effect.
  for (const NodePtr& projection : projections) projection->needs = node->needs;
}

Tensors make_all(ir::Operation&& operation, std::span<const Tensor> operands, const WeakResults& weak) {
  Tensors results;
  const bool is_effect = ir::has_effect(operation);
  if (is_effect) {
    ensure_a_result(operation);
  } else if (operation.op == ir::Op::call && operation.regions.front()->results.size() == 1) {
    results.push_back(make_single(std::move(operation), operands, &weak));
    return results;
  }
  std::vector<ir::Type> types = ir::infer(operation, usable_types(operands), guards());
  std::ranges::for_each(types, limit_type);
  const NodePtr node = make_operation(std::move(operation), operands, {});
  node->kind = Node::Kind::tuple;
  node->twin_function = weak.twins;
  measure_growth(*node);
  Nodes projections;
  node->outputs.reserve(types.size());
  for (ir::Type& type : types) {
    const NodePtr& projection = projections.emplace_back(make_follower(Node::Kind::projection, node, type));
    projection->position = static_cast<int>(node->outputs.size());
    if (node->outputs.size() < weak.flags.size()) projection->weak = weak.flags[node->outputs.size()];
    node->outputs.push_back({std::move(type), projection, projection->weak});
  }
  if (is_effect) take_effect(node, projections);
  for (NodePtr& projection : projections) results.push_back(finish(std::move(projection)));
  return results;
}

// An op whose regions ask for twins takes those of its operands too.
Tensors make_control(ir::Operation&& operation, std::span<const Tensor> operands) {
  if (ir::has_effect(operation)) ensure_a_result(operation);
  ir::Weaknesses weak_operands;
  for (const Tensor& operand : operands) weak_operands.push_back(usable_node(operand)->weak);
  ir::WeakUse use = ir::weak_use(operation, weak_operands);
  operation.is_weak = use.takes_twins || !use.results.empty();
  if (!use.takes_twins) return make_all(std::move(operation), operands, {std::move(use.results)});
  ir::Graph alone;
  for (const Tensor& operand : operands) alone.add_parameter(type_of(operand));
  operation.origin = {.line = ir::CallSite::line(), .call = ir::CallSite::name()};
  std::vector<ir::Type> types = ir::infer(operation, usable_types(operands), guards());
  alone.results = alone.add_node(std::move(operation), alone.parameters, std::move(types));
  const ir::WithTwins resolved = ir::resolve_twins(alone, weak_operands).value();
  return record_graph(resolved.graph, with_twins(operands, resolved.inputs));
}

bool same_step(const ir::Operation& a, const ir::Operation& b) {
  return a.op == b.op && a.dtype == b.dtype && a.is_weak == b.is_weak && a.ints == b.ints &&
         a.sizes == b.sizes && a.regions == b.regions;
}

// `make` on copies of the live operands, as one step of the tape if there is one.
Tensors take_step(ir::Operation&& operation, std::span<const Tensor> operands,
                  FunctionRef<Tensors(ir::Operation&&, std::span<const Tensor>)> make) {
  Tensors current;
  for (const Tensor& operand : operands) current.push_back(as_it_is_now(operand));
  Tape* const tape = Tape::current();
  if (tape == nullptr) return make(std::move(operation), current);
  const auto fits = [&](const ir::Operation& label) { return same_step(label, operation); };
  if (const Made* made = tape->follow(Tape::Kind::op, current, fits)) return made->tensors;
  const auto on_tape = [&](std::span<const Tensor> admitted) {
    return Made{make(ir::Operation(operation), admitted)};
  };
  return tape->add(Tape::Kind::op, operation, current, on_tape).tensors;
}

// For a tape or a live operand.
[[gnu::noinline]] Tensor record_with_care(ir::Operation&& operation, std::span<const Tensor> operands) {
  if (operation.op == ir::Op::slice && Access::node(operands.front())->is_live &&
      std::ranges::none_of(operation.sizes, varies)) {
    const ir::Type type = ir::infer_single(operation, usable_types(operands), guards());
    return unchanged(copy_slice(*Access::node(operands.front()), operation, type));
  }
  const auto make = [](ir::Operation&& applied, std::span<const Tensor> current) {
    return Tensors{make_single(std::move(applied), current)};
  };
  return take_step(std::move(operation), operands, make).front();
}

[[gnu::flatten]] Tensor record_single(ir::Operation&& operation, const auto& operands) {
  if (Tape* tape = Tape::current()) {
    const auto fits = [&](const ir::Operation& label) { return same_step(label, operation); };
    if (const Made* made = tape->follow(Tape::Kind::op, operands, fits)) return made->tensors.front();
  } else if (std::ranges::none_of(operands, is_live)) {
    // Inside a body or on a tape, such a cast stays until the op that holds the graph is recorded.
    if (operation.op == ir::Op::cast) {
      const Tensor& operand = *operands.begin();
      const Node& node = *Access::node(operand);
      if (!node.needs && ir::takes_twin(operation, node.typed())) return twin_of(operand);
    }
    return make_single(std::move(operation), operands);
  }
  Tensors all;
  for (const Tensor& operand : operands) all.push_back(operand);
  return record_with_care(std::move(operation), all);
}

ir::Operation make_number(ir::Literal number, bool is_weak) {
  ir::Operation full = ir::make_full(number);
  full.is_weak = is_weak;
  return full;
}

// A symbol has the plan take it at run time from the start.
[[gnu::noinline]] Tensor record_changing(ir::Literal number, bool is_weak) {
  const Trace::Pause off_tape;
  ir::Operation full = make_number(number, is_weak);
  full.sizes.front() = ir::make_symbol({.name = "number", .value = number.bits, .nonnegative = false});
  return make_single(std::move(full), std::span<const Tensor>());
}

[[gnu::noinline]] Tensor add_number(Tape& tape, ir::Literal number, bool is_weak) {
  const auto make = [&](std::span<const Tensor> none) {
    return Made{{make_single(make_number(number, is_weak), none)}};
  };
  return tape.add(Tape::Kind::number, make_number(number, is_weak), {}, make).tensors.front();
}

Tensor record_number_on(Tape& tape, ir::Literal number, bool is_weak) {
  if (tape.changes(number)) return record_changing(number, is_weak);
  const auto fits = [&](const ir::Operation& label) {
    return label.dtype == number.dtype && label.is_weak == is_weak && label.bits().constant() == number.bits;
  };
  const Made* made = tape.follow(Tape::Kind::number, std::span<const Tensor>(), fits);
  return made != nullptr ? made->tensors.front() : add_number(tape, number, is_weak);
}

}  // namespace

void check_rank(const ir::Type& type) {
  if (type.rank() > max_rank) ir::fail<LimitError>("rank {} is above the limit of {}", type.rank(), max_rank);
}

Tensor record(ir::Operation operation, std::span<const Tensor> operands) {
  return record_single(std::move(operation), operands);
}

Tensor record(ir::Operation&& operation, std::initializer_list<Tensor> operands) {
  return record_single(std::move(operation), std::span(operands));
}

[[gnu::flatten]] Tensor record(ir::Op op, const Tensor& a, const Tensor& b) {
  const std::array operands{std::cref(a), std::cref(b)};
  if (Tape* tape = Tape::current()) {
    const auto fits = [op](const ir::Operation& label) { return label.op == op; };
    if (const Made* made = tape->follow(Tape::Kind::op, operands, fits)) return made->tensors.front();
  }
  return record_single({.op = op}, operands);
}

[[gnu::flatten]] Tensor record(ir::Literal number, bool is_weak) {
  if (Tape* tape = Tape::current()) return record_number_on(*tape, number, is_weak);
  NodePtr node = make_operation(make_number(number, is_weak), std::array<Tensor, 0>(), {number.dtype});
  if (is_weak) node->weak = ir::Weak::yes;
  return finish(std::move(node));
}

Tensors record_all(ir::Operation operation, std::span<const Tensor> operands) {
  return take_step(std::move(operation), operands,
                   [](ir::Operation&& applied, std::span<const Tensor> current) {
                     return make_control(std::move(applied), current);
                   });
}

Tensors record_call(ir::Operation&& call, Tensors& operands, const WeakResults& weak, bool to_be_bound) {
  if (Trace::current() != nullptr) return record_all(std::move(call), operands);
  if (to_be_bound && ir::has_effect(call))
    ir::fail<ValueError>("cannot bind a function that prints, which locks and allocates");
  if (std::ranges::none_of(operands, is_live)) return make_all(std::move(call), operands, weak);
  for (Tensor& operand : operands) {
    const NodePtr& node = Access::node(operand);
    if (node->is_live && node->kind != Node::Kind::data) operand = read_late(node);
  }
  Tensors results = make_all(std::move(call), operands, weak);
  operands.clear();  // So that the call may write over those that are dead.
  Nodes roots;
  for (const Tensor& result : results) roots.push_back(Access::node(result));
  if (!to_be_bound) evaluate(roots);
  return results;
}

Tensor record_boundary(const Tensor& tensor, ir::Type type, jit::Backend* backend) {
  const NodePtr source = readable_node(as_it_is_now(tensor));
  NodePtr node = make_follower(Node::Kind::boundary, source, std::move(type));
  node->backend = backend;
  inherit_weakness(*node, source);
  return finish(std::move(node));
}

const ir::Type& type_of(const Tensor& tensor) { return Access::node(tensor)->type; }

ir::Guards& guards() {
  const Trace* trace = Trace::current();
  return trace != nullptr ? trace->guards() : ir::Guards::unrecorded();
}

ir::Shape to_ir(const Shape& shape) {
  ir::Shape sizes;
  sizes.reserve(shape.size());
  for (const Dim& size : shape) sizes.push_back(size.expression());
  return sizes;
}

Shape to_public(std::span<const ir::Size> shape) { return std::vector<Dim>(shape.begin(), shape.end()); }

int normalize_axis(Axis axis, int rank) {
  if (axis.value < -rank || axis.value >= rank) {
    ir::fail<ShapeError>("axis {} is out of range for rank {}", axis.value, rank);
  }
  return static_cast<int>(axis.value < 0 ? axis.value + rank : axis.value);
}

Tensor from_host(const jit::Buffer& host, ir::Type type) {
  check_rank(type);
  // The data stays as it is when a trace is replayed, and so must its shape.
  for (ir::Size& size : type.shape) {
    if (varies(size)) size = guards().pin(size);
  }
  jit::Backend& backend = default_backend();
  return Access::tensor(make_data(std::move(type), {&backend, backend.upload(host)}));
}

jit::Buffer host_buffer(const Tensor& tensor) { return read_to_host(readable_node(tensor)); }

}  // namespace weft::lazy
