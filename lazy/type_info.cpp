#include <weft/type_info.h>

#include <cmath>
#include <numeric>

#include "lazy/ops/promote.h"

namespace weft {
namespace {

// The bits of magnitude that are exact.
int exact_digits(DType dtype) {
  if (dtype == bool_) return 1;
  return ir::is_integer(dtype) ? ir::info(dtype).bits - (ir::is_signed_integer(dtype) ? 1 : 0)
                               : ir::info(dtype).digits;
}

}  // namespace

FloatInfo finfo(DType dtype, SourceLine line) {
  const ir::CallSite site("finfo", line);
  if (!ir::is_inexact(dtype))
    ir::fail<TypeError>("needs a floating or complex type, but got {}", ir::name(dtype));
  const DType part = ir::real_type(dtype);
  return {part, ir::info(part).bits, std::ldexp(1.0, 1 - exact_digits(part)), ir::greatest_finite(part),
          ir::least_normal(part)};
}

IntegerInfo iinfo(DType dtype, SourceLine line) {
  const ir::CallSite site("iinfo", line);
  if (!ir::is_integer(dtype)) ir::fail<TypeError>("needs an integer type, but got {}", ir::name(dtype));
  return {ir::info(dtype).bits, ir::lowest(dtype).bits, static_cast<std::uint64_t>(ir::highest(dtype).bits)};
}

bool isdtype(DType dtype, TypeKind kind) {
  switch (kind) {
    case TypeKind::boolean:
      return dtype == bool_;
    case TypeKind::signed_integer:
      return ir::is_signed_integer(dtype);
    case TypeKind::unsigned_integer:
      return ir::is_integer(dtype) && !ir::is_signed_integer(dtype);
    case TypeKind::integral:
      return ir::is_integer(dtype);
    case TypeKind::real_floating:
      return ir::is_float(dtype);
    case TypeKind::complex_floating:
      return ir::is_complex(dtype);
    case TypeKind::numeric:
      break;
  }
  return dtype != bool_;
}

DType result_type(const std::vector<DType>& dtypes, SourceLine line) {
  const ir::CallSite site("result_type", line);
  if (dtypes.empty()) ir::fail<ValueError>("needs 1 type or more, but got none");
  return std::accumulate(dtypes.begin(), dtypes.end(), bool_, lazy::promote);
}

bool can_cast(DType from, DType to) {
  if (exact_digits(from) > exact_digits(to) || (ir::is_complex(from) && !ir::is_complex(to))) return false;
  if (ir::is_inexact(from)) return ir::is_inexact(to) && ir::greatest_finite(from) <= ir::greatest_finite(to);
  return !ir::is_signed_integer(from) || ir::is_signed_integer(to) || ir::is_inexact(to);
}

}  // namespace weft
