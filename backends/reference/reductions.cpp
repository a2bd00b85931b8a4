#include "backends/reference/reductions.h"

#include <array>
#include <type_traits>

#include "backends/reference/complex.h"
#include "backends/reference/elementwise.h"
#include "ir/conv.h"

namespace weft::reference {
namespace {

using ir::Literal;
using ir::Op;

// What a reduction gives over no elements.
Literal empty_result(Op reduction, DType dtype) {
  if (reduction == Op::reduce_min) return ir::highest(dtype);
  if (reduction == Op::reduce_max || reduction == Op::any_item) return ir::lowest(dtype);
  return Literal::from_int(reduction == Op::reduce_prod ? 1 : 0, dtype);
}

// `Total` is double, its complex type, or std::uint64_t for its wrapping.
template <class Total>
std::vector<Total> read_many(Cursor& cursor, std::int64_t count) {
  std::vector<Total> elements(count);
  for (Total& element : elements) {
    if constexpr (std::is_same_v<Total, double>) {
      element = cursor.read_real();
    } else if constexpr (std::is_same_v<Total, std::complex<double>>) {
      element = to_complex(cursor.read());
    } else {
      element = cursor.read().bits;
    }
  }
  return elements;
}

Literal to_literal(double total) { return Literal::from_double(total); }
Literal to_literal(std::complex<double> total) { return from_complex(total); }
Literal to_literal(std::uint64_t total) { return Literal::from_int(static_cast<std::int64_t>(total)); }

template <class Total>
void matmul_as(const Array& left, const Array& right, const Array& result) {
  const std::int64_t k = left.shape().back();
  const std::int64_t n = result.shape().back();
  const std::int64_t m = result.shape().rbegin()[1];
  const auto batched = [&](const Array& operand, std::int64_t rows, std::int64_t columns) {
    Extents shape = result.shape();
    shape.rbegin()[1] = rows;
    shape.back() = columns;
    return operand.broadcast_to(shape);
  };
  Cursor from_left(batched(left, m, k));
  Cursor from_right(batched(right, k, n));
  Cursor out(result);
  for (std::int64_t remaining = result.size(); remaining > 0; remaining -= m * n) {
    const std::vector<Total> b = read_many<Total>(from_right, k * n);
    for (std::int64_t i = 0; i < m; ++i) {
      const std::vector<Total> a = read_many<Total>(from_left, k);
      std::vector<Total> totals(n);
      for (std::int64_t p = 0; p < k; ++p) {
        for (std::int64_t j = 0; j < n; ++j) totals[j] += a[p] * b[(p * n) + j];
      }
      for (const Total total : totals) out.write(to_literal(total));
    }
  }
}

template <class Total>
void conv_as(const ir::ConvLayout& layout, const Array& images, const Array& filters, const Array& result) {
  if (result.size() == 0) return;
  Cursor from_images(images);
  Cursor from_filters(filters);
  const std::vector<Total> pixels = read_many<Total>(from_images, images.size());
  const std::vector<Total> weights = read_many<Total>(from_filters, filters.size());
  const Extents& in = images.shape();
  const Extents& filter = filters.shape();
  const Extents& out = result.shape();

  const auto pixel = [&](std::int64_t plane, std::int64_t y, std::int64_t x) {
    const bool inside = y >= 0 && y < in[2] && x >= 0 && x < in[3];
    return inside ? pixels[(plane * in[2] + y) * in[3] + x] : Total{0};
  };
  const auto position = [&](int axis, std::int64_t window, std::int64_t element) {
    const ir::Slide& slide = layout.slides[axis];
    return window * slide.stride + element * slide.dilation - slide.padding;
  };
  const auto total_at = [&](std::int64_t image, std::int64_t channel, std::int64_t y, std::int64_t x) {
    const std::int64_t first_plane = image * in[1] + channel / (out[1] / layout.groups) * filter[1];
    std::int64_t weight = channel * filter[1] * filter[2] * filter[3];
    Total total = 0;
    for (std::int64_t plane = first_plane; plane < first_plane + filter[1]; ++plane) {
      for (std::int64_t i = 0; i < filter[2]; ++i) {
        for (std::int64_t j = 0; j < filter[3]; ++j)
          total += weights[weight++] * pixel(plane, position(0, y, i), position(1, x, j));
      }
    }
    return total;
  };
  Cursor to(result);
  for (std::int64_t plane = 0; plane < out[0] * out[1]; ++plane) {
    for (std::int64_t y = 0; y < out[2]; ++y) {
      for (std::int64_t x = 0; x < out[3]; ++x)
        to.write(to_literal(total_at(plane / out[1], plane % out[1], y, x)));
    }
  }
}

template <class Total>
void contract_as(const ir::Operation& operation, const Array& left, const Array& right, const Array& result) {
  if (operation.op == Op::conv) return conv_as<Total>(ir::ConvLayout::of(operation), left, right, result);
  matmul_as<Total>(left, right, result);
}

}  // namespace

void reduce(const ir::Operation& operation, const Array& x, const Array& result) {
  if (result.size() == 0) return;
  const ir::Operation combine{.op = ir::combiner(operation.op)};
  const DType wide = ir::is_inexact(x.dtype()) ? ir::double_type(x.dtype()) : x.dtype();
  const std::int64_t length = x.size() / result.size();
  Cursor in(x.move_last(operation.axes()));
  Cursor out(result);
  for (std::int64_t rows = result.size(); rows > 0; --rows) {
    Literal total = empty_result(operation.op, wide);
    for (std::int64_t i = 0; i < length; ++i) {
      total = apply_elementwise(combine, std::array{total, in.read().cast(wide)}).cast(wide);
    }
    out.write(total);
  }
}

void contract(const ir::Operation& operation, const Array& left, const Array& right, const Array& result) {
  if (ir::is_float(result.dtype())) {
    contract_as<double>(operation, left, right, result);
  } else if (ir::is_complex(result.dtype())) {
    contract_as<std::complex<double>>(operation, left, right, result);
  } else {
    contract_as<std::uint64_t>(operation, left, right, result);
  }
}

}  // namespace weft::reference
