#include "backends/c_functions.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "ir/diagnostics.h"

namespace weft {
namespace libm {
namespace {

// This hides C's own, which writes its sign to a global.
double lgamma(double x) {
  int sign = 0;
  return ::lgamma_r(x, &sign);
}

double call(double (*function)(double), double a, double /*b*/) { return function(a); }
double call(double (*function)(double, double), double a, double b) { return function(a, b); }

using Row = std::pair<ir::Op, CFunction>;
#define WEFT_C_ROW(name, c) Row{ir::Op::name, {#c, [](double a, double b) { return call(c, a, b); }}},
constexpr std::array rows{WEFT_C_ROW(pow, pow) WEFT_C_ROW(remainder, fmod)
#define WEFT_FUNCTION(name, operands, cost, c, ...) WEFT_C_ROW(name, c)
#define WEFT_ROUNDING(name, c, ...) WEFT_C_ROW(name, c)
#include "ir/ops.def"
};
#undef WEFT_C_ROW

}  // namespace
}  // namespace libm

const CFunction& c_function(ir::Op op) {
  const auto* found = std::ranges::find(libm::rows, op, &libm::Row::first);
  ir::ensure(found != libm::rows.end(), "C has no function for an op");
  return found->second;
}

const CFunction* find_c_function(std::string_view name) {
  const auto* found =
      std::ranges::find(libm::rows, name, [](const libm::Row& row) { return row.second.name; });
  return found != libm::rows.end() ? &found->second : nullptr;
}

}  // namespace weft
