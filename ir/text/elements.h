#pragma once

#include "ir/literal.h"

// Elements as text, exact to the bit and the same in any locale.
namespace weft::ir {

/// The element at `address`. A NaN other than `nan` and `-nan` shows its bits, as in 0x7fc00001.
std::string element_text(const std::byte* address, DType dtype);
/// The element that storing `literal` gives.
std::string element_text(Literal literal);

/// Writes the element that `text` spells to `address`. False if it spells none that `dtype` can hold.
bool read_element(std::string_view text, DType dtype, std::byte* address);

}  // namespace weft::ir
