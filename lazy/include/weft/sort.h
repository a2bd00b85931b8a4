#pragma once

#include <weft/tensor.h>

#include <utility>

// Every sort is stable: equal elements keep their order, also when descending. NaN is above infinity, and
// the two zeros are equal.
namespace weft {

/// The options of sort and argsort.
struct SortOptions {
  bool descending = false;  ///< The largest comes first.
};

/// The options of topk.
struct TopkOptions {
  bool largest = true;  ///< If false, it gives the smallest elements, smallest first.
};

/// The elements in order along `axis`.
Tensor sort(TensorRef x, Axis axis = -1, SortOptions options = {});
/// The i64 positions along `axis` that sort takes its elements from.
Tensor argsort(TensorRef x, Axis axis = -1, SortOptions options = {});
/// The `k` largest elements along `axis`, largest first, and their i64 positions. A `k` beyond the length of
/// the axis is a ShapeError.
std::pair<Tensor, Tensor> topk(TensorRef x, const Dim& k, Axis axis = -1, TopkOptions options = {});

}  // namespace weft
