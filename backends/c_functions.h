#pragma once

#include <string_view>

#include "ir/op.h"

namespace weft {

/// A function of the C library on doubles.
struct CFunction {
  std::string_view name;
  double (*address)(double, double);  ///< A function of one operand ignores the second.
};

/// The function that the op table gives for `op`; pow for Op::pow, and C's own remainder, fmod, for
/// Op::remainder.
const CFunction& c_function(ir::Op op);
/// The same by its name, or null.
const CFunction* find_c_function(std::string_view name);

}  // namespace weft
