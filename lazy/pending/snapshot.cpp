#include "lazy/pending/snapshot.h"

#include <algorithm>
#include <ranges>

#include "ir/updates.h"
#include "lazy/pending/twin.h"

namespace weft::lazy {
namespace {

constinit std::uint64_t walks = 0;  // Under the lock.

// Counts one reference to `node`, and says whether it is the walk's first. The snapshot's own is the other.
bool reach(Node& node, std::uint64_t id) {
  const bool first = node.visit.walk != id;
  if (first) node.visit = {.walk = id, .uses = 1};
  ++node.visit.uses;
  return first;
}

// A loop or a call is dear, and what grows in place costs only its new part to store. An associative scan is
// as cheap to repeat as to store, and fuses with its consumers only if it is not stored.
bool is_kept_at_once(const Node& node) {
  const Node& maker = node.kind == Node::Kind::projection ? *node.operands.front() : node;
  if (maker.operation.op == ir::Op::associative_scan) return false;
  if (node.kind == Node::Kind::projection || node.is(ir::OpKind::control)) return true;
  const auto concatenates = [](const Node& other) { return other.operation.op == ir::Op::concatenate; };
  return concatenates(node) && concatenates(*node.operands.front()) &&
         node.operands.front()->storage() != nullptr;
}

// Whether only the walk refers to `input`, and nothing else to its memory. Small ones are as soon copied.
bool can_be_handed_on(const NodePtr& input) {
  constexpr std::int64_t least_bytes = 4 << 10;
  const Storage* storage = input->storage();
  return storage != nullptr && storage->buffer.bytes >= least_bytes &&
         input.use_count() <= input->visit.uses && storage->buffer.owner == jit::Buffer::Owner::weft &&
         storage->buffer.memory.use_count() == 1;
}

bool continues_update(const Node& step) {
  if (step.kind != Node::Kind::op) return false;
  const auto updates = [&](std::size_t operand) { return step.operands[operand]->visit.updates; };
  if (step.operation.op == ir::Op::where) return updates(1) && updates(2);
  return (ir::is_update(step.operation.op) || step.operation.op == ir::Op::reshape) && updates(0);
}

// Whether the twin of `step` may read an operand itself, as a body does that compares it.
bool twin_may_read(const Node& step, int operand) {
  const auto is_that = [&](const auto& input) { return input.parameter == operand && !input.is_twin; };
  return step.twin_function ? std::ranges::any_of(step.twin_function->inputs, is_that)
                            : !step.operation.regions.empty();
}

}  // namespace

Snapshot::Snapshot(std::span<const NodePtr> roots, IsInput is_input, Keep keep,
                   std::span<const NodePtr> first_inputs) {
  inputs_.append(first_inputs);
  const std::lock_guard lock(graph_mutex);
  const std::uint64_t id = ++walks;
  for (const NodePtr& input : inputs_) reach(*input, id);
  for (const NodePtr& root : roots) walk(root, is_input, id);
  number_values();
  for (const NodePtr& input : inputs_) {
    const Storage* storage = input->storage();
    if (storage != nullptr && input.use_count() <= input->visit.uses) pinned_bytes_ += storage->buffer.bytes;
  }
  for (const NodePtr& root : roots) add_result(root, root->visit.value);
  if (keep == Keep::roots || failure_) return;
  for (const NodePtr& input : inputs_) input->visit.updates = can_be_handed_on(input);
  find_held();
  keep_more(keep, id);
  claim_dead_inputs();
}

Snapshot::~Snapshot() {
  if (dead_inputs_.empty()) return;
  for (const NodePtr& result : results_) {
    result->is_claimed = false;
    result->is_claimed.notify_all();
  }
}

void Snapshot::walk(const NodePtr& root, IsInput is_input, std::uint64_t id) {
  struct Frame {
    const NodePtr* node;
    std::size_t next_operand;
  };
  detail::SmallVector<Frame, 32> path;
  const auto enter = [&](const NodePtr& node) {
    if (!reach(*node, id)) return;
    if (node->failure || node->is_claimed || is_input(*node)) {
      if (node->failure && node->storage() == nullptr) failure_ = node->failure;
      largest_input_ = std::max(largest_input_, node->growth.bytes);
      inputs_.push_back(node);
    } else {
      path.push_back({&node, 0});
    }
  };
  enter(root);
  while (!path.empty()) {
    const NodePtr& node = *path.back().node;
    if (const std::size_t next = path.back().next_operand++; next < node->operands.size()) {
      enter(node->operands[next]);
    } else {
      steps_.push_back(node);
      path.pop_back();
    }
  }
}

bool Snapshot::is_modest(const Node& node) const { return node.growth.bytes <= 2 * largest_input_; }

void Snapshot::number_values() {
  int next = 0;
  for (const NodePtr& input : inputs_) input->visit.value = {next++};
  for (const NodePtr& step : steps_) {
    if (step->kind == Node::Kind::projection) {
      step->visit.value = {step->operands.front()->visit.value.id + step->position};
      continue;
    }
    step->visit.value = {next};
    next += step->kind == Node::Kind::tuple ? static_cast<int>(step->outputs.size()) : 1;
    for (const NodePtr& operand : step->operands) operands_.push_back(operand->visit.value);
    operand_counts_.push_back(step->operands.size());
  }
}

// A view costs nothing to redo and may be far larger than what it shows, so it passes its hold on.
void Snapshot::find_held() {
  for (const NodePtr& step : steps_ | std::views::reverse) {
    Node::Visit& visit = step->visit;
    visit.held = !visit.kept && (visit.held || step.use_count() > visit.uses);
    if (visit.held && step->is(ir::OpKind::view)) step->operands.front()->visit.held = true;
  }
}

// A named temporary lives to the end of its scope, so a handle alone is no reason to store a value. It takes
// proof that work is being repeated, or that storing it costs only the part that it changes.
void Snapshot::keep_more(Keep keep, std::uint64_t id) {
  for (const NodePtr& step : steps_) {
    Node::Visit& visit = step->visit;
    const bool is_free = step->is(ir::OpKind::source) || step->is(ir::OpKind::view);
    const bool repeats =
        (step->computed && !is_free) ||
        std::ranges::any_of(step->operands, [](const NodePtr& node) { return node->visit.stale; });
    visit.updates = continues_update(*step);
    if (visit.held && !is_free && step->kind != Node::Kind::tuple &&
        (repeats || visit.updates || (keep == Keep::held && is_modest(*step)) || is_kept_at_once(*step)))
      add_result(step, visit.value);
    visit.stale = repeats && !visit.kept;
    visit.updates = visit.updates && !visit.kept;  // A further update would need memory of its own.

    for (const Node::Output& output : step->outputs) {
      const NodePtr& sibling = siblings_.emplace_back(output.projection.lock());
      if (sibling && sibling->visit.walk != id && sibling->storage() == nullptr) {
        add_result(sibling, {visit.value.id + sibling->position});
      }
    }
  }
}

// A weak result keeps the operands that are not weak themselves, for the sake of its twin.
void Snapshot::find_needed() {
  for (const NodePtr& step : steps_ | std::views::reverse) {
    const Node::Visit& visit = step->visit;
    const bool stays_pending = !visit.kept && (visit.needed || (visit.held && step->outputs.empty()));
    const bool twinned = visit.twinned || (visit.kept && step->has_twin());
    for (int i = 0; i < std::ssize(step->operands); ++i) {
      const NodePtr& operand = step->operands[i];
      const bool gives_twin =
          operand->kind == Node::Kind::tuple ||
          (operand->has_twin() && (operand->storage() == nullptr || operand->twin.recipe));
      if (twinned && gives_twin) operand->visit.twinned = true;
      if (stays_pending || (twinned && (!gives_twin || twin_may_read(*step, i))))
        operand->visit.needed = true;
    }
  }
}

// With an input that is still pending the snapshot will not run, unless that only has to cross a boundary.
void Snapshot::claim_dead_inputs() {
  const auto is_awaited = [](const NodePtr& input) {
    return input->storage() == nullptr && input->kind != Node::Kind::boundary;
  };
  if (std::ranges::none_of(inputs_, [](const NodePtr& input) { return input->visit.updates; }) ||
      std::ranges::any_of(inputs_, is_awaited))
    return;
  find_needed();
  for (const NodePtr& input : inputs_) {
    const Node::Visit& visit = input->visit;
    if (visit.updates && !visit.needed && !visit.kept) dead_inputs_.push_back(visit.value);
  }
  if (dead_inputs_.empty()) return;
  for (const NodePtr& result : results_) result->is_claimed = true;
}

void Snapshot::add_result(const NodePtr& node, ir::Value value) {
  node->visit.kept = true;
  results_.push_back(node);
  result_values_.push_back(value);
}

template <class Visit>
void Snapshot::for_each_operation(const Visit& visit) const {
  std::span<const ir::Value> rest = operands_;
  auto count = operand_counts_.begin();
  for (const NodePtr& step : steps_) {
    if (step->kind == Node::Kind::projection) continue;
    visit(*step, rest.first(*count));
    rest = rest.subspan(*count++);
  }
}

jit::GraphKey Snapshot::key() const {
  jit::GraphKey key;
  for (const NodePtr& input : inputs_) key.add_parameter(input->type);
  for_each_operation(
      [&](const Node& node, std::span<const ir::Value> operands) { key.add_node(node.operation, operands); });
  for (const ir::Value result : result_values_) key.add_result(result);
  return key;
}

ir::Graph Snapshot::graph() const {
  ir::Graph graph;
  for (const NodePtr& input : inputs_) graph.add_parameter(input->type);
  for_each_operation([&](const Node& node, std::span<const ir::Value> operands) {
    std::vector<ir::Type> types;
    if (node.kind == Node::Kind::op) types.push_back(node.type);
    for (const Node::Output& output : node.outputs) types.push_back(output.type);
    graph.add_node(node.operation, {operands.begin(), operands.end()}, std::move(types));
  });
  graph.results.assign(result_values_.begin(), result_values_.end());
  return graph;
}

}  // namespace weft::lazy
