#pragma once

#include <string>
#include <string_view>

#include "backends/cpu/math/expr.h"

// Calls out of generated code. Operands and result are all f32 or all f64, and of one length.
namespace weft::cpu::math {

/// Calls the pure function `symbol`, which takes and returns whole vector registers, once for each
/// register's worth of lanes. `trailing` are further arguments, the same for every call.
Expr call_by_register(std::string_view symbol, llvm::ArrayRef<Expr> operands,
                      llvm::ArrayRef<llvm::Value*> trailing = {});

/// `op` over its whole range, by the intrinsic or the function of SLEEF that its row names.
Expr call_library(ir::Op op, llvm::ArrayRef<Expr> operands);

/// The version of SLEEF that weft was built with.
std::string sleef_version();
/// Which of SLEEF's builds that calls, on `unit`.
std::string sleef_variant(VectorUnit unit);

/// c_function(op) in f64, one lane at a time. It is slow, and meant for rare operands.
Expr call_libm(ir::Op op, llvm::ArrayRef<Expr> operands);

}  // namespace weft::cpu::math
