#pragma once

#include <weft/detail/flat_tree.h>
#include <weft/detail/shared.h>

#include <functional>
#include <optional>

// How a transform calls a user's function on trees without knowing their types. Not part of the API.
namespace weft::detail {

/// Calls a user's function with the given leaves in its argument, and takes its result apart.
using TreeFunction = std::function<FlatTree(const Leaves&)>;

/// Binds a function of one tree. It keeps what the function returned, to rebuild that around other leaves.
template <class F, class Tree>
class TreeCall {
 public:
  /// What the function returns.
  using Result = std::remove_cvref_t<std::invoke_result_t<const F&, Tree>>;
  static_assert(!std::is_void_v<Result>, "a transformed function must return its results");

  /// `argument` gives the structure and the plain values, and must outlive this.
  TreeCall(F function, const Tree& argument) : function_(std::move(function)), argument_(argument) {}

  /// The function on flat trees, which refers to this.
  [[nodiscard]] TreeFunction flat() {
    return [this](const Leaves& leaves) {
      return flatten(result_.emplace(function_(with_leaves(argument_, leaves))));
    };
  }
  /// What the function returned, with `leaves` in place of its own.
  [[nodiscard]] Result result(const Leaves& leaves) const { return with_leaves(result_.value(), leaves); }

 private:
  F function_;
  const Tree& argument_;
  std::optional<Result> result_;
};

}  // namespace weft::detail
