#pragma once

#include "backends/gpu/source/functions.h"
#include "ir/op.h"

// Scalars as C, with the meanings that ir/ops.def gives. An operand may be repeated, so it is a name.
namespace weft::gpu {

/// A constant.
std::string literal_text(ir::Literal literal);
/// An Op::bitcast.
std::string bitcast_text(const std::string& x, DType from, DType to);
/// An Op::cast.
std::string cast_text(Functions& functions, const std::string& x, DType from, DType to);
/// Any other elementwise op, whose last operand has `dtype`.
std::string elementwise_text(Functions& functions, ir::Op op, DType dtype,
                             std::span<const std::string> operands);
/// An op of two operands, such as the one that a reduction combines with.
std::string binary_text(Functions& functions, ir::Op op, DType dtype, std::string a, std::string b);
/// A size or an index, as an i64.
std::string size_text(Functions& functions, const ir::Size& size, const ir::SymbolNamer& namer);

}  // namespace weft::gpu
