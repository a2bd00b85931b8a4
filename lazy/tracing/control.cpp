// Turns functions over trees into one Op::while_loop or Op::cond over tensors. The user's code runs between
// the phases, so each of them opens a CallSite of its own.
#include <weft/control.h>

#include <array>

#include "ir/builder.h"
#include "lazy/borrowed.h"
#include "lazy/ops/views.h"
#include "lazy/tracing/agreement.h"
#include "lazy/tracing/batched_while.h"
#include "lazy/tracing/replay.h"
#include "lazy/tracing/tape.h"
#include "lazy/tree.h"

namespace weft::lazy {
namespace {

constexpr std::string_view while_name = "while_loop";
constexpr std::string_view cond_name = "cond";

// `predicate`, which errors call `what`, as a bool of rank 0.
Tensor checked_predicate(const Tensor& predicate, std::string_view what) {
  if (Access::is_empty(predicate)) ir::fail<ValueError>("{} is an empty tensor", what);
  const ir::Type& type = usable_node(predicate)->type;
  if (type.dtype != bool_)
    ir::fail<TypeError>("{} must be a single bool, but is {}; compare it with something", what,
                        ir::describe(type));
  if (!guards().equal(type.elements(), 1)) {
    ir::fail<ShapeError>("{} must be a single bool, but is {}; reduce it with any or all", what,
                         ir::describe(type));
  }
  return type.rank() == 0 ? predicate : reshape_to(predicate, {});
}

// The test of a while_loop. The graph needs it twice, before the loop and at the end of the body, but the
// user's function is called once.
class TracedTest {
 public:
  TracedTest(const detail::LoopTest& keep_going, const detail::Leaves& init, SourceLine line) {
    Trace trace(while_name, line);
    const Tensor predicate = keep_going(trace.add_placeholders(init));
    const ir::CallSite site(while_name, line);
    closure_ = trace.close(std::array{checked_predicate(predicate, "the result of keep_going")});
  }

  // Records the test of `carry`, and returns the op's carries: its result, and then the tensors of `carry`.
  [[nodiscard]] Tensors before(const detail::Leaves& carry) const {
    Tensors arguments = tensors_of(carry);
    arguments.append(closure_.captures);
    Tensors carries = record_graph(*closure_.graph, arguments);
    append_tensors(carries, carry);
    return carries;
  }

 private:
  Trace::Closure closure_;
};

struct TracedWhile {
  TracedTest test;
  Trace::Closure body;
};

// Nothing if the carry has to change its types first.
std::optional<TracedWhile> trace_while(const detail::LoopTest& keep_going, const detail::LoopBody& body,
                                       Carry& carry, SourceLine line) {
  TracedTest test(keep_going, carry.tree().leaves, line);
  Trace trace(while_name, line);
  trace.add_placeholder(bool_);
  detail::FlatTree next = body(trace.add_placeholders(carry.tree().leaves));
  {
    const ir::CallSite site(while_name, line);
    if (!carry.keeps_types(next)) return std::nullopt;
    check_carry(carry.tree(), next);
  }
  Trace::Closure closure = trace.close(test.before(next.leaves));
  return TracedWhile{std::move(test), std::move(closure)};
}

// The scan that stands for a while_loop of `body` with a bound. The body of a while_loop takes its predicate
// first, and so is a branch as it is.
ir::Operation bounded_loop(ir::Graph body, const WhileOptions& options, const ir::Size& steps) {
  const auto carries = static_cast<int>(body.results.size());
  ir::Graph skip;
  ir::Builder step(guards());
  step.set_origin({ir::CallSite::line(), while_name});
  ir::Values operands;
  for (const ir::Type& type : body.types(body.parameters)) {
    skip.add_parameter(type);
    operands.push_back(step.parameter(type));
  }
  skip.results.assign(skip.parameters.begin(), skip.parameters.begin() + carries);
  ir::Values results = step.add({.op = ir::Op::cond,
                                 .regions = {std::make_shared<const ir::Graph>(std::move(body)),
                                             std::make_shared<const ir::Graph>(std::move(skip))}},
                                std::move(operands));
  return ir::LoopLayout{.carries = carries, .checkpoint = options.checkpoint}.operation(
      steps, std::move(step).finish(std::move(results)));
}

// What sets one Op::cond apart from another.
struct Choice {
  std::string_view op = cond_name;
  SourceLine line;
  std::optional<std::pair<std::size_t, std::size_t>> numbers{};  // Of the branches, for errors.
  bool is_checkpoint = false;
};

// The two branches of a cond, as regions that take the same operands.
struct TracedBranches {
  detail::FlatTree result;
  std::vector<std::shared_ptr<const ir::Graph>> regions;
  Tensors captures;
};

// One trace serves both, so whatever either of them records stays inside the regions.
TracedBranches trace_branches(const detail::Branch& yes, const detail::Branch& no, const Choice& choice) {
  Trace trace(choice.op, choice.line);
  trace.add_placeholder(bool_);
  TracedBranches branches{yes(), {}, {}};
  const std::size_t effects_of_yes = trace.effects().size();
  detail::FlatTree other = no();

  const ir::CallSite site(choice.op, choice.line);
  match_types(branches.result, other);
  if (!choice.is_checkpoint) check_branches(branches.result, other, choice.numbers);
  Tensors results = tensors_of(branches.result.leaves);
  append_tensors(results, other.leaves);
  for (Tensor& result : results) result = as_it_is_now(result);  // The closures must share one copy.
  branches.captures = trace.close(results).captures;
  const std::size_t each = results.size() / 2;
  branches.regions = {
      trace.close(std::span(results).first(each), branches.captures, trace.effects().first(effects_of_yes))
          .graph,
      trace.close(std::span(results).last(each), branches.captures, trace.effects().subspan(effects_of_yes))
          .graph};
  return branches;
}

detail::FlatTree record_choice(const Tensor& predicate, const detail::Branch& yes, const detail::Branch& no,
                               const Choice& choice) {
  auto [result, regions, captures] = trace_branches(yes, no, choice);

  const ir::CallSite site(choice.op, choice.line);
  Tensors operands{predicate};
  operands.append(captures);
  ir::Operation cond{.op = ir::Op::cond, .regions = std::move(regions)};
  if (choice.is_checkpoint) cond.ints = {1};
  result.leaves = with_tensors(std::move(result.leaves), record_all(std::move(cond), operands));
  return std::move(result);
}

// `index` as an integer of rank 0, in a type that can number any branch.
Tensor checked_branch_index(const Tensor& index) {
  if (Access::is_empty(index)) ir::fail<ValueError>("the index is an empty tensor");
  const ir::Type& type = usable_node(index)->type;
  if (!ir::is_integer(type.dtype))
    ir::fail<TypeError>("the index must be a single integer, but is {}", ir::describe(type));
  if (!guards().equal(type.elements(), 1))
    ir::fail<ShapeError>("the index must be a single integer, but is {}", ir::describe(type));
  return convert_operand(reshape_to(index, {}), type.dtype == u64 ? u64 : i64, false);
}

// A binary search, so that n branches are only log n deep. They are numbered from `first` on.
detail::FlatTree record_search(const Tensor& index, std::span<const detail::Branch> branches,
                               std::size_t first, SourceLine line) {
  if (branches.size() == 1) return branches.front()();
  const std::size_t half = branches.size() / 2;
  Tensor is_before;
  {
    const ir::CallSite site(cond_name, line);
    is_before = record(ir::Op::less, index,
                       record(ir::Literal::from_int(static_cast<std::int64_t>(first + half), index.dtype())));
  }
  return record_choice(
      is_before, [&] { return record_search(index, branches.first(half), first, line); },
      [&] { return record_search(index, branches.subspan(half), first + half, line); },
      {.line = line, .numbers = std::pair(first, first + half)});
}

}  // namespace
}  // namespace weft::lazy

namespace weft::detail {

Leaves record_while_loop(const LoopTest& keep_going, const LoopBody& body, const FlatTree& init,
                         const WhileOptions& options, SourceLine line) {
  {
    const ir::CallSite site(lazy::while_name, line);
    lazy::reject_unusable_tensors(init, "carry");
  }
  lazy::Carry carry(init);
  lazy::TracedWhile traced =
      carry.settle(lazy::while_name, line, [&] { return lazy::trace_while(keep_going, body, carry, line); });
  lazy::Tensors operands = traced.test.before(carry.tree().leaves);

  const ir::CallSite site(lazy::while_name, line);
  const ir::LoopLayout layout{.carries = static_cast<int>(operands.size())};
  operands.append(traced.body.captures);
  const ir::Size steps = options.max_steps ? lazy::checked_count(*options.max_steps, "max_steps") : -1;
  const std::array<ir::Size, 3> settings{layout.carries, steps, options.checkpoint ? 1 : 0};
  const lazy::Tensors last = lazy::record_once(settings, operands, [&](std::span<const Tensor> all) {
    return lazy::record_all(options.max_steps ? lazy::bounded_loop(traced.body.take(), options, steps)
                                              : layout.replace({.op = ir::Op::while_loop},
                                                               lazy::mark_batched_while(traced.body.take())),
                            all);
  });
  return lazy::with_tensors(init.leaves, std::span(last).subspan(1));
}

Leaves record_cond(const Tensor& predicate, const Branch& yes, const Branch& no, SourceLine line) {
  Tensor checked;
  {
    const ir::CallSite site(lazy::cond_name, line);
    checked = lazy::checked_predicate(predicate, "the predicate");
  }
  return lazy::record_choice(checked, yes, no, {.line = line}).leaves;
}

Leaves record_switch(const Tensor& index, std::span<const Branch> branches, SourceLine line) {
  Tensor checked;
  {
    const ir::CallSite site(lazy::cond_name, line);
    checked = lazy::checked_branch_index(index);
    if (branches.empty()) ir::fail<ValueError>("there is no branch to choose");
  }
  return lazy::record_search(checked, branches, 0, line).leaves;
}

// The gradient of a cond runs its branch again, in a region that no pass merges with the first. So a
// checkpoint is a cond that always takes its first branch.
Leaves record_checkpoint(const Branch& function, SourceLine line) {
  constexpr std::string_view op = "checkpoint";
  FlatTree result;
  const auto never = [&] {
    const ir::CallSite site(op, line);
    lazy::reject_unusable_tensors(result, "result");
    lazy::for_each_tensor(result.leaves, [](Tensor& leaf, std::size_t) {
      leaf = lazy::fill(0, leaf.dtype(), lazy::type_of(leaf).shape, lazy::is_weak(leaf));
    });
    return result;
  };
  Tensor always;
  {
    const ir::CallSite site(op, line);
    always = lazy::record(ir::Literal::from_int(1, bool_));
  }
  return lazy::record_choice(always, [&] { return result = function(); }, never, {op, line, {}, true}).leaves;
}

}  // namespace weft::detail
