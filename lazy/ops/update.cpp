// x.at(...). Elements that form one block are written by an update_slice, and any others by a scatter.
#include <weft/elementwise.h>
#include <weft/move.h>

#include <algorithm>

#include "ir/infer/facts.h"
#include "ir/scatter.h"
#include "lazy/ops/indices.h"
#include "lazy/ops/promote.h"
#include "lazy/ops/views.h"

namespace weft {
namespace {

using ir::Combine;

// Lanes move a whole row about this many times faster than a scatter moves its elements one by one.
constexpr std::int64_t gain_of_whole_rows = 8;

// What is selected along one axis.
struct AxisSelection {
  ir::Size extent;
  lazy::SliceBounds bounds{0, 1};
  bool is_kept = false;  // It is a slice, and so an axis of the selection.
  bool is_whole = false;
  std::optional<Tensor> positions{};  // In place of the bounds, if they are data.

  [[nodiscard]] bool has_points() const { return positions && positions->rank() > 0; }
  // A slice such as 1:-1. The 2 lets that be proved for a symbolic extent.
  [[nodiscard]] bool is_much_of_row() const {
    return is_kept && bounds.stride == 1 &&
           ir::provably_at_most(extent, gain_of_whole_rows * (bounds.length + 2));
  }
};

Tensor with_shape(const Tensor& x, ir::Shape shape) {
  return lazy::type_of(x).shape == shape ? x : lazy::reshape_to(x, std::move(shape));
}

// A position that lies outside stays as it is, for the error to name.
Tensor counted_from_front(const Tensor& index, const Dim& extent) {
  Tensor given = lazy::checked_index(index);
  if (!ir::is_signed_integer(index.dtype())) return given;
  return where((given < 0) & (given >= -extent), given + extent, given);
}

// As in NumPy, `value` may have further leading axes of length 1.
Tensor stretched(const Tensor& value, const ir::Shape& shape) {
  ir::Shape own = lazy::type_of(value).shape;
  while (own.size() > shape.size() && lazy::guards().equal(own.front(), 1)) own.erase(own.begin());
  if (!ir::Facts(lazy::guards()).broadcasts_to(own, shape)) {
    ir::fail<ShapeError>("cannot broadcast the value {} to the selection, which has the shape {}",
                         lazy::describe(value), lazy::describe(shape));
  }
  const Tensor trimmed = with_shape(value, own);
  return own == shape ? trimmed : lazy::stretch_to(trimmed, shape);
}

Tensor combined(Combine how, const Tensor& old, const Tensor& value) {
  if (how == Combine::sum) return old + value;
  if (how == Combine::prod) return old * value;
  return how == Combine::min ? minimum(old, value) : maximum(old, value);
}

// The selected elements of one tensor. The *points* are those that its index tensors name together.
class Target {
 public:
  explicit Target(const lazy::AxisIndices& all) : x_(all.x) {
    const Tensor::Index rest = Range{};
    lazy::Tensors tensors;
    for (int axis = 0; axis < x_.rank(); ++axis) {
      const auto& index = (axis < std::ssize(all.indices) ? all.indices[axis] : rest).value;
      AxisSelection& along = axes_.emplace_back(AxisSelection{lazy::type_of(x_).shape[axis]});
      if (const auto* range = std::get_if<Range>(&index)) {
        along = {along.extent, lazy::bounds_of(*range, along.extent), true, lazy::is_whole(*range)};
      } else if (const auto* position = std::get_if<Dim>(&index)) {
        along.bounds.begin = lazy::position_of(x_, axis, *position);
      } else {
        tensors.push_back(std::get<Tensor>(index));
        along.positions = counted_from_front(tensors.back(), Dim(along.extent));
      }
      if (along.is_whole) continue;
      if (end_ == 0) first_ = axis;
      end_ = axis + 1;
    }
    points_ = lazy::shape_of_points(tensors);
    if (!all.are_parted) points_at_ = number_of(std::ranges::find(axes_, false, &AxisSelection::is_kept));
  }

  // The shape that reading them gives.
  [[nodiscard]] ir::Shape shape() const { return around(points_); }
  [[nodiscard]] bool may_repeat() const { return !points_.empty(); }

  // `value` has shape(). Unless elements may repeat, they are overwritten.
  [[nodiscard]] Tensor write(const Tensor& value, Combine how) const {
    const auto has_gaps = [](const AxisSelection& along) { return along.bounds.stride != 1; };
    if (may_repeat() || std::ranges::any_of(axes_, has_gaps)) return scatter_over(value, how);
    const Tensor update = with_shape(value, block());
    return end_ == 0 ? lazy::unchanged(update) : write_block(x_, first_, update);
  }

 private:
  [[nodiscard]] int number_of(std::vector<AxisSelection>::const_iterator axis) const {
    return static_cast<int>(axis - axes_.begin());
  }

  // The lengths of the slices, with `points` in their place among them.
  [[nodiscard]] ir::Shape around(const ir::Shape& points) const {
    ir::Shape lengths;
    for (const AxisSelection& along : axes_) {
      if (along.is_kept) lengths.push_back(along.bounds.length);
    }
    lengths.insert(lengths.begin() + points_at_, points.begin(), points.end());
    return lengths;
  }

  // A length for each axis of the tensor.
  [[nodiscard]] ir::Shape block() const {
    ir::Shape lengths;
    for (const AxisSelection& along : axes_) lengths.push_back(along.bounds.length);
    return lengths;
  }

  // `into` with `update` at the selected positions along the axes from `first` on.
  [[nodiscard]] Tensor write_block(const Tensor& into, int first, Tensor update) const {
    lazy::Tensors operands{into};
    for (int axis = first; axis < end_; ++axis) {
      const AxisSelection& along = axes_[axis];
      const lazy::SliceBounds& bounds = along.bounds;
      if (bounds.backward) update = lazy::reversed(update, axis);
      const Dim start(bounds.backward ? along.extent - bounds.begin - bounds.length : bounds.begin);
      operands.push_back(along.positions ? *along.positions : lazy::materialize(start, i64));
    }
    operands.push_back(update);
    return lazy::record({.op = ir::Op::update_slice, .ints = {first}}, operands);
  }

  // The updates have the rank of the tensor. All points lie along one axis, in row-major order.
  [[nodiscard]] Tensor scatter_over(Tensor value, Combine how) const {
    ir::Shape lengths = block();
    const auto lead = std::ranges::find_if(axes_, &AxisSelection::has_points);
    if (may_repeat()) {
      const ir::Size count = lengths[number_of(lead)] = ir::product(points_);
      const auto slices_before =
          static_cast<int>(std::ranges::count(axes_.begin(), lead, true, &AxisSelection::is_kept));
      value = moveaxis(with_shape(value, around({count})), points_at_, slices_before);
    }
    int row = end_;
    while (axes_[row - 1].is_much_of_row()) --row;
    lazy::Tensors operands{x_};
    for (int axis = first_; axis < row; ++axis) {
      const int varying = axes_[axis].has_points() ? number_of(lead) : axis;
      ir::Shape column(lengths.size(), 1);
      const Tensor positions = coordinates(axes_[axis]);
      if (positions.rank() > 0) column[varying] = lengths[varying];
      operands.push_back(with_shape(positions, std::move(column)));
    }
    value = with_shape(value, lengths);
    for (int axis = row; axis < end_; ++axis) lengths[axis] = axes_[axis].extent;
    operands.push_back(row == end_ ? value : write_block(idle_rows(operands, lengths, how), row, value));
    return lazy::record(scatter_operation(how), operands);
  }

  // Updates of `shape` that change nothing, for the tensor and the indices in `operands`.
  [[nodiscard]] Tensor idle_rows(const lazy::Tensors& operands, const ir::Shape& shape, Combine how) const {
    if (how == Combine::sum || how == Combine::prod)
      return lazy::fill(how == Combine::sum ? -0.0 : 1.0, x_.dtype(), shape);
    return lazy::record({.op = ir::Op::gather, .ints = {first_, 0}}, operands);
  }

  [[nodiscard]] Tensor coordinates(const AxisSelection& along) const {
    if (along.positions) return along.has_points() ? stretched(*along.positions, points_) : *along.positions;
    const auto& [begin, length, stride, backward] = along.bounds;
    const Tensor steps = lazy::record({.op = ir::Op::iota, .dtype = i64, .sizes = {length}});
    return steps * (backward ? -stride : stride) + Dim(backward ? along.extent - 1 - begin : begin);
  }

  // Derivatives know a sum by the composite. Its product would take all of the tensor to f64.
  [[nodiscard]] ir::Operation scatter_operation(Combine how) const {
    if (x_.dtype() == bool_ && how == Combine::sum) how = Combine::max;
    if (x_.dtype() == bool_ && how == Combine::prod) how = Combine::min;
    const bool is_composite = how == Combine::sum || (how != Combine::overwrite && ir::is_half(x_.dtype()));
    return ir::ScatterLayout{first_, how}.operation(is_composite ? ir::Op::scatter_reduce : ir::Op::scatter);
  }

  Tensor x_;
  std::vector<AxisSelection> axes_;
  int first_ = 0;  // All axes before this one, and from `end_` on, are whole.
  int end_ = 0;
  ir::Shape points_;
  int points_at_ = 0;  // How many slices come before the points in shape().
};

Tensor updated(std::string_view call, const Operand& whole, lazy::Indices indices, const Operand& value,
               Combine how) {
  const ir::CallSite site(call, value.line);
  const DType dtype = lazy::common_type({whole, value});
  const Tensor x = lazy::meet(whole, value, dtype);
  const Target target(lazy::AxisIndices(x, indices));
  Tensor update = stretched(lazy::meet(value, whole, dtype), target.shape());
  if (how != Combine::overwrite && !target.may_repeat())
    update = combined(std::exchange(how, Combine::overwrite), lazy::indexed(x, indices), update);
  return with_shape(target.write(update, how), lazy::type_of(x).shape);
}

}  // namespace

Tensor::Selection Tensor::at(const Index& index) const { return {*this, {index}}; }
Tensor::Selection Tensor::at(std::initializer_list<Index> indices) const { return {*this, indices}; }
Tensor::Selection Tensor::at(std::vector<Index> indices) const { return {*this, std::move(indices)}; }

Tensor Tensor::Selection::get() const { return lazy::indexed(whole_, indices_); }

Tensor Tensor::Selection::set(const Operand& value) const {
  return updated("at.set", whole_, indices_, value, Combine::overwrite);
}

Tensor Tensor::Selection::add(const Operand& value) const {
  return updated("at.add", whole_, indices_, value, Combine::sum);
}

Tensor Tensor::Selection::mul(const Operand& value) const {
  return updated("at.mul", whole_, indices_, value, Combine::prod);
}

Tensor Tensor::Selection::min(const Operand& value) const {
  return updated("at.min", whole_, indices_, value, Combine::min);
}

Tensor Tensor::Selection::max(const Operand& value) const {
  return updated("at.max", whole_, indices_, value, Combine::max);
}

}  // namespace weft
