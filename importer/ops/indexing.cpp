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

// The elements of `x` that the tuples along the last axis of `indices` name. Its first `batch_axes` are
// indexed by the tuple's own position.
Tensor::Selection at_tuples(const Tensor& x, const Tensor& indices, int batch_axes) {
  const std::int64_t depth = batch_axes + indices.shape(-1).value();
  if (batch_axes < 0 || batch_axes >= indices.rank() || depth > x.rank())
    ir::fail<ShapeError>("its indices name {} axes, but its data has {}", depth, x.rank());
  // An empty tuple names all of `x`, which is position 0 of a new axis.
  if (depth == batch_axes) return at_tuples(unsqueeze(x, batch_axes), pad(indices, -1, 0, 1), batch_axes);
  std::vector<Tensor::Index> coordinates;
  coordinates.reserve(depth);
  for (int axis = 0; axis < depth; ++axis) {
    coordinates.emplace_back(axis < batch_axes ? along_axis(arange(x.shape(axis)), axis, indices.rank() - 1)
                                               : select(indices, -1, axis - batch_axes));
  }
  return x.at(std::move(coordinates));
}

Tensor gather_tuples(const Call& c) { return at_tuples(c[0], c[1], c.integer("batch_dims", 0)).get(); }

std::string_view reduction_of(const Call& c) {
  return c.choice("reduction", {"none", "add", "mul", "max", "min"});
}

Tensor scatter_elements(const Call& c) {
  const int axis = c.integer("axis", 0);
  const Tensor index = counted_from_front(c[1], c[0].shape(axis));
  const std::string_view how = reduction_of(c);
  if (how == "none") return scatter(c[0], axis, index, c[2]);
  return scatter_reduce(c[0], axis, index, c[2],
                        how == "add"   ? Reduce::sum
                        : how == "mul" ? Reduce::prod
                        : how == "max" ? Reduce::amax
                                       : Reduce::amin);
}

Tensor scatter_tuples(const Call& c) {
  const Tensor::Selection named = at_tuples(c[0], c[1], 0);
  const std::string_view how = reduction_of(c);
  const Tensor updated = how == "none"  ? named.set(c[2])
                         : how == "add" ? named.add(c[2])
                         : how == "mul" ? named.mul(c[2])
                         : how == "max" ? named.max(c[2])
                                        : named.min(c[2]);
  return updated.rank() > c[0].rank() ? squeeze(updated, 0) : updated;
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
