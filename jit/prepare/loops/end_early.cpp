// A while_loop with a bound is recorded as a scan of a cond, which a gradient can reverse. Once the cond
// leaves every carry as it is, so will all further steps.
#include <algorithm>

#include "ir/host_call.h"
#include "ir/passes/passes.h"
#include "ir/region_edit.h"
#include "jit/prepare/passes.h"

namespace weft::jit {
namespace {

using ir::Op;
using ir::Value;
using ir::Values;

// The cond of `body` if it has just one, on whose second branch the step changes nothing.
const ir::Node* skipping_cond(const ir::Graph& body) {
  const auto cond = std::ranges::find(body.nodes, Op::cond, &ir::Node::op);
  if (cond == body.nodes.end()) return nullptr;
  const auto is_quiet = [&](const ir::Node& node) { return &node == &*cond || !ir::may_fail(body, node); };
  const ir::Graph& skip = *cond->operation.regions.back();
  if (skip.has_effects) return nullptr;
  for (std::size_t carry = 0; carry < body.results.size(); ++carry) {
    Value next = body.results[carry];
    if (body.producer(next) == &*cond) {
      const Value passed = skip.results[std::ranges::find(cond->results, next) - cond->results.begin()];
      if (skip.producer(passed) != nullptr) return nullptr;
      next = cond->operands[std::ranges::find(skip.parameters, passed) - skip.parameters.begin()];
    }
    if (next != body.parameters[carry]) return nullptr;
  }
  return std::ranges::all_of(body.nodes, is_quiet) ? &*cond : nullptr;
}

Values end_early(const ir::Site& site) {
  if (site.operation.op != Op::scan) return site.keep();
  const ir::LoopLayout layout = ir::LoopLayout::of(site.operation);
  const ir::Graph& old_body = *site.operation.regions.front();
  const bool only_carries = layout.sequences == 0 && std::ssize(old_body.results) == layout.carries;
  const ir::Node* cond = only_carries && old_body.symbols.empty() ? skipping_cond(old_body) : nullptr;
  if (cond == nullptr) return site.keep();

  ir::Graph test = old_body;
  test.results = {cond->operands.front()};
  test = ir::without_effects(std::move(test));
  // The loop's test, the steps that it has left, and `state`.
  const auto carries = [&](ir::Builder& builder, Value left, Values state) {
    const Value wanted = ir::replay(builder, test, state).front();
    builder.set_origin(site.operation.origin);
    const Value allowed = builder.apply(Op::less, {builder.constant(0, i64), left});
    state.insert(state.begin(), {builder.apply(Op::bit_and, {wanted, allowed}), left});
    return state;
  };

  ir::Builder body(site.builder.guards());
  body.parameter({bool_});
  const Value left = body.parameter({i64});
  Values state;
  for (ir::Type& type : old_body.types(old_body.parameters)) state.push_back(body.parameter(std::move(type)));
  const auto take_step = [&](const ir::Site& inner) {
    return &inner.old_node == cond ? ir::replay(body, *inner.operation.regions.front(), inner.operands)
                                   : inner.keep();
  };
  std::ranges::copy(
      ir::replay(body, old_body, state, [&](const ir::Graph&) -> ir::Rule { return take_step; }),
      state.begin());
  body.set_origin(site.operation.origin);
  Values next = carries(body, body.apply(Op::sub, {left, body.constant(1, i64)}), state);
  const ir::LoopLayout longer{.carries = layout.carries + 2};
  next.resize(longer.carries);

  const Value steps = site.builder.apply({.op = Op::full, .dtype = i64, .sizes = site.operation.sizes}, {});
  const Values last = site.builder.add(longer.replace({.op = Op::while_loop}, std::move(body).finish(next)),
                                       carries(site.builder, steps, site.operands));
  return {last.begin() + 2, last.end()};
}

}  // namespace

ir::Graph end_loops_early(const ir::Graph& graph, ir::Guards& guards) {
  return ir::rewrite(graph, guards, ir::Rule(end_early));
}

}  // namespace weft::jit
