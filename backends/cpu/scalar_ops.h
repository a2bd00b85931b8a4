#pragma once

#include <llvm/IR/IRBuilder.h>

#include <span>

#include "backends/cpu/vector_unit.h"
#include "ir/op.h"

// The elementwise ops as LLVM IR. Each works on scalars and on fixed vectors of any length, and gives
// the same bits for an element whatever the length and whatever the other lanes hold.
namespace weft::cpu {

/// Where elementwise ops are emitted, and for what machine.
struct OpContext {
  llvm::IRBuilder<>& builder;  ///< At the end of a block. An op may add blocks, and then ends in the last.
  VectorUnit unit;
};

/// How an element is held in a register: bool as i1, f16 and bf16 as their bits in an i16.
llvm::Type* register_type(llvm::LLVMContext& context, DType dtype);

/// Emits Op::cast.
llvm::Value* emit_cast(const OpContext& context, llvm::Value* value, DType from, DType to);

/// The element whose ir::Literal has these `bits`: those of an f64 for any float, and otherwise of an i64.
llvm::Value* emit_from_bits(const OpContext& context, llvm::Value* bits, DType dtype);

/// Emits any other elementwise op on operands of one length. `dtype` is the last operand's, and is a
/// half type only for copy and where. No input traps or makes poison: an integer divisor of 0 gives an
/// arbitrary value, and the kernel reports it separately.
llvm::Value* emit_elementwise(const OpContext& context, ir::Op op, DType dtype,
                              std::span<llvm::Value* const> operands);

/// The address of an external function that those above call by `name`, or null if it is none of theirs.
void* find_math_function(const char* name);

}  // namespace weft::cpu
