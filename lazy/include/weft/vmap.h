#pragma once

#include <weft/detail/transform.h>

#include <initializer_list>
#include <optional>
#include <utility>
#include <vector>

namespace weft {

/// In place of an axis: all items share these tensors whole.
inline constexpr std::nullopt_t unmapped = std::nullopt;

/// The axis along which the items lie, for each tensor of a tree: `1`, `unmapped` or `{0, {1, unmapped}}`.
struct MappedAxes {
  std::optional<int> axis = 0;       ///< For every tensor, unless there are children.
  std::vector<MappedAxes> children;  ///< One for each member of the tree, in order.

  MappedAxes() = default;                          ///< Axis 0 of every tensor.
  MappedAxes(int of_all) : axis(of_all) {}         ///< That axis. A negative one counts from the end.
  MappedAxes(std::nullopt_t none) : axis(none) {}  ///< No axis.
  /// Goes down into a pair, tuple, struct, array or vector, or a map in the order of its keys.
  MappedAxes(std::initializer_list<MappedAxes> members) : children(members) {}
};

/// Where the items of a vmap lie.
struct VmapOptions {
  MappedAxes in_axes{};   ///< In the arguments. A list has an entry for each.
  MappedAxes out_axes{};  ///< In the result. What is `unmapped` there may depend on no mapped tensor.
};

namespace detail {

/// Records `function` for all items of `arguments`, and returns the leaves of its result.
Leaves record_vmap(const TreeFunction& function, const FlatTree& arguments, const VmapOptions& options,
                   SourceLine line);

}  // namespace detail

/// A function that vmap() has wrapped.
template <class F>
class Mapped {
 public:
  using Transformed = F;  ///< Tells jit whose parameters the arguments convert to.

  /// Wraps `function`.
  explicit Mapped(F function, VmapOptions options = {}, SourceLine line = SourceLine::current())
      : function_(std::move(function)), options_(std::move(options)), line_(line) {}

  /// What the function returns for each item, stacked.
  template <class... Args>
  auto operator()(const Args&... args) const {
    using Arguments = std::tuple<std::decay_t<const Args>...>;
    const Arguments arguments(args...);
    detail::TreeCall call(
        [this](Arguments item) { return std::apply(std::as_const(*function_), std::move(item)); }, arguments);
    return call.result(detail::record_vmap(call.flat(), detail::flatten(arguments), *options_, line_));
  }

 private:
  detail::Shared<F> function_;
  detail::Shared<VmapOptions> options_;
  SourceLine line_;
};

/// The function that applies `function` to each item along axis 0 of every tensor in its arguments, and
/// stacks the results. Dims, Scalars, plain values and all that it captures are the same for every item.
///
/// `function` is called once for each call, with placeholders for one item, under the rules for the body of a
/// scan. The number of items may be symbolic, and may be 0.
template <class F>
Mapped<F> vmap(F function, VmapOptions options = {}, SourceLine line = SourceLine::current()) {
  return Mapped<F>(std::move(function), std::move(options), line);
}

}  // namespace weft
