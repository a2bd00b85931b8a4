#pragma once

#include <weft/scan.h>

// Each result has the shape of its operand, and holds at each position what the elements up to there give.
namespace weft {

/// What the combine of an associative_scan is called with.
enum class CombineMode : std::uint8_t {
  automatic,  ///< As generic. A combine of elementwise ops runs as fast as a pointwise one.
  pointwise,  ///< Single elements, of rank 0.
  generic     ///< Whole slices, without the scanned axis.
};

/// How associative_scan goes through its tensors.
struct AssociativeScanOptions {
  int axis = 0;          ///< The axis of each tensor that is scanned.
  bool reverse = false;  ///< Flips the axis, scans, and flips it back.
  /// What the combine is called with.
  CombineMode combine_mode = CombineMode::automatic;
};

namespace detail {

/// A combine, which takes the leaves of its two operands.
using CombineBody = std::function<FlatTree(const Leaves& left, const Leaves& right)>;

/// Traces `combine`, records the scan, and returns the leaves of its result.
Leaves record_associative_scan(const CombineBody& combine, const FlatTree& xs, AssociativeScanOptions options,
                               SourceLine line);

}  // namespace detail

/// The tree of xs[0], combine(xs[0], xs[1]), combine(combine(xs[0], xs[1]), xs[2]) and so on. `combine` is
/// traced once, as the body of a scan is. It must be associative, since its calls may be grouped in any way,
/// but needs no identity and never has its operands swapped.
template <class Combine, class Xs>
Xs associative_scan(Combine combine, const Xs& xs, AssociativeScanOptions options = {},
                    detail::Caller caller = SourceLine::current()) {
  const auto trace = [&](const detail::Leaves& left, const detail::Leaves& right) {
    return detail::flatten_as<Xs>(combine(detail::with_leaves(xs, left), detail::with_leaves(xs, right)));
  };
  return detail::with_leaves(
      xs, detail::record_associative_scan(trace, detail::flatten(xs), options, caller.line));
}

/// The running sum. u64 stays, other integers and bools give i64, and floats are added in f64.
Tensor cumsum(TensorRef x, Axis axis);
/// The running product. u64 stays, other integers and bools give i64, and floats are multiplied in f64.
Tensor cumprod(TensorRef x, Axis axis);
/// The greatest element so far, which is NaN from the first NaN on.
Tensor cummax(TensorRef x, Axis axis);
/// The least element so far, which is NaN from the first NaN on.
Tensor cummin(TensorRef x, Axis axis);
/// log(cumsum(exp(x))) without overflow, computed in f64. Bools and integers give f32.
Tensor logcumsumexp(TensorRef x, Axis axis);

}  // namespace weft
