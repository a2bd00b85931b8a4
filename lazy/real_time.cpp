#include <weft/real_time.h>

#include <algorithm>

#include "lazy/borrowed.h"
#include "lazy/for_host.h"
#include "lazy/pending/evaluate.h"
#include "lazy/record.h"
#include "lazy/tracing/replay.h"
#include "lazy/tracing/trace.h"
#include "lazy/tree.h"

namespace weft {
namespace lazy {
namespace {

// The operands of the call that gave `result`.
Nodes arguments_of(const Node& result) {
  const std::lock_guard lock(graph_mutex);
  if (result.failure) std::rethrow_exception(result.failure);
  if (result.storage() != nullptr)
    ir::fail<LimitError>(
        "the arguments have so much pending that the call was evaluated; evaluate them first");
  return result.kind == Node::Kind::projection ? result.operands.front()->operands : result.operands;
}

// What never changes is computed once. Views and ops on borrowed memory stay pending, as part of each call.
void evaluate_constants(const Nodes& arguments) {
  Nodes constants;
  for (const NodePtr& argument : arguments) {
    if (!argument->from_borrowed) constants.push_back(argument);
  }
  evaluate(constants);
}

// `results` with the user's memory in place of the copies that pending ops took of it.
Nodes read_anew(const Nodes& results, const jit::Backend& backend) {
  const Snapshot snapshot(results, [&](const Node& node) { return is_input_on(backend, node); });
  Tensors inputs;
  for (const NodePtr& input : snapshot.inputs())
    inputs.push_back(input->loan ? read_late(input) : Access::tensor(input));
  Nodes live;
  for (const Tensor& result : record_graph(snapshot.graph(), inputs)) live.push_back(Access::node(result));
  return live;
}

jit::Buffer input_buffer(const NodePtr& input, jit::Backend& backend) {
  const Storage* storage = input->storage();
  const bool is_live = storage != nullptr && storage->buffer.is_borrowed() && storage->backend == &backend;
  if (input->from_borrowed && !is_live) {
    ir::fail<ValueError>(
        "{} has been computed from borrowed memory, which a call could not read anew; compute it inside the "
        "function, or capture it to fix its value",
        ir::describe(input->type));
  }
  evaluate({&input, 1});
  return input->storage()->on(backend);
}

jit::Buffer output_buffer(const OutputBuffer& output, const ir::Type& type, const std::string& name) {
  if (output.dtype != type.dtype)
    ir::fail<TypeError>("{} is {}, but its buffer holds {}", name, ir::describe(type),
                        ir::name(output.dtype));
  if (std::cmp_not_equal(output.count, type.elements().value()))
    ir::fail<ShapeError>("{} is {}, but its buffer has {} elements", name, ir::describe(type), output.count);
  return {{std::shared_ptr<void>(), static_cast<std::byte*>(output.data)}, type.bytes().value()};
}

bool overlaps_any(const jit::Buffer& buffer, std::span<const jit::Buffer> others) {
  const auto starts_before_end = [](const jit::Buffer& a, const jit::Buffer& b) {
    return a.bytes > 0 && std::less()(a.memory.get(), b.memory.get() + b.bytes);
  };
  return std::ranges::any_of(others, [&](const jit::Buffer& other) {
    return starts_before_end(buffer, other) && starts_before_end(other, buffer);
  });
}

}  // namespace
}  // namespace lazy

class RealTimeCall::Binding {
 public:
  Binding(const lazy::Nodes& results, jit::Buffers outputs) {
    lazy::evaluate_constants(lazy::arguments_of(*results.front()));
    jit::Backend& backend = *lazy::batch_by_device(results, lazy::default_backend()).front().backend;
    const lazy::Snapshot snapshot(lazy::read_anew(results, backend),
                                  [&](const lazy::Node& node) { return lazy::is_input_on(backend, node); });
    jit::Buffers inputs;
    for (const lazy::NodePtr& input : snapshot.inputs()) inputs.push_back(lazy::input_buffer(input, backend));
    for (jit::Buffer& output : outputs) {
      if (lazy::overlaps_any(output, inputs)) output = states_.emplace_back(output).next;
    }
    run_ = jit::bind(backend, snapshot.graph(), std::move(inputs), std::move(outputs));
  }

  void run() {
    run_->run();
    for (const State& state : states_)
      std::copy_n(state.next.memory.get(), state.next.bytes, state.current.memory.get());
  }

 private:
  // An output that is an input too. It changes after all reads, and not at all if the call fails.
  struct State {
    explicit State(const jit::Buffer& users) : current(users), next(jit::allocate_host(users.bytes)) {
      std::fill_n(next.memory.get(), next.bytes, std::byte{0});  // The first write to a page faults.
    }
    jit::Buffer current;
    jit::Buffer next;
  };

  std::vector<State> states_;
  std::unique_ptr<jit::BoundRun> run_;
};

RealTimeCall::RealTimeCall(const detail::FlatTree& results, const detail::LocatedOutputs& outputs) {
  const ir::CallSite site("bind", outputs.line);
  if (lazy::Trace::current() != nullptr) ir::fail<TraceError>("a function cannot be bound inside a body");
  const auto tensors =
      std::ranges::count(results.outline, detail::Part::tensor, &detail::FlatTree::Entry::part);
  if (tensors == 0 || tensors != std::ssize(outputs.buffers)) {
    ir::fail<ValueError>(
        "the function must return one tensor for each of the {} buffers, and at least one, but returns {}",
        outputs.buffers.size(), tensors);
  }
  lazy::Nodes nodes;
  jit::Buffers buffers;
  lazy::for_each_tensor(results.leaves, [&](const Tensor& result, std::size_t position) {
    const std::string name = lazy::leaf_path(results, position, "result");
    jit::Buffer buffer = lazy::output_buffer(outputs.buffers[nodes.size()], lazy::type_of(result), name);
    if (lazy::overlaps_any(buffer, buffers))
      ir::fail<ValueError>("the buffer of {} overlaps an earlier one", name);
    buffers.push_back(std::move(buffer));
    nodes.push_back(lazy::Access::node(result));
  });
  binding_ = lazy::for_host([&] { return std::make_unique<Binding>(nodes, std::move(buffers)); });
}

RealTimeCall::RealTimeCall() noexcept = default;
RealTimeCall::RealTimeCall(RealTimeCall&& other) noexcept = default;
RealTimeCall& RealTimeCall::operator=(RealTimeCall&& other) noexcept = default;
RealTimeCall::~RealTimeCall() = default;

void RealTimeCall::operator()(SourceLine line) {
  const ir::CallSite site("RealTimeCall", line);
  if (!binding_) ir::fail<ValueError>("it is empty: it was default-constructed or moved from");
  lazy::for_host([&] { binding_->run(); });
}

}  // namespace weft
