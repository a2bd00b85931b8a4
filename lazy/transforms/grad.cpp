// Turns derivatives of functions over trees into the passes of ir/transforms/derivatives.h.
#include <weft/grad.h>

#include "ir/transforms/derivatives.h"
#include "lazy/borrowed.h"
#include "lazy/tracing/agreement.h"
#include "lazy/tracing/replay.h"
#include "lazy/tracing/tape.h"
#include "lazy/transforms/traced_call.h"
#include "lazy/tree.h"

namespace weft::lazy {
namespace {

using detail::FlatTree;
using detail::Leaves;

void check_differentiable(const FlatTree& x) {
  reject_unusable_tensors(x, "x");
  if (tensors_of(x.leaves).empty())
    ir::fail<ValueError>("the first argument holds no tensor to differentiate by; tensor(0.5) makes one");
  for_each_tensor(x.leaves, [&](const Tensor& leaf, std::size_t position) {
    if (ir::is_inexact(leaf.dtype())) return;
    ir::fail<TypeError>(
        "{} is {}, but only floats have derivatives; convert it, or move it out of the first argument",
        leaf_path(x, position, "x"), ir::describe(type_of(leaf)));
  });
}

void check_loss(const ir::Type& loss) {
  if (loss.rank() != 0)
    ir::fail<ShapeError>("the loss must be a scalar, but is {}; take its sum or mean, or use vjp",
                         ir::describe(loss));
  if (ir::is_complex(loss.dtype)) {
    ir::fail<TypeError>(
        "the loss must be real, but is {}; the gradient of its real() is a holomorphic function's derivative",
        ir::describe(loss));
  }
  if (!ir::is_float(loss.dtype))
    ir::fail<TypeError>("the loss must be floating, but is {}", ir::describe(loss));
}

// A function, traced on a checked argument.
struct Differentiable {
  Differentiable(const detail::TreeFunction& function, FlatTree argument) : x(std::move(argument)) {
    check_differentiable(x);
    call = trace_call(function, x.leaves, all_tensors(x.leaves));
    if (widen_weak_argument()) call = trace_call(function, x.leaves, all_tensors(x.leaves));
    results = tensors_of(call.result.leaves);
    operands = tensors_of(x.leaves);
    varying.assign(operands.size(), true);
    operands.append(call.closure.captures);
    varying.resize(operands.size());
  }

  // A weak argument of a function that gives f64 is f64, and so is its derivative.
  bool widen_weak_argument() {
    const auto is_wide = [](const Tensor& result) {
      return ir::real_type(result.dtype()) == f64 && !is_weak(result);
    };
    if (std::ranges::none_of(tensors_of(call.result.leaves), is_wide)) return false;
    bool has_changed = false;
    for_each_tensor(x.leaves, [&](Tensor& leaf, std::size_t) {
      if (!is_weak(leaf) || ir::real_type(leaf.dtype()) == f64) return;
      leaf = convert_operand(leaf, ir::double_type(leaf.dtype()), false);
      has_changed = true;
    });
    return has_changed;
  }

  FlatTree x;
  TracedCall call;
  Tensors results;
  Tensors operands;  // For the graph's parameters.
  ir::Mask varying;  // Which of them are the argument's.
};

}  // namespace
}  // namespace weft::lazy

namespace weft::detail {

using lazy::with_tensors;

Derived record_gradient(std::string_view op, const TreeFunction& function, const FlatTree& x,
                        SourceLine line) {
  const ir::CallSite site(op, line);
  lazy::Differentiable f(function, x);
  const ir::Type& loss = lazy::type_of(f.results.front());
  lazy::check_loss(loss);
  f.operands.push_back(lazy::record(ir::Literal::from_int(1, loss.dtype)));
  const lazy::Tensors all = lazy::record_once({}, f.operands, [&](std::span<const Tensor> operands) {
    ir::Mask only_loss(f.results.size());
    only_loss.front() = true;
    return lazy::record_graph(ir::reverse_derivative(f.call.graph(), f.varying, only_loss, lazy::guards()),
                              operands);
  });
  return {with_tensors(f.call.result.leaves, all),
          with_tensors(x.leaves, std::span(all).subspan(f.results.size()))};
}

Derived record_jvp(const TreeFunction& function, const FlatTree& x, const FlatTree& tangent,
                   SourceLine line) {
  const ir::CallSite site("jvp", line);
  FlatTree primal = x;
  FlatTree direction = tangent;
  lazy::match_types(primal, direction);
  lazy::Differentiable f(function, std::move(primal));
  lazy::adopt_types(direction, f.x);
  lazy::check_derivative(f.x, "x", direction, "tangent");
  lazy::append_tensors(f.operands, direction.leaves);
  const lazy::Tensors all = lazy::record_once({}, f.operands, [&](std::span<const Tensor> operands) {
    return lazy::record_graph(ir::forward_derivative(f.call.graph(), f.varying, lazy::guards()), operands);
  });
  return {with_tensors(f.call.result.leaves, all),
          with_tensors(f.call.result.leaves, std::span(all).subspan(f.results.size()))};
}

Linearised record_vjp(const TreeFunction& function, const FlatTree& x, SourceLine line) {
  const ir::CallSite site("vjp", line);
  const lazy::Differentiable f(function, x);
  const std::size_t count = f.results.size();
  const auto transform = [&](std::span<const Tensor>) {
    return lazy::Made{{},
                      std::make_shared<ir::Graph>(ir::reverse_derivative(
                          f.call.graph(), f.varying, ir::Mask(count, true), lazy::guards()))};
  };
  const auto reversed = lazy::once(
      lazy::Tape::current(), lazy::Tape::Kind::graph, {}, {}, transform,
      [](const lazy::Made& made) { return std::static_pointer_cast<const ir::Graph>(made.object); });
  auto replay = std::make_shared<const lazy::Replay>(reversed, f.operands);
  FlatTree result = f.call.result;
  result.leaves = with_tensors(result.leaves, replay->results());
  return {result.leaves, [replay, result, count, leaves = x.leaves](FlatTree cotangent, SourceLine caller) {
            const ir::CallSite pullback("vjp", caller);
            lazy::adopt_types(cotangent, result);
            lazy::check_derivative(result, "result", cotangent, "cotangent");
            const lazy::Tensors all = replay->finish(lazy::tensors_of(cotangent.leaves));
            return with_tensors(leaves, std::span(all).subspan(count));
          }};
}

Leaves record_stop_gradient(const FlatTree& tree, SourceLine line) {
  const ir::CallSite site("stop_gradient", line);
  lazy::reject_unusable_tensors(tree, "tree");
  Leaves leaves = tree.leaves;
  lazy::for_each_tensor(leaves, [](Tensor& leaf, std::size_t) {
    leaf = ir::is_inexact(leaf.dtype()) ? lazy::record({.op = ir::Op::stop_gradient}, {leaf})
                                        : lazy::unchanged(leaf);
  });
  return leaves;
}

}  // namespace weft::detail
