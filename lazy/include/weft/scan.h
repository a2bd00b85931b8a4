#pragma once

#include <weft/detail/flat_tree.h>
#include <weft/from_host.h>

#include <functional>

// A body is called once, with placeholders, or again if a weak carry has to change its type. It may capture
// any tensor. Reading what depends on a placeholder inside the body, or using it outside, is a TraceError.
//
// Only tensors change from step to step. Any other member of the carry must leave the body as it entered,
// one of `xs` is the same in every step, and one of `y` is returned as it is.
namespace weft {

/// How scan and fold go through their sequences.
struct ScanOptions {
  int axis = 0;          ///< The axis of each sequence that the steps go along, and of each stacked output.
  bool reverse = false;  ///< Goes from the last element to the first. ys[t] still belongs to xs[t].
  /// Lets a gradient recompute steps instead of storing them. It affects only the gradient's memory, and
  /// no value.
  bool checkpoint = false;
};

namespace detail {

/// What one step gives, or the whole loop.
struct ScanResult {
  FlatTree carry;    ///< For the next step.
  FlatTree outputs;  ///< To be stacked.
};

/// A body, which takes the leaves of the carry and of one element.
using ScanBody = std::function<ScanResult(const Leaves& carry, const Leaves& element)>;

/// Traces `body` and records the loop. `op` is the name for errors.
ScanResult record_scan(std::string_view op, const ScanBody& body, const FlatTree& init, const FlatTree& xs,
                       ScanOptions options, SourceLine line);

/// Flattens what a body returns: as a `Tree` if it converts to one, and otherwise as it is, so that the
/// error can name the difference.
template <class Tree, class Returned>
FlatTree flatten_as(const Returned& returned) {
  return flatten<std::conditional_t<std::convertible_to<Returned, Tree>, Tree, Returned>>(returned);
}

}  // namespace detail

/// Runs `body(carry, x)`, which returns pair{carry, y}, for each x along the tensors of the tree `xs`.
/// The result is pair{last carry, ys stacked}. A carry must keep its structure, types and shapes.
template <class Body, class Carry, class Xs>
auto scan(Body body, const Carry& init, const Xs& xs, ScanOptions options = {},
          detail::Caller caller = SourceLine::current()) {
  using Step = std::remove_cvref_t<std::invoke_result_t<Body&, Carry, Xs>>;
  static_assert(std::tuple_size_v<Step> == 2, "the body of scan returns pair{carry, y}");
  using Ys = std::remove_cvref_t<std::tuple_element_t<1, Step>>;

  std::optional<Ys> y;
  const auto trace = [&](const detail::Leaves& carry, const detail::Leaves& element) {
    const Step step = body(detail::with_leaves(init, carry), detail::with_leaves(xs, element));
    y.emplace(std::get<1>(step));
    return detail::ScanResult{detail::flatten_as<Carry>(std::get<0>(step)), detail::flatten(*y)};
  };
  const detail::ScanResult result =
      detail::record_scan("scan", trace, detail::flatten(init), detail::flatten(xs), options, caller.line);
  return std::pair<Carry, Ys>(detail::with_leaves(init, result.carry.leaves),
                              detail::with_leaves(std::move(y).value(), result.outputs.leaves));
}

/// A scan whose `body(carry, x)` returns the carry alone. arange(n) as `xs` makes a counted loop.
template <class Body, class Carry, class Xs>
Carry fold(Body body, const Carry& init, const Xs& xs, ScanOptions options = {},
           detail::Caller caller = SourceLine::current()) {
  const auto trace = [&](const detail::Leaves& carry, const detail::Leaves& element) {
    const auto next = body(detail::with_leaves(init, carry), detail::with_leaves(xs, element));
    return detail::ScanResult{detail::flatten_as<Carry>(next), {}};
  };
  const detail::ScanResult result =
      detail::record_scan("fold", trace, detail::flatten(init), detail::flatten(xs), options, caller.line);
  return detail::with_leaves(init, result.carry.leaves);
}

}  // namespace weft
