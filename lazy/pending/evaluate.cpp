#include "lazy/pending/evaluate.h"

#include <algorithm>
#include <unordered_set>

#include "lazy/pending/snapshot.h"

namespace weft::lazy {
namespace {

jit::Buffer to_buffer(ir::Literal element) {
  jit::Buffer buffer = jit::allocate_host(ir::byte_width(element.dtype));
  element.store(buffer.memory.get());
  return buffer;
}

void publish(Node& node, const Storage& storage) {
  std::vector<NodePtr> released;
  const std::lock_guard lock(graph_mutex());
  node.publish(storage, released);
}

// What a boundary waits for, or null once it is evaluated.
NodePtr source_of(const Node& boundary) {
  const std::lock_guard lock(graph_mutex());
  return boundary.operands.empty() ? nullptr : boundary.operands.front();
}

// Gives a boundary the elements of its evaluated source.
void cross(Node& boundary, const Storage& source) {
  jit::Backend& target = boundary.backend != nullptr ? *boundary.backend : *source.backend;
  publish(boundary, &target == source.backend ? source : source.owned_on(target));
}

void add_root(std::vector<Batch>& batches, const NodePtr& node, jit::Backend& fallback) {
  jit::Backend* backend = node->backend != nullptr ? node->backend : &fallback;
  auto batch = std::ranges::find(batches, backend, &Batch::backend);
  if (batch == batches.end()) batch = batches.insert(batch, {backend, {}});
  batch->roots.push_back(node);
}

void drop_repeats(std::vector<Batch>& batches) {
  for (Batch& batch : batches) {
    if (batch.roots.size() == 1) continue;
    std::unordered_set<const Node*> seen;
    std::erase_if(batch.roots, [&](const NodePtr& root) { return !seen.insert(root.get()).second; });
  }
}

// Crosses the boundaries that are ready, and gives what must be evaluated before the other inputs are.
std::vector<Batch> prepare_inputs(std::span<const NodePtr> inputs, jit::Backend& backend) {
  std::vector<Batch> earlier;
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
  drop_repeats(earlier);
  return earlier;
}

void run(const Snapshot& snapshot, jit::Backend& backend) {
  std::vector<jit::Buffer> inputs;
  inputs.reserve(snapshot.inputs().size());
  for (const NodePtr& input : snapshot.inputs()) inputs.push_back(input->storage()->on(backend));
  const std::vector<jit::Buffer> results =
      jit::evaluate(backend, snapshot.key(), [&] { return snapshot.graph(); }, inputs);

  std::vector<NodePtr> released;
  const std::lock_guard lock(graph_mutex());
  for (std::size_t i = 0; i < results.size(); ++i)
    snapshot.results()[i]->publish({&backend, results[i]}, released);
  for (const NodePtr& step : snapshot.steps()) {
    step->computed = true;
    if (step->storage() == nullptr) step->update_depth();
  }
}

// Evaluates `batch` and returns nothing, or else returns what has to be evaluated first.
std::vector<Batch> advance(Batch& batch, Snapshot::Keep keep = Snapshot::Keep::useful) {
  jit::Backend& backend = *batch.backend;
  for (const NodePtr& root : batch.roots) {
    if (root->storage() != nullptr) continue;
    if (const auto element = known_element(*root))
      publish(*root, {&backend, backend.upload(to_buffer(*element))});
  }
  // A root that is a boundary needs no graph once it is crossed.
  std::vector<NodePtr> boundaries;
  std::ranges::copy_if(batch.roots, std::back_inserter(boundaries),
                       [](const NodePtr& root) { return root->kind == Node::Kind::boundary; });
  if (auto earlier = prepare_inputs(boundaries, backend); !earlier.empty()) return earlier;
  std::erase_if(batch.roots, [](const NodePtr& root) { return root->storage() != nullptr; });
  if (batch.roots.empty()) return {};

  const auto is_input = [&](const Node& node) {
    if (node.failure && node.storage() == nullptr) std::rethrow_exception(node.failure);
    return is_input_on(backend, node);
  };
  const Snapshot snapshot(batch.roots, is_input, keep);
  if (auto earlier = prepare_inputs(snapshot.inputs(), backend); !earlier.empty()) return earlier;
  try {
    run(snapshot, backend);
  } catch (const Error&) {
    if (snapshot.results().size() == batch.roots.size()) throw;
    return advance(batch, Snapshot::Keep::roots);  // The fault may lie in a result that nobody asked for.
  }
  return {};
}

}  // namespace

std::vector<Batch> batch_by_device(std::span<const NodePtr> nodes, jit::Backend& fallback) {
  std::vector<Batch> batches;
  for (const NodePtr& node : nodes) add_root(batches, node, fallback);
  drop_repeats(batches);
  return batches;
}

bool is_input_on(const jit::Backend& backend, const Node& node) {
  return node.storage() != nullptr || node.kind == Node::Kind::boundary ||
         node.kind == Node::Kind::placeholder || (node.backend != nullptr && node.backend != &backend);
}

void evaluate(std::span<const NodePtr> nodes) {
  if (std::ranges::all_of(nodes, [](const NodePtr& node) { return node->storage() != nullptr; })) return;
  std::vector<Batch> waiting = batch_by_device(nodes, default_backend());
  while (!waiting.empty()) {
    std::vector<Batch> earlier = advance(waiting.back());
    if (earlier.empty()) waiting.pop_back();
    std::ranges::move(earlier, std::back_inserter(waiting));
  }
}

std::optional<ir::Literal> known_element(const Node& node) {
  return node.kind == Node::Kind::op && node.type.rank() == 0 ? ir::literal_of(node.operation) : std::nullopt;
}

jit::Buffer read_to_host(const NodePtr& node) {
  if (const auto element = known_element(*node)) return to_buffer(*element);
  evaluate({&node, 1});
  return node->storage()->backend->download(node->storage()->buffer);
}

}  // namespace weft::lazy
