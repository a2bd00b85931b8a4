#include "lazy/pending/evaluate.h"

#include <algorithm>
#include <unordered_set>

#include "jit/watch/switches.h"
#include "lazy/borrowed.h"
#include "lazy/for_host.h"
#include "lazy/pending/twin.h"
#include "lazy/tracing/trace.h"

namespace weft::lazy {
namespace {

bool is_evaluated(const NodePtr& node) { return node->storage() != nullptr; }

jit::Buffer to_buffer(ir::Literal element) {
  const ir::DefaultFloatMode ieee;
  jit::Buffer buffer = jit::allocate_host(ir::byte_width(element.dtype));
  element.store(buffer.memory.get());
  return buffer;
}

void publish(Node& node, Storage storage) {
  Nodes released;
  const std::lock_guard lock(graph_mutex);
  node.publish(std::move(storage), released);
}

// What a boundary waits for, or null once it is evaluated.
NodePtr source_of(const Node& boundary) {
  const std::lock_guard lock(graph_mutex);
  if (boundary.failure && boundary.storage() == nullptr) std::rethrow_exception(boundary.failure);
  return boundary.operands.empty() ? nullptr : boundary.operands.front();
}

// Gives a boundary the elements of its evaluated source.
void cross(Node& boundary, const Storage& source) {
  jit::Backend& target = boundary.backend != nullptr ? *boundary.backend : *source.backend;
  keep_recipe(boundary);
  publish(boundary, &target == source.backend ? source : source.owned_on(target));
}

void add_root(Batches& batches, const NodePtr& node, jit::Backend& fallback) {
  jit::Backend* backend = node->backend != nullptr ? node->backend : &fallback;
  Batch* batch = std::ranges::find(batches, backend, &Batch::backend);
  if (batch == batches.end()) batch = &batches.emplace_back(backend);
  batch->roots.push_back(node);
}

void drop_repeats(Batches& batches) {
  for (Batch& batch : batches) {
    if (batch.roots.size() == 1) continue;
    std::unordered_set<const Node*> seen;
    batch.roots.erase_if([&](const NodePtr& root) { return !seen.insert(root.get()).second; });
  }
}

// Crosses the boundaries that are ready, and gives what must be evaluated before the other inputs are.
Batches prepare_inputs(std::span<const NodePtr> inputs, jit::Backend& backend) {
  Batches earlier;
  for (const NodePtr& input : inputs) {
    if (input->storage() != nullptr) continue;
    if (input->kind != Node::Kind::boundary) {
      add_root(earlier, input, backend);
    } else if (const NodePtr source = source_of(*input)) {
      if (const Storage* storage = source->storage()) {
        cross(*input, *storage);
      } else {
        add_root(earlier, source, input->backend != nullptr ? *input->backend : backend);
      }
    }
  }
  if (!earlier.empty()) drop_repeats(earlier);
  return earlier;
}

void run(const Snapshot& snapshot, jit::Backend& backend) {
  jit::Buffers inputs;
  inputs.reserve(snapshot.inputs().size());
  for (const NodePtr& input : snapshot.inputs()) inputs.push_back(input->storage()->on(backend));
  for (const ir::Value dead : snapshot.dead_inputs()) {
    if (inputs[dead.id].owner == jit::Buffer::Owner::weft)
      inputs[dead.id].owner = jit::Buffer::Owner::handed_on;
  }
  try {
    jit::Buffers results = jit::evaluate(backend, snapshot.key(), [&] { return snapshot.graph(); }, inputs);
    Nodes released;
    const std::lock_guard lock(graph_mutex);
    for (std::size_t i = 0; i < results.size(); ++i)
      snapshot.results()[i]->publish({&backend, std::move(results[i])}, released);
    for (const NodePtr& step : snapshot.steps()) step->computed = true;
  } catch (...) {
    const auto is_spoilt = [&](ir::Value dead) { return !inputs[dead.id].memory; };
    Nodes released;
    const std::lock_guard lock(graph_mutex);
    if (std::ranges::any_of(snapshot.dead_inputs(), is_spoilt)) {
      for (const NodePtr& result : snapshot.results()) result->fail(std::current_exception(), released);
    }
    throw;
  }
}

// Returns false after a fault that may lie in a result which nobody asked for. A user's op may throw
// anything.
bool run_unless_unasked_fault(const Snapshot& snapshot, const Batch& batch) {
  try {
    run(snapshot, *batch.backend);
  } catch (const jit::WrongResult&) {
    throw;
  } catch (const jit::Cancelled&) {
    throw;
  } catch (...) {
    const auto has_effect = [](const NodePtr& step) { return ir::has_effect(step->operation); };
    if (snapshot.results().size() == batch.roots.size() || std::ranges::any_of(snapshot.steps(), has_effect))
      throw;
    return false;
  }
  return true;
}

// Adds the twins of `results` to the batch.
void add_twins(Batch& batch, const Nodes& results) {
  const Trace::Pause in_no_body;
  for (const NodePtr& result : results) {
    const NodePtr twin = Access::node(twin_of(Access::tensor(result)));
    if (std::ranges::count(batch.roots, twin) == 0) batch.roots.push_back(twin);
  }
}

// Evaluates `batch` and returns nothing, or else returns what has to be evaluated first.
Batches advance(Batch& batch, Snapshot::Keep keep) {
  jit::Backend& backend = *batch.backend;
  Nodes boundaries;  // A root that is one needs no graph once it is crossed.
  for (const NodePtr& root : batch.roots) {
    if (root->is_claimed) root->is_claimed.wait(true);
    if (root->storage() != nullptr) continue;
    if (root->kind == Node::Kind::boundary) boundaries.push_back(root);
    if (const auto element = known_element(*root))
      publish(*root, {&backend, backend.upload(to_buffer(*element))});
  }
  if (auto earlier = prepare_inputs(boundaries, backend); !earlier.empty()) return earlier;
  batch.roots.erase_if(is_evaluated);
  if (batch.roots.empty()) return {};

  Nodes due;
  {
    const Snapshot snapshot(batch.roots, [&](const Node& node) { return is_input_on(backend, node); }, keep);
    if (snapshot.failure()) std::rethrow_exception(snapshot.failure());
    if (auto earlier = prepare_inputs(snapshot.inputs(), backend); !earlier.empty()) return earlier;
    // Another thread may just have finished a root, which would make this a graph that nobody has compiled.
    if (std::ranges::none_of(batch.roots, is_evaluated) && !resolve_casts(snapshot) &&
        keep_recipes(snapshot, due)) {
      if (run_unless_unasked_fault(snapshot, batch)) return {};
      keep = Snapshot::Keep::roots;
    }
  }
  add_twins(batch, due);
  return advance(batch, keep);
}

}  // namespace

Batches batch_by_device(std::span<const NodePtr> nodes, jit::Backend& fallback) {
  Batches batches;
  for (const NodePtr& node : nodes) add_root(batches, node, fallback);
  drop_repeats(batches);
  return batches;
}

bool is_input_on(const jit::Backend& backend, const Node& node) {
  return node.storage() != nullptr || node.kind == Node::Kind::boundary ||
         node.kind == Node::Kind::placeholder || (node.backend != nullptr && node.backend != &backend);
}

void evaluate(std::span<const NodePtr> nodes, Snapshot::Keep keep) {
  if (std::ranges::all_of(nodes, is_evaluated)) return;
  for_host([&] {
    Batches waiting = batch_by_device(nodes, default_backend());
    while (!waiting.empty()) {
      Batches earlier = advance(waiting.back(), keep);
      if (earlier.empty()) waiting.pop_back();
      for (Batch& batch : earlier) waiting.push_back(std::move(batch));
    }
  });
}

std::optional<ir::Literal> known_element(const Node& node) {
  return node.kind == Node::Kind::op && node.type.rank() == 0 ? ir::literal_of(node.operation) : std::nullopt;
}

jit::Buffer read_to_host(const NodePtr& node) {
  if (const auto element = known_element(*node)) return to_buffer(*element);
  if (node->is_live) return read_loan(*node);
  evaluate({&node, 1});
  return node->storage()->backend->download(node->storage()->buffer);
}

}  // namespace weft::lazy
