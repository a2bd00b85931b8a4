#pragma once

#include <span>
#include <string>
#include <vector>

#include "ir/literal.h"

// NumPy's text for numbers, with its default print options.
namespace weft::lazy {

/// The only element of a tensor of rank 0, with all the digits that it needs.
std::string format_scalar(ir::Literal element);

/// The elements that an array shows, of which there is at least one. They share one notation and one
/// width, so that their columns line up.
std::vector<std::string> format_elements(std::span<const ir::Literal> elements);

}  // namespace weft::lazy
