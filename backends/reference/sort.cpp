#include "backends/reference/sort.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "backends/reference/elementwise.h"

namespace weft::reference {
namespace {

bool sorts_before(ir::Literal a, ir::Literal b) {
  if (std::isnan(b.to_double())) return !std::isnan(a.to_double());
  return apply_elementwise({.op = ir::Op::less}, std::array{a, b}).bits != 0;
}

}  // namespace

void argsort(const ir::Operation& operation, const Array& x, const Array& result) {
  const std::array<std::int64_t, 1> axes{operation.axis()};
  const bool descending = operation.descending();
  const std::int64_t count = result.shape()[operation.axis()];
  std::vector<ir::Literal> row(x.shape()[operation.axis()]);
  std::vector<std::int64_t> order(row.size());
  Cursor in(x.move_last(axes));
  Cursor out(result.move_last(axes));
  for (std::int64_t left = result.size(); left > 0; left -= count) {
    for (ir::Literal& element : row) element = in.read();
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, [&](std::int64_t i, std::int64_t j) {
      return descending ? sorts_before(row[j], row[i]) : sorts_before(row[i], row[j]);
    });
    for (std::int64_t i = 0; i < count; ++i) out.write(ir::Literal::from_int(order[i]));
  }
}

}  // namespace weft::reference
