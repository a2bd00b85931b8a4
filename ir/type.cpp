#include "ir/type.h"

#include <algorithm>
#include <cmath>
#include <ostream>

#include "ir/diagnostics.h"

namespace weft {

std::ostream& operator<<(std::ostream& out, DType dtype) { return out << ir::name(dtype); }

namespace ir {

static_assert(std::ranges::all_of(dtype_table, [](const DTypeInfo& row) { return &row == &info(row.dtype); }),
              "dtypes.def must follow the order of DType");

// As a switch, this does not compile while a type lacks its row.
std::string_view name(DType dtype) {
  switch (dtype) {
#define WEFT_DTYPE(name, text, ...) \
  case name:                        \
    return text;
#include "ir/dtypes.def"
#undef WEFT_DTYPE
  }
  internal_error("not a dtype");
}

double least_normal(DType floating) {
  const DTypeInfo& row = info(real_type(floating));
  return std::ldexp(1.0, 2 - (1 << (row.bits - row.digits - 1)));
}

double greatest_finite(DType floating) {
  return (4 - std::ldexp(4.0, -info(floating).digits)) / least_normal(floating);
}

std::string to_string(const Type& type, const SymbolNamer& namer) {
  std::string text = std::string(name(type.dtype)) + "[";
  for (int axis = 0; axis < type.rank(); ++axis)
    text += (axis > 0 ? "," : "") + to_string(type.shape[axis], namer);
  return text + "]";
}

std::string describe(const Type& type) {
  Type actual = type;
  for (Size& size : actual.shape) size = size.value();
  return actual == type ? to_string(type) : to_string(actual) + " (" + to_string(type) + ")";
}

}  // namespace ir
}  // namespace weft
