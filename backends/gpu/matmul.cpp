// A row-major product is the column-major product of the same two matrices in the other order.
#include "backends/gpu/matmul.h"

#include <algorithm>
#include <array>

namespace weft::gpu {
namespace {

// An axis that products repeat along, with the strides of the left, the right and the result.
struct BatchAxis {
  std::int64_t extent = 1;
  std::array<std::int64_t, 3> strides{};
};

// The last two axes of a tensor.
struct Matrix {
  explicit Matrix(const jit::LibraryTensor& tensor)
      : rows(tensor.shape.end()[-2]),
        columns(tensor.shape.back()),
        row_stride(tensor.strides.end()[-2]),
        column_stride(tensor.strides.back()) {}

  [[nodiscard]] bool has_contiguous_rows() const { return columns == 1 || column_stride == 1; }

  // A BLAS checks the leading dimension even where there is only one line.
  [[nodiscard]] Gemm::Matrices for_blas(jit::Address first, std::int64_t batch_stride) const {
    if (has_contiguous_rows()) return {first, false, rows == 1 ? columns : row_stride, batch_stride};
    return {first, true, column_stride, batch_stride};
  }

  std::int64_t rows, columns, row_stride, column_stride;
};

// Innermost first, and merged wherever all three tensors run on.
std::vector<BatchAxis> batch_axes(const std::array<const jit::LibraryTensor*, 3>& tensors) {
  std::vector<BatchAxis> axes;
  const std::span<const std::int64_t> shape = tensors.back()->shape;
  for (std::int64_t from_end = 3; from_end <= std::ssize(shape); ++from_end) {
    BatchAxis axis{shape.end()[-from_end]};
    if (axis.extent == 1) continue;
    std::ranges::transform(tensors, axis.strides.begin(), [&](const jit::LibraryTensor* tensor) {
      return from_end > std::ssize(tensor->shape) || tensor->shape.end()[-from_end] == 1
                 ? 0
                 : tensor->strides.end()[-from_end];
    });
    const auto runs_on = [&](std::int64_t outer, std::int64_t inner) {
      return outer == inner * axes.back().extent;
    };
    if (!axes.empty() && std::ranges::equal(axis.strides, axes.back().strides, runs_on)) {
      axes.back().extent *= axis.extent;
    } else {
      axes.push_back(axis);
    }
  }
  return axes;
}

// Where one right matrix serves the innermost axis, that axis is just more rows.
void take_batch_as_rows(std::vector<BatchAxis>& axes, Matrix& left, Matrix& result) {
  if (axes.empty() || axes.front().strides[1] != 0 || !left.has_contiguous_rows()) return;
  const BatchAxis& axis = axes.front();
  if (left.rows == 1 ? axis.strides[0] < left.columns : axis.strides[0] != left.rows * left.row_stride)
    return;
  left.row_stride = axis.strides[0] / left.rows;
  result.row_stride = result.columns;
  result.rows = left.rows *= axis.extent;
  axes.erase(axes.begin());
}

class Matmul final : public jit::LibraryOp {
 public:
  Matmul(Driver& driver, Blas& blas, DType dtype) : driver_(driver), blas_(blas), dtype_(dtype) {}

  [[nodiscard]] std::string name() const override { return blas_.name() + " matmul"; }

  void run(jit::LibraryTensors operands, jit::LibraryTensors results) const override {
    const jit::LibraryTensor& result = results.front();
    std::int64_t elements = 1;
    for (const std::int64_t extent : result.shape) elements *= extent;
    if (elements == 0) return;
    Matrix left(operands[0]);
    const Matrix right(operands[1]);
    Matrix product(result);
    if (left.columns == 0) return driver_.clear(result.first, elements * ir::byte_width(dtype_));

    std::vector<BatchAxis> axes = batch_axes({&operands.front(), &operands.back(), &result});
    take_batch_as_rows(axes, left, product);
    // The library takes the longest axis, and the host walks the others.
    std::ranges::sort(axes, std::greater(), &BatchAxis::extent);
    if (axes.empty()) axes.push_back({1, {0, 0, elements}});
    const BatchAxis& batch = axes.front();
    const std::int64_t calls = elements / (product.rows * product.columns * batch.extent);
    for (std::int64_t call = 0; call < calls; ++call) {
      std::array firsts{operands[0].first, operands[1].first, result.first};
      std::int64_t rest = call;
      for (const BatchAxis& axis : std::span(axes).subspan(1)) {
        for (std::size_t i = 0; i < firsts.size(); ++i)
          firsts[i].offset += rest % axis.extent * axis.strides[i] * ir::byte_width(dtype_);
        rest /= axis.extent;
      }
      blas_.run({dtype_, product.columns, product.rows, left.columns, batch.extent,
                 right.for_blas(firsts[1], batch.strides[1]), left.for_blas(firsts[0], batch.strides[0]),
                 product.for_blas(firsts[2], batch.strides[2])});
    }
  }

 private:
  Driver& driver_;
  Blas& blas_;
  DType dtype_;
};

}  // namespace

std::shared_ptr<const jit::LibraryOp> make_matmul(Driver& driver, Blas& blas, DType dtype) {
  return std::make_shared<const Matmul>(driver, blas, dtype);
}

}  // namespace weft::gpu
