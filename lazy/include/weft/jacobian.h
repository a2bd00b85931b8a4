#pragma once

#include <weft/grad.h>

#include <string_view>
#include <utility>
#include <vector>

// All partial derivatives by a function's first argument, under the rules for grad. The *block* for one
// tensor of the result and one of the argument has the axes of the former, and then those of the latter.
namespace weft {

/// How a Jacobian is computed.
enum class JacobianMode : std::uint8_t {
  reverse,  ///< A row for each element of the result, by vjp.
  forward   ///< A column for each element of the argument, by jvp.
};

/// The options of jacobian().
struct JacobianOptions {
  JacobianMode mode =
      JacobianMode::reverse;  ///< Forward mode costs less if the argument has fewer elements than the result.
  /// A promise that a function from complex tensors to complex tensors has a complex derivative. Without it,
  /// reverse mode refuses a complex result and forward mode a complex argument.
  bool holomorphic = false;
};

namespace detail {

/// For each tensor of the result of `function`, the leaves of `x` with its blocks in place of their tensors.
/// Errors begin with `name`.
std::vector<Leaves> record_jacobian(std::string_view name, const TreeFunction& function, const FlatTree& x,
                                    JacobianOptions options, SourceLine line);

}  // namespace detail

/// A function that jacobian() has wrapped.
template <class F>
class Jacobian {
 public:
  using Transformed = F;  ///< Tells jit whose parameters the arguments convert to.

  /// Wraps `function`. Errors begin with `name`, which must outlive all that it records.
  explicit Jacobian(F function, JacobianOptions options = {}, SourceLine line = SourceLine::current(),
                    std::string_view name = "jacobian")
      : function_(std::move(function)), options_(options), line_(line), name_(name) {}

  /// The blocks. If the function returns one Tensor they form a tree like `x`, and if `x` is one Tensor a
  /// tree like the result. Otherwise they form a std::vector, with a tree like `x` for each tensor of the
  /// result.
  template <class Tree, class... Rest>
  auto operator()(const Tree& x, const Rest&... rest) const {
    auto call = detail::call_on_first(*function_, x, rest...);
    detail::Leaves result;
    const auto noting = [&result, flat = call.flat()](const detail::Leaves& leaves) {
      detail::FlatTree tree = flat(leaves);
      result = tree.leaves;
      return tree;
    };
    const std::vector<detail::Leaves> rows =
        detail::record_jacobian(name_, noting, detail::flatten(x), options_, line_);
    if constexpr (std::same_as<typename decltype(call)::Result, Tensor>) {
      return detail::with_leaves(x, rows.front());
    } else if constexpr (std::same_as<Tree, Tensor>) {
      auto row = rows.begin();
      for (detail::Leaf& leaf : result) {
        if (std::holds_alternative<Tensor>(leaf)) leaf = (row++)->front();
      }
      return call.result(result);
    } else {
      std::vector<Tree> trees;
      trees.reserve(rows.size());
      for (const detail::Leaves& row : rows) trees.push_back(detail::with_leaves(x, row));
      return trees;
    }
  }

 private:
  detail::Shared<F> function_;
  JacobianOptions options_;
  SourceLine line_;
  std::string_view name_;
};

/// The function that gives the Jacobian of `function`, which takes and returns trees of floats.
template <class F>
Jacobian<F> jacobian(F function, JacobianOptions options = {}, SourceLine line = SourceLine::current()) {
  return Jacobian<F>(std::move(function), options, line);
}

/// The function that gives the second derivatives of `function`: the Jacobian, by forward mode, of its
/// Jacobian by reverse mode.
template <class F>
Jacobian<Jacobian<F>> hessian(F function, SourceLine line = SourceLine::current()) {
  return Jacobian<Jacobian<F>>(Jacobian<F>(std::move(function), {}, line, "hessian"),
                               {.mode = JacobianMode::forward}, line, "hessian");
}

}  // namespace weft
