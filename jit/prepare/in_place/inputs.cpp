// Whether an input's memory can be had is known only when the plan runs, so the plan copies it in a step that
// the run may skip. A run that fails must leave the input as it was, since every result still depends on it.
#include <algorithm>
#include <cmath>
#include <limits>

#include "ir/index.h"
#include "ir/updates.h"
#include "ir/views.h"
#include "jit/fusion/storage.h"
#include "jit/prepare/in_place/chains.h"

namespace weft::jit {
namespace {

using ir::Graph;
using ir::Op;
using ir::Value;

// A journal moves about four times the bytes of its update.
constexpr double most_journalled_share = 0.25;

using Updates = std::set<const ir::Node*>;

// How much of its tensor the chain that ends in `value` writes. Adds its updates to `found`.
double share_of_chain(const Graph& graph, Value value, Updates& found) {
  double share = 0;
  while (const auto operand = chained_operand(graph, value)) {
    const ir::Node& node = *graph.producer(value);
    if (ir::is_loop(node.op())) return std::numeric_limits<double>::infinity();
    if (ir::is_update(node.op())) found.insert(&node);
    double own = ir::is_update(node.op()) ? ir::written_share(graph, node) : 0;
    for (const auto& branch : node.operation.regions) {
      const Value result = branch->results[std::ranges::find(node.results, value) - node.results.begin()];
      const bool is_chained = chain_start(*branch, result) == branch->parameters[*operand];
      own = std::max(own, is_chained ? share_of_chain(*branch, result, found) : 1);
    }
    share += own;
    value = node.operands[*operand];
  }
  return share;
}

// Such a program needs no journal. Its update comes last, and if that fails then so would any other attempt.
bool is_one_update(const Graph& program, const Updates& updates) {
  return program.results.size() == 1 && updates.size() == 1 &&
         updates.contains(program.producer(ir::through_reshapes(program, program.results.front())));
}

// The first of the last axes along which what `update` writes is contiguous.
int first_axis_of_run(const Graph& graph, const ir::Node& update) {
  const int last_indexed = update.operation.axis() + ir::IndexedAxes(update).count - 1;
  if (update.op() == Op::update_slice) return last_indexed;
  const auto extent = [&](int operand, int axis) { return graph.type(update.operands[operand]).shape[axis]; };
  int axis = graph.type(update.operands.front()).rank() - 1;
  while (axis > last_indexed && extent(1, axis) == 1 && extent(2, axis) == extent(0, axis)) --axis;
  return axis + 1;
}

// The journal reads the donated operand, between the donation and the update. It gets one position for each
// run of elements.
void add_journal(ir::Builder& builder, const ir::Node& update) {
  const Value whole = update.operands.front();
  const ir::Type type = builder.type(whole);
  const Value all = builder.apply({.op = Op::iota, .dtype = i64, .sizes = {type.elements()}}, {});
  Value starts = ir::read_written_part(builder, update, builder.reshape(all, type.shape));
  for (int axis = first_axis_of_run(builder.graph(), update); axis < type.rank(); ++axis)
    starts = builder.apply(ir::make_slice(axis, 0, ir::min(1, builder.type(starts).shape[axis])), {starts});
  // A node that read the donation itself would be written over it.
  const Value view = builder.reshape(whole, type.shape);
  builder.apply(Op::journal, {whole, starts, ir::read_written_part(builder, update, view)});
}

}  // namespace

std::set<Value> inputs_to_overwrite(const Graph& program) {
  const std::vector<int> uses = program.use_counts();
  std::set<Value> inputs;
  for (const Value result : program.results) {
    const Value start = chain_start(program, result);
    if (program.producer(start) != nullptr ||
        ir::provably_at_most(program.type(start).elements(), largest_rewritten))
      continue;
    Updates updates;
    const bool is_small = share_of_chain(program, result, updates) <= most_journalled_share;
    if (is_small ? !updates.empty() : is_one_update(program, updates) && uses[start.id] == 1)
      inputs.insert(start);
  }
  return inputs;
}

Graph journal_updates(Graph program, ir::Guards& guards) {
  Updates journalled;
  for (const Value result : program.results) {
    const int first = program.definitions[storage_of(program, result).id].node;
    if (first < 0 || !program.nodes[first].operation.overwrites()) continue;
    Updates updates;
    const double share = share_of_chain(program, result, updates);
    if (is_one_update(program, updates) && std::isfinite(share)) continue;
    if (share <= most_journalled_share) {
      journalled.merge(updates);
    } else {
      program.nodes[first].operation = {.op = Op::copy, .origin = program.nodes[first].operation.origin};
    }
  }
  if (journalled.empty()) return program;
  return ir::rewrite(program, guards, ir::Rule([&](const ir::Site& site) {
                       if (journalled.contains(&site.old_node))
                         add_journal(site.builder, {site.operation, site.operands, {}});
                       return site.keep();
                     }));
}

}  // namespace weft::jit
