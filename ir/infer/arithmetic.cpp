// The type rules of reductions, contractions and composites.
#include <ranges>
#include <tuple>

#include "ir/axes.h"
#include "ir/fft.h"
#include "ir/infer/inference.h"
#include "ir/spectra/spectra.h"

namespace weft::ir {
namespace {

class ArithmeticRules : Inference {
 public:
  explicit ArithmeticRules(const Inference& site) : Inference(site) {}

  [[nodiscard]] Type result() const {
    if (formula::spectra::covers(operation_.op)) return spectral_results().front();
    // clang-format off
    switch (operation_.op) {
      case Op::softmax:
      case Op::log_softmax:      return along_axis(first().shape[axis()]);
      case Op::argmin:
      case Op::argmax:           return {i64, reduce(common_dtype(operands_)).shape};
      case Op::fft:              return fft();
      case Op::matmul:           return matmul();
      case Op::conv:             return conv();
      case Op::tiled_matmul:     return tiled_matmul();
      case Op::tiled_conv:       return tiled_conv();
      case Op::layer_norm:
      case Op::rms_norm:         return norm();
      case Op::attention:        return attention();
      case Op::solve:
      case Op::solve_triangular: return solve();
      case Op::tridiagonal_solve: return tridiagonal_solve();
      case Op::det:              return per_square_matrix({});
      case Op::slogdet:          return per_square_matrix({2});
      case Op::cholesky:         return per_square_matrix({side(), side()});
      default:                   return takes(operation_.op, Attr::axes) ? reduce(common_dtype(operands_)) : elementwise();
    }
    // clang-format on
  }

 private:
  [[nodiscard]] Type reduce(DType dtype) const {
    const auto& axes = operation_.axes();
    if (std::ranges::adjacent_find(axes, std::greater_equal<>()) != axes.end())
      fail<ShapeError>("the axes must ascend, and name none twice");
    Type type{dtype, first().shape};
    for (const std::int64_t axis : axes | std::views::reverse)
      type.shape.erase(type.shape.begin() + checked_axis(axis));
    if (operation_.has(Attr::block))
      type.shape.insert(type.shape.begin(), ceil_div(first().shape[axis()], operation_.block()));
    return type;
  }

  [[nodiscard]] Type fft() const {
    const FftLayout layout = FftLayout::of(operation_);
    const DType complex = complex_type(first().dtype);
    Type operand = along_axis(layout.operand_extent());
    operand.dtype = layout.real_side == FftLayout::RealSide::operand ? real_type(complex) : complex;
    std::ignore = extent(layout.length);
    expect_type(first(), operand);
    return {layout.result_type(complex), along_axis(layout.result_extent()).shape};
  }

  [[nodiscard]] Type matmul() const {
    const DType dtype = common_dtype(operands_);
    const std::span<const Size> left = first().shape;
    const std::span<const Size> right = operands_[1]->shape;
    if (left.size() < 2 || right.size() < 2)
      fail<ShapeError>("{} must both be matrices", facts_.describe(operands_));
    if (!facts_.equal(left.back(), right[right.size() - 2])) {
      fail<ShapeError>("cannot multiply {}: the inner sizes are {} and {}", facts_.describe(operands_),
                       describe(left.back()), describe(right[right.size() - 2]));
    }
    Shape shape(left.begin(), left.end() - 2);
    if (!facts_.broadcast_into(shape, right.first(right.size() - 2))) {
      fail<ShapeError>("cannot broadcast the batch axes of {}", facts_.describe(operands_));
    }
    shape.insert(shape.end(), {left[left.size() - 2], right.back()});
    return {dtype, std::move(shape)};
  }

  [[nodiscard]] Type conv() const {
    const DType dtype = common_dtype(operands_);
    const auto [slides, groups] = ConvLayout::of(operation_);
    const Shape& images = first().shape;
    const Shape& filters = operands_[1]->shape;
    if (images.size() != 4 || filters.size() != 4 || !facts_.equal(images[1], filters[1] * groups) ||
        !facts_.equal(floor_mod(filters[0], groups), 0)) {
      fail<ShapeError>("cannot convolve {} with groups = {}", facts_.describe(operands_), groups);
    }
    return {dtype,
            {images[0], filters[0], window_count(2, filters[2], slides[0]),
             window_count(3, filters[3], slides[1])}};
  }

  [[nodiscard]] Type tiled_matmul() const {
    Type right{first().dtype, operands_[1]->shape};
    right.shape.erase(right.shape.end() - 3);
    right.shape.back() = operation_.columns();
    return ArithmeticRules({operation_, std::array<const Type*, 2>{&first(), &right}, facts_}).matmul();
  }

  [[nodiscard]] Type tiled_conv() const {
    const auto [down, across] = ConvLayout::of(operation_).slides;
    const Shape& images = first().shape;
    const Shape& panels = operands_[1]->shape;
    return {common_dtype(operands_),
            {images[0], down.count(images[1], panels[2]), across.count(images[2], panels[3]), panels[0],
             operation_.columns()}};
  }

  [[nodiscard]] Type norm() const {
    const DType dtype = common_dtype(operands_.first(operands_.size() - 1));
    const OperandTypes weights = operands_.subspan(1, operands_.size() - 2);
    const Shape& gain = weights.front()->shape;
    if (gain.size() > first().shape.size() ||
        !facts_.equal_shapes(std::span(first().shape).last(gain.size()), gain) ||
        !facts_.equal_shapes(weights.back()->shape, gain)) {
      const bool biased = weights.size() > 1;
      fail<ShapeError>("{} have the last axes of {}, but {} {}",
                       biased ? "gain and bias must both" : "gain must", describe(first()),
                       biased ? "are" : "is", facts_.describe(weights));
    }
    expect_type(*operands_.back(), {f64});
    return {dtype, first().shape};
  }

  [[nodiscard]] Type attention() const {
    ensure(operands_.size() == 4 || operands_.size() == 5, "an op has the wrong number of operands");
    const OperandTypes inputs = operands_.first(3);
    const DType dtype = common_dtype(inputs);
    expect_type(*operands_[3], {f64});
    Shape shape;
    for (const Type* input : inputs) {
      if (input->rank() < 2)
        fail<ShapeError>("{} must each have a length and a width", facts_.describe(inputs));
      if (!facts_.broadcast_into(shape, std::span(input->shape).first(input->rank() - 2)))
        fail<ShapeError>("cannot broadcast the leading axes of {}", facts_.describe(inputs));
    }
    const auto length = [&](int input) { return inputs[input]->shape[inputs[input]->rank() - 2]; };
    const auto width = [&](int input) { return inputs[input]->shape.back(); };
    if (!facts_.equal(width(0), width(1)))
      fail<ShapeError>("query and key must have one width, but are {}", facts_.describe(inputs.first(2)));
    if (!facts_.equal(length(1), length(2)))
      fail<ShapeError>("key and value must have one length, but are {}", facts_.describe(inputs.last(2)));

    shape.insert(shape.end(), {length(0), length(1)});
    if (operands_.size() == 5) {
      const Type& mask = *operands_.back();
      if (is_integer(mask.dtype))
        fail<TypeError>("the mask must be bool or floating, not {}", describe(mask));
      if (!facts_.broadcasts_to(mask.shape, shape)) {
        fail<ShapeError>("cannot broadcast the mask {} to the scores {}", describe(mask),
                         describe(Type{dtype, shape}));
      }
    }
    shape.back() = width(2);
    return {dtype, std::move(shape)};
  }

  [[nodiscard]] const Size& side() const {
    const Shape& shape = first().shape;
    if (shape.size() < 2 || !facts_.equal(shape.back(), shape[shape.size() - 2]))
      fail<ShapeError>("needs square matrices, but got {}", describe(first()));
    return shape.back();
  }

  // The first operand with `axes` in place of each of its matrices.
  [[nodiscard]] Type per_square_matrix(const Shape& axes) const {
    std::ignore = side();
    Type type{common_dtype(operands_), {first().shape.begin(), first().shape.end() - 2}};
    type.shape.insert(type.shape.end(), axes.begin(), axes.end());
    return type;
  }

  // The inverse has the type of the matrix, so the solution has that of a product.
  [[nodiscard]] Type solve() const {
    std::ignore = side();
    return matmul();
  }

  [[nodiscard]] Type tridiagonal_solve() const {
    Type square = first();
    if (square.rank() < 2 || !facts_.equal(square.shape.back(), 3))
      fail<ShapeError>("needs three diagonals side by side, but got {}", describe(first()));
    square.shape.back() = square.shape.end()[-2];
    return ArithmeticRules({operation_, std::array<const Type*, 2>{&square, operands_[1]}, facts_}).matmul();
  }
};

}  // namespace

Type Inference::arithmetic() const { return ArithmeticRules(*this).result(); }

}  // namespace weft::ir
