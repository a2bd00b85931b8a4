// The type rules of the ops that move elements to places known only at run time, and of concatenate.
#include <tuple>

#include "ir/infer/inference.h"
#include "ir/scatter.h"

namespace weft::ir {
namespace {

class MoveRules : Inference {
 public:
  explicit MoveRules(const Inference& site) : Inference(site) {}

  [[nodiscard]] Type result() const {
    // clang-format off
    switch (operation_.op) {
      case Op::dynamic_slice:  return dynamic_slice();
      case Op::update_slice:   return update_slice();
      case Op::concatenate:
      case Op::assemble:       return concatenate();
      case Op::gather:         return gather();
      case Op::scatter:
      case Op::scatter_reduce: return scatter();
      case Op::argsort:        return argsort();
      default:                 internal_error("a move has no type rule");
    }
    // clang-format on
  }

 private:
  // Checks the axes of a move, and that its starts or indices are i64 of `rank`.
  [[nodiscard]] IndexedAxes indexed_axes(int rank) const {
    const IndexedAxes axes(operation_, operands_.size());
    if (axes.count < 1)
      fail<ValueError>("takes at least {} operands, not {}", std::ssize(operands_) + 1 - axes.count,
                       operands_.size());
    std::ignore = checked_axis(axis() + axes.count - 1);
    for (const Type* index : operands_.subspan(1, axes.count)) {
      if (index->dtype != i64) fail<TypeError>("the index must be i64, not {}", describe(*index));
      if (index->rank() != rank)
        fail<ShapeError>("the index must have rank {}, but is {}", rank, describe(*index));
    }
    return axes;
  }

  // Checks that `other` matches the first operand off `axes`.
  void expect_piece(const Type& other, const IndexedAxes& axes) const {
    const std::array pair{&first(), &other};
    if (other.dtype != first().dtype) fail<TypeError>("{} must have one element type", facts_.describe(pair));
    if (other.rank() != first().rank() ||
        !facts_.equal_shapes(axes.spliced(first().shape, other.shape), other.shape)) {
      fail<ShapeError>("{} may differ only along {}", facts_.describe(pair),
                       axes.count == 1
                           ? fmt::format("axis {}", axes.first)
                           : fmt::format("axes {} to {}", axes.first, axes.first + axes.count - 1));
    }
  }

  [[nodiscard]] Type dynamic_slice() const {
    const IndexedAxes axes = indexed_axes(0);
    if (std::ssize(operation_.lengths()) != axes.count)
      fail<ValueError>("needs a length for each start, but has {} for {}", operation_.lengths().size(),
                       axes.count);
    Type type = first();
    std::ranges::copy(extents(operation_.lengths()), type.shape.begin() + axes.first);
    return type;
  }

  [[nodiscard]] Type update_slice() const {
    expect_piece(*operands_.back(), indexed_axes(0));
    return first();
  }

  [[nodiscard]] Type concatenate() const {
    if (operands_.empty()) fail<ValueError>("needs at least one tensor");
    const int along = axis();
    Size total = 0;
    for (const Type* piece : operands_) {
      expect_piece(*piece, {operation_, operands_.size()});
      total = total + piece->shape[along];
    }
    return along_axis(total);
  }

  [[nodiscard]] Type gather() const {
    Type type{first().dtype, indexed_axes(first().rank()).spliced(first().shape, operands_.back()->shape)};
    for (const Type* index : operands_.subspan(1)) {
      if (!facts_.broadcast_into(type.shape, index->shape))
        fail<ShapeError>("cannot broadcast {} off axis {}", facts_.describe(operands_), axis());
    }
    return type;
  }

  [[nodiscard]] Type scatter() const {
    const IndexedAxes axes = indexed_axes(first().rank());
    const Type& updates = *operands_.back();
    std::ignore = common_dtype(std::array{&first(), &updates});
    const Combine combine = ScatterLayout::of(operation_).combine;
    if (is_complex(updates.dtype) && (combine == Combine::max || combine == Combine::min))
      fail<TypeError>("{} is not defined for {}", name_of(combine), describe(updates));
    if (updates.rank() != first().rank())
      fail<ShapeError>("{} must have one rank", facts_.describe(operands_));
    for (const Type* index : operands_.subspan(1, axes.count)) {
      if (!facts_.broadcasts_to(index->shape, updates.shape))
        fail<ShapeError>("cannot broadcast the index {} to {}", describe(*index), describe(updates));
    }
    for (int other = 0; other < first().rank(); ++other) {
      if (!axes.contains(other) && !facts_.at_most(updates.shape[other], first().shape[other]))
        fail<ShapeError>("the updates {} are longer than {} along axis {}", describe(updates),
                         describe(first()), other);
    }
    return first();
  }

  [[nodiscard]] Type argsort() const {
    const Size count = extent(operation_.length());
    if (!facts_.at_most(count, first().shape[axis()]))
      fail<ShapeError>("axis {} of {} has fewer than {} elements", axis(), describe(first()),
                       describe(count));
    return {i64, along_axis(count).shape};
  }
};

}  // namespace

Type Inference::move() const { return MoveRules(*this).result(); }

}  // namespace weft::ir
