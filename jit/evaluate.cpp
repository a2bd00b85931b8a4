// The plan cache: a structure leads to its few variants, and the slots choose among them.
#include "jit/evaluate.h"

#include <map>
#include <unordered_map>

#include "ir/diagnostics.h"
#include "ir/passes/passes.h"
#include "ir/print.h"
#include "jit/specialize.h"
#include "jit/stats.h"

namespace weft::jit {
namespace {

using Structure = std::vector<std::int64_t>;

// These open each entry of a structure, where a node has its op; so no two graphs share a structure.
constexpr std::int64_t parameter_tag = -1;
constexpr std::int64_t result_tag = -2;
constexpr std::int64_t region_end_tag = -3;

struct StructureHash {
  std::size_t operator()(const Structure& words) const noexcept {
    return std::hash<std::string_view>()(
        {reinterpret_cast<const char*>(words.data()), words.size() * sizeof(std::int64_t)});
  }
};

// Entries are never removed, so the reference stays valid without the lock.
Variants<Executable>& variants_of(const Backend& backend, const Structure& structure) {
  struct Cache {
    std::mutex mutex;
    std::map<const Backend*, std::unordered_map<Structure, Variants<Executable>, StructureHash>> plans;
  };
  static Cache& cache = *new Cache;  // Never freed, so that tensors work while statics are destroyed.
  const std::lock_guard lock(cache.mutex);
  return cache.plans[&backend][structure];
}

std::shared_ptr<const Executable> find_or_compile(Backend& backend, const GraphKey& key,
                                                  const std::function<ir::Graph()>& recorded) {
  if (!backend.compiles()) {
    const std::vector<ir::Size> constants(key.slots().begin(), key.slots().end());
    Program program = specialize(recorded(), constants);
    // The outputs of a call or a loop that nobody asked for must not fail those that somebody did.
    program.graph = ir::remove_dead_code(program.graph);
    return backend.prepare(std::move(program));
  }
  Variants<Executable>& variants = variants_of(backend, key.structure());
  if (auto cached = variants.find(key.slots())) {
    counters().cache_hits.fetch_add(1, std::memory_order_relaxed);
    return cached;
  }
  const ir::Graph graph = recorded();
  Pattern pattern = variants.next_pattern(slots_of(graph));
  Program program = specialize(graph, pattern.sizes);
  pattern.complete(program.graph, program.guards);
  ir::ensure(pattern.matches(key.slots()), "a variant does not fit the call that it was made for");
  std::shared_ptr<const Executable> compiled = backend.prepare(std::move(program));
  ++counters().compiles;
  variants.add(std::move(pattern), compiled);
  return compiled;
}

[[noreturn]] void report(const Fault& fault, const ir::Graph& recorded) {
  // Only the ops of a called function have no position, and those are the same ops on every call.
  const ir::Origin origin =
      fault.origin.position < 0 ? fault.origin : origin_at(recorded, fault.origin.position);
  const auto blame = [&](std::string_view cause) { return ir::describe(origin.line, origin.call, cause); };
  if (ir::info(fault.op).kind == ir::OpKind::elementwise) throw ValueError(blame("integer division by zero"));
  if (fault.op == ir::Op::gather || fault.op == ir::Op::scatter)
    throw IndexError(blame(fmt::format("index {} is outside an axis of size {}", fault.start, fault.extent)));
  throw IndexError(
      blame(fmt::format("a slice of length {} at index {} does not lie inside an axis of size {}",
                        fault.length, fault.start, fault.extent)));
}

}  // namespace

void GraphKey::add_parameter(const ir::Type& type) {
  structure_.insert(structure_.end(), {parameter_tag, static_cast<std::int64_t>(type.dtype), type.rank()});
  for (const ir::Size& size : type.shape) slots_.push_back(size.value());
}

void GraphKey::add_node(const ir::Operation& operation, std::span<const ir::Value> operands) {
  structure_.insert(
      structure_.end(),
      {static_cast<std::int64_t>(operation.op) << 8 | static_cast<std::int64_t>(operation.dtype),
       std::ssize(operands), std::ssize(operation.ints), std::ssize(operation.sizes)});
  for (const ir::Value operand : operands) structure_.push_back(operand.id);
  structure_.insert(structure_.end(), operation.ints.begin(), operation.ints.end());
  for (const ir::Size& size : operation.sizes) slots_.push_back(size.value());
  for (const auto& region : operation.regions) {
    if (operation.op == ir::Op::call) {
      structure_.push_back(static_cast<std::int64_t>(region->identity));
    } else {
      add_region(*region);
    }
  }
}

void GraphKey::add_result(ir::Value value) { structure_.insert(structure_.end(), {result_tag, value.id}); }

// A region's parameters take their types from the operands, so only their numbering counts.
void GraphKey::add_region(const ir::Graph& region) {
  for (const ir::Value parameter : region.parameters)
    structure_.insert(structure_.end(), {parameter_tag, parameter.id});
  for (const ir::Node& node : region.nodes) add_node(node.operation, node.operands);
  for (const ir::Value result : region.results) add_result(result);
  structure_.push_back(region_end_tag);
}

std::vector<Buffer> evaluate(Backend& backend, const GraphKey& key,
                             const std::function<ir::Graph()>& recorded, std::span<const Buffer> inputs) {
  const std::shared_ptr<const Executable> executable = find_or_compile(backend, key, recorded);
  try {
    return executable->run(inputs, key.slots());
  } catch (const Fault& fault) {
    report(fault, recorded());
  }
}

std::string dump(Backend& backend, const ir::Graph& recorded, std::optional<Listing> listing) {
  Program program = specialize(recorded, generalize(slots_of(recorded), nullptr, 0).sizes);
  if (listing) return backend.list(std::move(program), *listing);
  return ir::to_string(program.graph, program.guards.open_conditions());
}

}  // namespace weft::jit
