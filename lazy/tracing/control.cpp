// Turns functions over trees into one Op::while_loop or Op::cond over tensors. The user's code runs between
// the phases, so each of them opens a CallSite of its own.
#include <weft/control.h>

#include "ir/builder.h"
#include "lazy/ops/views.h"
#include "lazy/tracing/agreement.h"
#include "lazy/tracing/replay.h"
#include "lazy/tracing/trace.h"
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
    closure_ = trace.close(std::vector{checked_predicate(predicate, "the result of keep_going")});
  }

  // Records the test of `carry`, and returns the op's carries: its result, and then the tensors of `carry`.
  [[nodiscard]] std::vector<Tensor> before(const detail::Leaves& carry) const {
    std::vector<Tensor> arguments;
    append_tensors(arguments, carry);
    std::vector<Tensor> carries = arguments;
    arguments.insert(arguments.end(), closure_.captures.begin(), closure_.captures.end());
    carries.insert(carries.begin(), record_graph(closure_.graph, arguments).front());
    return carries;
  }

 private:
  Trace::Closure closure_;
};

Trace::Closure trace_while_body(const TracedTest& test, const detail::LoopBody& body,
                                const detail::FlatTree& init, SourceLine line) {
  Trace trace(while_name, line);
  trace.add_placeholder({bool_}, nullptr);
  const detail::FlatTree next = body(trace.add_placeholders(init.leaves));
  {
    const ir::CallSite site(while_name, line);
    check_carry(init, next);
  }
  return trace.close(test.before(next.leaves));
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

// The two branches of a cond, as regions that take the same operands.
struct TracedBranches {
  detail::FlatTree result;
  std::vector<std::shared_ptr<const ir::Graph>> regions;
  std::vector<Tensor> captures;
};

// One trace serves both, so whatever either of them records stays inside the regions.
TracedBranches trace_branches(const detail::Branch& yes, const detail::Branch& no, SourceLine line) {
  Trace trace(cond_name, line);
  trace.add_placeholder({bool_}, nullptr);
  TracedBranches branches{yes(), {}, {}};
  const detail::FlatTree other = no();

  const ir::CallSite site(cond_name, line);
  check_branches(branches.result, other);
  std::vector<Tensor> results;
  append_tensors(results, branches.result.leaves);
  append_tensors(results, other.leaves);
  branches.captures = trace.close(results).captures;
  const std::size_t each = results.size() / 2;
  for (const std::span<const Tensor> half : {std::span(results).first(each), std::span(results).last(each)})
    branches.regions.push_back(std::make_shared<const ir::Graph>(trace.close(half, branches.captures).graph));
  return branches;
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
  const lazy::TracedTest test(keep_going, init.leaves, line);
  auto [graph, captures] = lazy::trace_while_body(test, body, init, line);
  std::vector<Tensor> operands = test.before(init.leaves);

  const ir::CallSite site(lazy::while_name, line);
  const ir::LoopLayout layout{.carries = static_cast<int>(operands.size())};
  operands.insert(operands.end(), captures.begin(), captures.end());
  const lazy::Tensors last = lazy::record_all(
      options.max_steps ? lazy::bounded_loop(std::move(graph), options,
                                             lazy::checked_count(*options.max_steps, "max_steps"))
                        : layout.replace({.op = ir::Op::while_loop}, std::move(graph)),
      operands);
  return lazy::with_tensors(init.leaves, std::span(last).subspan(1));
}

Leaves record_cond(const Tensor& predicate, const Branch& yes, const Branch& no, SourceLine line) {
  std::vector<Tensor> operands;
  {
    const ir::CallSite site(lazy::cond_name, line);
    operands.push_back(lazy::checked_predicate(predicate, "the predicate"));
  }
  auto [result, regions, captures] = lazy::trace_branches(yes, no, line);

  const ir::CallSite site(lazy::cond_name, line);
  operands.insert(operands.end(), captures.begin(), captures.end());
  return lazy::with_tensors(std::move(result.leaves),
                            lazy::record_all({.op = ir::Op::cond, .regions = std::move(regions)}, operands));
}

}  // namespace weft::detail
