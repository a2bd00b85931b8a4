#pragma once

#include <weft/tensor.h>

// Ops that write at positions which are data. Each returns a new tensor. An index has any integer type, and
// one that is negative or beyond its axis is an IndexError on evaluation. `self` and `source` have one
// element type. The updates of an element take effect in the order of the index, on any number of threads.
// A long sum of f32, f16 or bf16 is carried in f64, as by sum.
namespace weft {

/// How the values that reach one element are combined. The mean of integers is summed in 64 bits and rounds
/// down, and amax and amin propagate NaN.
enum class Reduce : std::uint8_t { sum, prod, mean, amax, amin };

/// The options of scatter_reduce and index_reduce.
struct ScatterOptions {
  /// Whether an element of `self` is among the values combined. One that nothing reaches stays either way.
  bool include_self = true;
  /// If false, a GPU may combine with atomics. That spares it a sort, but floats round at each update, and
  /// differently on each run.
  bool repeatable = true;
};

/// `self`, with each element of `source` written to the place that has its `index` along `axis` and its own
/// position along the others, as torch.scatter. The last write wins. All three have one rank, and `index` is
/// no longer than `source` or, off the axis, than `self`.
Tensor scatter(TensorRef self, Axis axis, const Tensor& index, const Tensor& source);
/// The same, but the elements are added.
Tensor scatter_add(TensorRef self, Axis axis, const Tensor& index, const Tensor& source);
/// The same, but the elements are combined by `how`, as torch.scatter_reduce.
Tensor scatter_reduce(TensorRef self, Axis axis, const Tensor& index, const Tensor& source, Reduce how,
                      ScatterOptions options = {});
/// `self`, with slice `i` of `source` along `axis` combined into its slice `index[i]`. `index` is a vector.
Tensor index_reduce(TensorRef self, Axis axis, const Tensor& index, const Tensor& source, Reduce how,
                    ScatterOptions options = {});
/// `count` rows, of which row `s` combines the rows `i` of `source` that have `segment[i] == s`, or is 0 if
/// there are none. The segments need not be sorted.
Tensor segment_reduce(TensorRef source, const Tensor& segment, const Dim& count, Reduce how);

}  // namespace weft
