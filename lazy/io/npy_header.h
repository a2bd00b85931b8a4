#pragma once

#include <string>

#include "ir/type.h"
#include "lazy/io/file.h"

namespace weft::lazy {

/// What a .npy file says before its elements.
struct NpyHeader {
  ir::Type type;               ///< Its sizes are constants, and its bytes can be counted in an i64.
  bool fortran_order = false;  ///< The first axis varies fastest.
  bool swapped = false;        ///< The byte order is not the host's.
};

/// Reads a header of version 1, 2 or 3, leaving `file` at the first element.
NpyHeader read_npy_header(Input& file);

/// All that goes before the elements of `type`, if they are row-major and in the host's byte order.
/// A dtype that the format lacks is a TypeError.
std::string format_npy_header(const ir::Type& type);

}  // namespace weft::lazy
