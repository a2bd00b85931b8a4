// A carry is updated in place if a chain of ops leads from the parameter to the result, each of which can
// write over its operand, and all else that reads such an operand can be made to come first.
#include <algorithm>
#include <map>
#include <utility>

#include "ir/external.h"
#include "ir/index.h"
#include "jit/fusion/storage.h"
#include "jit/prepare/passes.h"

namespace weft::jit {
namespace {

using ir::Graph;
using ir::Op;
using ir::Value;

// In elements. A smaller carry is better off in registers, where an update is a few selects.
constexpr std::int64_t largest_selected_carry = 64;

// Moves the nodes that `late` marks behind all the others.
void delay(Graph& graph, const std::vector<bool>& late) {
  std::vector<ir::Node> ordered;
  for (const bool wanted : {false, true}) {
    for (std::size_t i = 0; i < late.size(); ++i) {
      if (late[i] != wanted) continue;
      for (const Value result : graph.nodes[i].results)
        graph.definitions[result.id].node = static_cast<int>(ordered.size());
      ordered.push_back(std::move(graph.nodes[i]));
    }
  }
  graph.nodes = std::move(ordered);
}

// The node at `first` and all that must follow it. A later donation stays behind its operand's readers.
std::vector<bool> followers(const Graph& graph, int first) {
  std::vector<bool> late(graph.nodes.size());
  for (int i = first; i < std::ssize(late); ++i) {
    late[i] = i == first || graph.nodes[i].op() == Op::donate || ir::is_ordered(graph.nodes[i]) ||
              std::ranges::any_of(graph.nodes[i].operands, [&](Value operand) {
                return graph.definitions[operand.id].node >= 0 && late[graph.definitions[operand.id].node];
              });
  }
  return late;
}

// Donates an operand of the node at `user` to its result number `result`. Parts of the old value that are
// read later are copied first; if the whole of it is, there is nothing to gain, and `graph` is left broken.
bool donate(Graph& graph, int user, int operand, int result) {
  // The user stands in for its own operand meanwhile, so that this use does not count as a late read.
  const Value old = std::exchange(graph.nodes[user].operands[operand], graph.nodes[user].result());
  std::vector<bool> late = followers(graph, user);
  std::map<Value, Value> copies;
  const auto for_each_late_use = [&](const auto& visit) {
    for (std::size_t i = 0; i < late.size(); ++i) {
      if (late[i]) std::ranges::for_each(graph.nodes[i].operands, visit);
    }
    std::ranges::for_each(graph.results, visit);
  };
  for_each_late_use([&](Value use) {
    if (through_views(graph, use) == old) copies.emplace(use, use);
  });
  for (auto& [part, copy] : copies) {
    if (graph.type(part).elements() == graph.type(old).elements()) return false;
    copy = graph.add_node({.op = Op::copy}, {part}, {graph.type(part)}).front();
  }
  for_each_late_use([&](Value& use) { use = copies.contains(use) ? copies.at(use) : use; });
  const Value donated =
      graph.add_node({.op = Op::donate, .ints = {result}}, {old}, {graph.type(old)}).front();
  graph.nodes[user].operands[operand] = donated;
  late.resize(graph.nodes.size());
  delay(graph, late);
  return true;
}

std::optional<Graph> updated_in_place(Graph graph, int result, int parameter);

// `branch` with a result made an update of all of a parameter, so that the other branch may stay in place.
Graph written_over(Graph branch, int result, int parameter) {
  const ir::Type type = branch.type(branch.results[result]);
  const Value start = branch.add_node(ir::make_full(ir::Literal::from_int(0)), {}, {{i64}}).front();
  const ir::Values operands{branch.parameters[parameter], start, branch.results[result]};
  branch.results[result] = branch.add_node({.op = Op::update_slice, .ints = {0}}, operands, {type}).front();
  return branch;
}

// Makes both branches of `cond` update one operand in place, and returns which.
std::optional<int> share_with_branches(const Graph& graph, ir::Node& cond, int result) {
  auto& branches = cond.operation.regions;
  for (int operand = 1; operand < std::ssize(cond.operands); ++operand) {
    if (graph.type(cond.operands[operand]) != graph.type(cond.results[result])) continue;
    auto yes = updated_in_place(*branches[0], result, operand);
    auto no = updated_in_place(*branches[1], result, operand);
    if (yes && !no) no = updated_in_place(written_over(*branches[1], result, operand), result, operand);
    if (no && !yes) yes = updated_in_place(written_over(*branches[0], result, operand), result, operand);
    if (!yes || !no) continue;
    branches = {std::make_shared<const Graph>(std::move(*yes)),
                std::make_shared<const Graph>(std::move(*no))};
    return operand;
  }
  return std::nullopt;
}

// Updates that read the old value would have to be stored first, which may cost more than copying it.
bool is_cheaper_on_copy(const Graph& graph, const ir::Node& scatter) {
  const auto elements = [&](Value value) { return ir::nominal(graph.type(value).elements()); };
  return graph.use_counts()[scatter.operands.front().id] > 1 &&
         elements(scatter.operands.back()) >= elements(scatter.result());
}

// The operand that a result of `node` can be written over. Inner loops have been dealt with already.
std::optional<int> overwritable_operand(const Graph& graph, ir::Node& node, int result) {
  if (node.op() == Op::update_slice) return 0;
  if (node.op() == Op::scatter) return is_cheaper_on_copy(graph, node) ? std::nullopt : std::optional(0);
  if (node.op() == Op::cond) return share_with_branches(graph, node, result);
  if (!ir::is_loop(node.op()) || result >= ir::LoopLayout::of(node.operation).carries) return std::nullopt;
  const Graph& body = *node.operation.regions.front();
  return storage_of(body, body.results[result]) == body.parameters[result] ? std::optional(result)
                                                                           : std::nullopt;
}

std::optional<Graph> updated_in_place(Graph graph, int result, int parameter) {
  for (Value value = graph.results[result]; value != graph.parameters[parameter];) {
    const int user = graph.definitions[value.id].node;
    if (user < 0) return std::nullopt;
    ir::Node& node = graph.nodes[user];
    const auto number = static_cast<int>(std::ranges::find(node.results, value) - node.results.begin());
    const auto operand = overwritable_operand(graph, node, number);
    if (!operand) return std::nullopt;
    value = node.operands[*operand];
    if (!donate(graph, user, *operand, number)) return std::nullopt;
  }
  return graph;
}

}  // namespace

Graph update_in_place(Graph graph) {
  for (ir::Node& node : graph.nodes) {
    const int carries = ir::is_loop(node.op()) ? ir::LoopLayout::of(node.operation).carries : 0;
    for (auto& region : node.operation.regions) {
      Graph body = update_in_place(*region);
      for (int carry = 0; carry < carries; ++carry) {
        if (ir::provably_at_most(graph.type(node.results[carry]).elements(), largest_selected_carry))
          continue;
        if (auto updated = updated_in_place(body, carry, carry)) body = std::move(*updated);
      }
      region = std::make_shared<const Graph>(std::move(body));
    }
  }
  return graph;
}

}  // namespace weft::jit
