#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "lazy/record.h"

namespace weft::lazy {

/// Names an axis of an einsum: a letter, or for the axes of the ellipsis -1, -2 and so on from its end.
using Label = int;
/// A label for each axis of a tensor.
using Labels = std::vector<Label>;

/// The subscripts of an einsum, with nothing left implicit.
struct Equation {
  std::vector<Labels> operands;
  Labels output;  ///< Each occurs once here, and in some operand.
};

/// Reads `subscripts` for `operands`. Malformed ones are a ValueError, and those that do not fit an
/// operand's rank a ShapeError.
Equation parse_subscripts(std::string_view subscripts, std::span<const Tensor> operands);

/// For errors: "'i'" or "an axis of the ellipsis".
std::string describe_label(Label label);

}  // namespace weft::lazy
