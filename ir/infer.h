#pragma once

#include "ir/graph.h"
#include "ir/size/guards.h"

namespace weft::ir {

class Assumptions;

/// The types of an op's operands, each of which outlives the call that it is passed to.
using OperandTypes = std::span<const Type* const>;

/// The type rule of every op: the types of its results. Whatever it needs to know about sizes it asks
/// of `guards`. Throws ShapeError or TypeError, blaming the current CallSite, with the actual shapes.
std::vector<Type> infer(const Operation& operation, OperandTypes operands, Guards& guards);
/// The same where symbols have no values. The operation has passed verify_operands.
std::vector<Type> infer(const Operation& operation, OperandTypes operands, Assumptions& assumptions);
/// The same for an op that has one result, and no region but the function of a call.
Type infer_single(const Operation& operation, OperandTypes operands, Guards& guards);

/// The shape that the operands broadcast to. An axis is stretched only if it is the constant 1 once
/// resolved; two sizes that are equal now, even at 1, are assumed to stay equal.
Shape broadcast_shapes(OperandTypes operands, Guards& guards);

/// Whether the two shapes have one rank and equal sizes.
bool same_shape(std::span<const Size> a, std::span<const Size> b, Guards& guards);

/// The types that each region of a loop, a cond or a map receives.
std::vector<Type> body_parameters(const Operation& operation, OperandTypes operands);

/// Replaces the symbols of a called function by the sizes that `call`, which must outlive it, passes.
Substitution bind_symbols(const Operation& call);

}  // namespace weft::ir
