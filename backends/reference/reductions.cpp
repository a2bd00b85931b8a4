#include "backends/reference/reductions.h"

#include <array>
#include <type_traits>

#include "backends/reference/elementwise.h"

namespace weft::reference {
namespace {

using ir::Literal;
using ir::Op;

// What a reduction gives over no elements.
Literal empty_result(Op reduction, DType dtype) {
  if (reduction == Op::reduce_min) return ir::highest(dtype);
  if (reduction == Op::reduce_max) return ir::lowest(dtype);
  return Literal::from_int(reduction == Op::reduce_prod ? 1 : 0, dtype);
}

// `Total` is double, or std::uint64_t for its wrapping.
template <class Total>
std::vector<Total> read_many(Cursor& cursor, std::int64_t count) {
  std::vector<Total> elements(count);
  for (Total& element : elements) {
    if constexpr (std::is_same_v<Total, double>) {
      element = cursor.read_real();
    } else {
      element = cursor.read().bits;
    }
  }
  return elements;
}

Literal to_literal(double total) { return Literal::from_double(total); }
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

}  // namespace

void reduce(const ir::Operation& operation, const Array& x, const Array& result) {
  if (result.size() == 0) return;
  const ir::Operation combine{.op = ir::combiner(operation.op)};
  const DType wide = ir::is_float(x.dtype()) ? f64 : x.dtype();
  const std::int64_t length = x.size() / result.size();
  Cursor in(x.move_last(operation.ints));
  Cursor out(result);
  for (std::int64_t rows = result.size(); rows > 0; --rows) {
    Literal total = empty_result(operation.op, wide);
    for (std::int64_t i = 0; i < length; ++i) {
      total = apply_elementwise(combine, std::array{total, in.read().cast(wide)}).cast(wide);
    }
    out.write(total);
  }
}

void matmul(const Array& left, const Array& right, const Array& result) {
  if (ir::is_float(result.dtype())) {
    matmul_as<double>(left, right, result);
  } else {
    matmul_as<std::uint64_t>(left, right, result);
  }
}

}  // namespace weft::reference
