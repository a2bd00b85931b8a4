#include <weft/weft.h>

#include "importer/fold.h"
#include "importer/ops/helpers.h"
#include "importer/ops/table.h"

namespace weft::importer {
namespace {

// One known position is a view, which needs no check when it runs.
Tensor gather_slices(const Call& c) {
  const int axis = c.integer("axis", 0);
  return c[1].rank() == 0 && is_foldable(c[1]) ? select(c[0], axis, c.size(1)) : take(c[0], c[1], axis);
}

Tensor gather_elements(const Call& c) {
  const int axis = c.integer("axis", 0);
  return gather(c[0], axis, counted_from_front(c[1], c[0].shape(axis)));
}

// The tuples along the last axis of `indices` as rows of `x`, whose indexed axes become one. Its first
// `batch_axes` are indexed by the tuple's own position.
struct FlatIndex {
  Tensor rows;
  Tensor index = zeros({}, i64);

  FlatIndex(const Tensor& x, const Tensor& indices, int batch_axes) {
    const std::int64_t depth = batch_axes + indices.shape(-1).value();
    if (batch_axes < 0 || batch_axes >= indices.rank() || depth > x.rank())
      ir::fail<ShapeError>("its indices name {} axes, but its data has {}", depth, x.rank());
    for (int axis = 0; axis < depth; ++axis) {
      // Taking from a range checks each coordinate, and counts a negative one from the end.
      const Tensor all = arange(x.shape(axis));
      index = index * x.shape(axis) + (axis < batch_axes ? along_axis(all, axis, indices.rank() - 1)
                                                         : take(all, select(indices, -1, axis - batch_axes)));
    }
    Dims shape = dims_of(indices);
    shape.pop_back();
    index = broadcast_to(index, shape);
    rows = flatten(unsqueeze(x, 0), 0, depth);
  }
};

Tensor gather_tuples(const Call& c) {
  const FlatIndex flat(c[0], c[1], c.integer("batch_dims", 0));
  return take(flat.rows, flat.index);
}

Tensor scatter_as_told(const Call& c, const Tensor& x, int axis, const Tensor& index, const Tensor& updates) {
  const std::string_view how = c.choice("reduction", {"none", "add", "mul", "max", "min"});
  if (how == "none") return scatter(x, axis, index, updates);
  return scatter_reduce(x, axis, index, updates,
                        how == "add"   ? Reduce::sum
                        : how == "mul" ? Reduce::prod
                        : how == "max" ? Reduce::amax
                                       : Reduce::amin);
}

Tensor scatter_elements(const Call& c) {
  const int axis = c.integer("axis", 0);
  return scatter_as_told(c, c[0], axis, counted_from_front(c[1], c[0].shape(axis)), c[2]);
}

Tensor scatter_tuples(const Call& c) {
  const FlatIndex flat(c[0], c[1], 0);
  Dims shape = dims_of(flat.rows);
  shape.front() = flat.index.size();
  const Tensor index = broadcast_to(along_axis(flat.index, 0, flat.rows.rank()), shape);
  return reshape(scatter_as_told(c, flat.rows, 0, index, reshape(c[2], shape)), c[0].shape());
}

Tensor update_cache(const Call& c) {
  const int rank = c[0].rank();
  const int axis = c.axis(rank, -2);
  Tensor index = along_axis(arange(c[1].shape(axis)), axis, rank);
  if (c.has(2)) index += along_axis(c[2], 0, rank);
  if (c.choice("mode", {"linear", "circular"}) == "circular") index = remainder(index, c[0].shape(axis));
  return scatter(c[0], axis, broadcast_to(index, c[1].shape()), c[1]);
}

Tensor reverse_sequences(const Call& c) {
  const int time_axis = c.integer("time_axis", 0);
  const Tensor time = along_axis(arange(c[0].shape(time_axis)), time_axis, c[0].rank());
  const Tensor length = along_axis(c[1], c.integer("batch_axis", 1), c[0].rank());
  return gather(c[0], time_axis, broadcast_to(where(time < length, length - 1 - time, time), c[0].shape()));
}

}  // namespace

Rows indexing_rows() {
  return {
      {"Gather", gather_slices, "axis"},
      {"GatherElements", gather_elements, "axis"},
      {"GatherND", gather_tuples, "batch_dims"},
      {"ReverseSequence", reverse_sequences, "batch_axis time_axis"},
      {"Scatter", scatter_elements, "axis"},
      {"ScatterElements", scatter_elements, "axis reduction"},
      {"ScatterND", scatter_tuples, "reduction"},
      {"TensorScatter", update_cache, "axis mode"},
  };
}

}  // namespace weft::importer
