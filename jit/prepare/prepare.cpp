#include "jit/prepare/prepare.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "ir/builder.h"
#include "ir/index.h"
#include "ir/passes/passes.h"
#include "ir/verify.h"
#include "jit/prepare/contractions.h"

namespace weft::jit {
namespace {

using ir::Graph;
using ir::Op;
using ir::Site;
using ir::Size;
using ir::Value;
using ir::Values;

// In elements: one thread's share of a long reduction. It is fixed, so threads change no bit of a sum.
constexpr std::int64_t reduction_block = 32 << 10;
// With more results than this, a reduction over its leading axis has columns enough for the threads.
constexpr std::int64_t most_blocked_columns = 1024;

// Rebuilds in `body` the views and the source that make `value`, so that a counter or a transposed
// sequence is never stored. Whatever they start from joins `operands`.
Value import_sequence(const Graph& outer, Value value, ir::Builder& body, Values& operands) {
  std::vector<const ir::Node*> chain;
  const ir::Node* node = outer.producer(value);
  for (; node != nullptr && node->kind() == ir::OpKind::view; node = outer.producer(value)) {
    chain.push_back(node);
    value = node->operands.front();
  }
  Value imported;
  if (node != nullptr && node->kind() == ir::OpKind::source) {
    imported = body.apply(node->operation, {});
  } else {
    imported = body.parameter(outer.type(value));
    operands.push_back(value);
  }
  for (const auto* view : chain | std::views::reverse) imported = body.apply(view->operation, {imported});
  return imported;
}

Values count_steps(const Site& site, int& slot_count) {
  if (site.operation.op != Op::scan) return site.keep();
  const Graph& outer = site.builder.graph();
  const Graph& old_body = *site.operation.regions.front();
  ir::LoopLayout layout = ir::LoopLayout::of(site.operation);
  const Size& steps = site.operation.sizes.front();
  const ir::Symbol counter = ir::make_symbol({.name = "t", .bound = steps, .slot = slot_count++});
  const Size position = layout.reverse ? steps - 1 - counter : Size(counter);

  ir::Builder body(site.builder.guards());
  body.set_origin(site.operation.origin);
  Values operands;
  Values arguments;
  for (int i = 0; i < std::ssize(site.operands); ++i) {
    const ir::Type& type = old_body.type(old_body.parameters[i]);
    if (i < layout.carries || i >= layout.carries + layout.sequences) {
      operands.push_back(site.operands[i]);
      arguments.push_back(body.parameter(type));
    } else {
      const Value sequence = import_sequence(outer, site.operands[i], body, operands);
      arguments.push_back(body.reshape(
          body.apply({.op = Op::slice, .ints = {0, 1}, .sizes = {position, 1}}, {sequence}), type.shape));
    }
  }
  Values results = ir::replay(body, old_body, arguments);
  layout.sequences = 0;
  return site.builder.add(layout.operation(steps, std::move(body).finish(std::move(results), {counter})),
                          std::move(operands));
}

Values split_reduction(const Site& site) {
  if (ir::info(site.operation.op).kind != ir::OpKind::reduction) return site.keep();
  const ir::Shape shape = site.builder.type(site.operands.front()).shape;
  std::vector<std::int64_t> axes = site.operation.ints;
  std::erase_if(axes, [&](std::int64_t axis) { return shape[axis] == 1; });
  if (axes.empty()) return site.keep();

  Size results = 1;
  Size slab = 1;  // The elements at one position of the axis to be cut.
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    if (std::ranges::count(axes, axis) == 0) results = results * shape[axis];
    if (axis != axes.front()) slab = slab * shape[axis];
  }
  const bool leading = ir::product(std::span(shape).first(axes.front())) == 1;
  const Size elements = ir::product(shape);
  if (!leading || !results.is_constant() || results.constant() > most_blocked_columns ||
      (elements.is_constant() && elements.constant() < 4 * reduction_block)) {
    return site.keep();
  }
  const Size block = ir::max(ir::floor_div(reduction_block, ir::max(slab, 1)), 1);
  const Value partial =
      site.builder.apply({.op = site.operation.op, .ints = axes, .sizes = {block}}, site.operands);
  const Value total = site.builder.reduce(site.operation.op, partial, {0});
  ir::Shape expected = shape;
  for (const std::int64_t axis : site.operation.ints | std::views::reverse)
    expected.erase(expected.begin() + axis);
  return {site.builder.reshape(total, std::move(expected))};
}

// Each result has a place of its own in memory, so it needs a node of its own to write it there.
Graph isolate_results(Graph graph) {
  for (ir::Node& node : graph.nodes) {
    for (auto& region : node.operation.regions)
      region = std::make_shared<const Graph>(isolate_results(*region));
  }
  std::set<Value> taken(graph.parameters.begin(), graph.parameters.end());
  for (Value& result : graph.results) {
    if (!taken.insert(ir::through_reshapes(graph, result)).second) {
      result = graph.add_node({.op = Op::copy}, {result}, {graph.type(result)}).front();
    }
  }
  return graph;
}

}  // namespace

void prepare_graph(Program& program, const Target& target) {
  Graph& graph = program.graph;
  ir::Guards& guards = program.guards;
  const auto apply = [&](const ir::Rule& rule) { graph = ir::rewrite(graph, guards, rule); };
  const auto clean = [&] { graph = ir::remove_dead_code(ir::simplify(graph, guards)); };

  graph = ir::widen_halves(ir::expand_composites(graph, guards), guards);
  clean();
  graph = lower_contractions(graph, guards, target);
  apply([&](const Site& site) { return count_steps(site, program.slot_count); });
  // A loop body that compiles into one kernel has no threads to share blocks among.
  graph = ir::rewrite(graph, guards, ir::RuleFactory([&](const Graph& region) -> ir::Rule {
                        return &region == &graph ? ir::Rule(split_reduction) : ir::Rule(&Site::keep);
                      }));
  clean();
  graph = isolate_results(ir::fuse_multiply_adds(graph, guards));
  ir::verify(graph);
}

}  // namespace weft::jit
