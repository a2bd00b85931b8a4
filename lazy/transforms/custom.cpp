// A function with a rule of its own is recorded in place, cut off from derivatives. One node after it holds
// the rule.
#include <weft/custom.h>
#include <weft/elementwise.h>

#include <algorithm>
#include <array>

#include "lazy/ops/promote.h"
#include "lazy/tracing/agreement.h"
#include "lazy/tracing/tape.h"
#include "lazy/transforms/traced_call.h"
#include "lazy/transforms/vectors.h"
#include "lazy/tree.h"

namespace weft::lazy {
namespace {

using detail::FlatTree;
using detail::Leaves;

// Such an op, while its operands are gathered in groups.
class RuleCall {
 public:
  RuleCall(std::string_view op, SourceLine line, std::initializer_list<Leaves> groups)
      : op_(op), line_(line) {
    const ir::CallSite site(op_, line_);
    for (const Leaves& group : groups) {
      leaves_.append(group);
      ends_.push_back(leaves_.size());
    }
    for_each_tensor(leaves_, [](Tensor& leaf, std::size_t) {
      leaf = convert_operand(leaf, leaf.dtype(), false);  // A rule has one type.
    });
  }

  // Traces `rule` on placeholders for the groups, records `operation` around it, and returns the first group.
  [[nodiscard]] Leaves record(ir::Operation operation,
                              FunctionRef<FlatTree(const std::vector<Leaves>&)> rule) const {
    const ir::CallSite site(op_, line_);
    const auto on_all = [&](const Leaves& all) { return rule(split(all)); };
    const TracedCall traced = trace_call(on_all, leaves_, all_tensors(leaves_));
    Tensors operands = tensors_of(leaves_);
    operands.append(traced.closure.captures);
    const std::array<ir::Size, 2> options{static_cast<int>(operation.op), operation.values()};
    return with_tensors(split(leaves_).front(),
                        record_once(options, operands, [&](std::span<const Tensor> all) {
                          operation.regions = {std::make_shared<const ir::Graph>(traced.graph())};
                          return record_all(std::move(operation), all);
                        }));
  }

 private:
  [[nodiscard]] std::vector<Leaves> split(const Leaves& all) const {
    std::vector<Leaves> groups(ends_.size());
    for (std::size_t i = 0; i < all.size(); ++i)
      groups[std::ranges::upper_bound(ends_, i) - ends_.begin()].push_back(all[i]);
    return groups;
  }

  std::string_view op_;
  SourceLine line_;
  Leaves leaves_;
  std::vector<std::size_t> ends_;
};

std::int64_t tensor_count(const FlatTree& tree) { return std::ssize(tensors_of(tree.leaves)); }

// `model` around other leaves.
FlatTree holding(FlatTree model, Leaves leaves) {
  model.leaves = std::move(leaves);
  return model;
}

// What a user's rule gave, which errors call `role`, once it is known to fit `model`.
FlatTree checked_like(FlatTree given, std::string_view role, const FlatTree& model, std::string_view root,
                      std::string_view op, SourceLine line) {
  const ir::CallSite site(op, line);
  adopt_types(given, model);
  check_derivative(model, root, given, role);
  return given;
}

FlatTree call_as_constant(const detail::TreeFunction& function, const FlatTree& x, std::string_view op,
                          SourceLine line) {
  const auto check = [&](const FlatTree& tree, std::string_view root) {
    const ir::CallSite site(op, line);
    reject_unusable_tensors(tree, root);
  };
  check(x, "x");
  FlatTree result = function(detail::record_stop_gradient(x, line));
  check(result, "result");
  return result;
}

// `leaves` in single precision and weak, or else in double.
Leaves with_precision(Leaves leaves, bool is_weak) {
  for_each_tensor(leaves, [&](Tensor& leaf, std::size_t) {
    const DType single = ir::is_complex(leaf.dtype()) ? c64 : f32;
    leaf = convert_operand(leaf, is_weak ? single : ir::double_type(single), is_weak);
  });
  return leaves;
}

}  // namespace
}  // namespace weft::lazy

namespace weft::detail {

Leaves record_custom_gradient(const TreeFunction& function, const BackwardRule& backward, const FlatTree& x,
                              SourceLine line) {
  constexpr std::string_view op = "custom_gradient";
  const FlatTree y = lazy::call_as_constant(function, x, op, line);
  if (lazy::tensor_count(y) == 0) return y.leaves;
  const auto rule = [&](const std::vector<Leaves>& groups) {
    return lazy::checked_like(backward(groups[0], groups[1], groups[2]), "gradient", x, "x", op, line);
  };
  return lazy::RuleCall(op, line, {y.leaves, y.leaves, x.leaves})
      .record({.op = ir::Op::custom_gradient, .ints = {lazy::tensor_count(y), lazy::tensor_count(x)}}, rule);
}

Leaves record_custom_jvp(const TreeFunction& function, const ForwardRule& forward, const FlatTree& x,
                         SourceLine line) {
  constexpr std::string_view op = "custom_jvp";
  const FlatTree y = lazy::call_as_constant(function, x, op, line);
  if (lazy::tensor_count(y) == 0) return y.leaves;
  const auto rule = [&](const std::vector<Leaves>& groups) {
    return lazy::checked_like(forward(groups[2], groups[0], groups[1]), "tangent", y, "result", op, line);
  };
  return lazy::RuleCall(op, line, {y.leaves, x.leaves, x.leaves})
      .record({.op = ir::Op::custom_jvp, .ints = {lazy::tensor_count(y), lazy::tensor_count(x)}}, rule);
}

Leaves record_custom_root(const TreeFunction& function, bool is_fixed_point, const FlatTree& solution,
                          const LinearSolver& linear_solver, SourceLine line) {
  const std::string_view op = is_fixed_point ? "custom_fixed_point" : "custom_root";
  {
    const ir::CallSite site(op, line);
    lazy::reject_unusable_tensors(solution, "solution");
    if (lazy::tensor_count(solution) == 0) ir::fail<ValueError>("the solution holds no tensor");
    lazy::for_each_tensor(solution.leaves, [&](const Tensor& leaf, std::size_t position) {
      if (ir::is_inexact(leaf.dtype())) return;
      ir::fail<TypeError>("{} is {}, but only floats have derivatives",
                          lazy::leaf_path(solution, position, "solution"), ir::describe(lazy::type_of(leaf)));
    });
  }
  // A rule has one type, so a weak root is taken in f64, and is rounded as a weak number is.
  const auto is_weak_single = [](const Tensor& x) {
    return lazy::is_weak(x) && ir::real_type(x.dtype()) == f32;
  };
  if (std::ranges::all_of(lazy::tensors_of(solution.leaves), is_weak_single)) {
    const FlatTree wide = lazy::holding(solution, lazy::with_precision(solution.leaves, false));
    return lazy::with_precision(record_custom_root(function, is_fixed_point, wide, linear_solver, line),
                                true);
  }
  const auto fitting = [&](FlatTree tree, std::string_view role) {
    return lazy::checked_like(std::move(tree), role, solution, "solution", op, line);
  };
  const auto residual = [&](const Leaves& x) {
    const ir::CallSite::Pause users_code;
    FlatTree value = fitting(function(x), is_fixed_point ? "step" : "residual");
    const ir::CallSite site(op, line);
    lazy::for_each_tensor(value.leaves, [&](Tensor& leaf, std::size_t position) {
      if (is_fixed_point) leaf = std::get<Tensor>(x[position]) - leaf;
    });
    return value;
  };
  const auto solved = [&](const TreeFunction& map, const Leaves& b) {
    if (linear_solver) return lazy::tensors_of(fitting(linear_solver(map, b), "linear solution").leaves);
    const ir::CallSite site(op, line);
    const auto on_tensors = [&](const lazy::Tensors& u) {
      return lazy::tensors_of(map(lazy::with_tensors(b, u)).leaves);
    };
    return lazy::solve_linear(on_tensors, lazy::tensors_of(b));
  };
  const auto rule = [&](const std::vector<Leaves>& groups) {
    const auto like_root = [&](const Leaves& leaves) { return lazy::holding(solution, leaves); };
    const Linearised at_root = record_vjp(residual, like_root(groups[0]), line);
    const auto transposed = [&](const Leaves& u) { return like_root(at_root.pullback(like_root(u), line)); };
    const auto jacobian = [&](const Leaves& u) {
      return like_root(record_jvp(residual, like_root(groups[0]), like_root(u), line).derivative);
    };
    std::vector<Tensor> all;
    for (const lazy::Tensors& section :
         {lazy::tensors_of(at_root.result), solved(jacobian, groups[1]), solved(transposed, groups[1])})
      all.insert(all.end(), section.begin(), section.end());
    return flatten(all);
  };
  const Leaves root = record_stop_gradient(solution, line);
  return lazy::RuleCall(op, line, {root, root})
      .record({.op = ir::Op::custom_root, .ints = {lazy::tensor_count(solution)}}, rule);
}

}  // namespace weft::detail
