#pragma once

#include "ir/text/module.h"
#include "ir/text/size_reader.h"

// The two statements that hold elements. Their type comes last, so each goes back to read those.
namespace weft::ir {

/// Reads `value : type`, which follows the word `full`.
Operation read_full(Scanner& scanner, SizeReader& sizes);

/// Reads `constant [elements] : type`, or the same with a key of `store` for the list.
std::pair<Constant, Type> read_constant(Scanner& scanner, SizeReader& sizes, const ConstantStore& store,
                                        const FunctionStore& functions);

}  // namespace weft::ir
