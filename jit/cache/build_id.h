#pragma once

#include <string>

namespace weft::jit {

/// The GNU build ID, in hexadecimal, of the loaded library or program that `address` lies in. It is a hash
/// that the linker took of the whole file. Empty if the file has none.
std::string build_id_at(const void* address);

}  // namespace weft::jit
