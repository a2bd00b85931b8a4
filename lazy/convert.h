#pragma once

#include <weft/dtype.h>

#include <cstddef>

namespace weft::lazy {

/// Converts `count` aligned elements in host memory, as ir::Literal::cast does. But a value that an integer
/// type cannot hold, once its fraction is dropped, is a ValueError.
void convert(const void* source, DType from, void* target, DType to, std::size_t count);

}  // namespace weft::lazy
