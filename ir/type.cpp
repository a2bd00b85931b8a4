#include "ir/type.h"

#include <algorithm>
#include <array>
#include <ostream>

namespace weft {

std::ostream& operator<<(std::ostream& out, DType dtype) { return out << ir::name(dtype); }

namespace ir {

std::string_view name(DType dtype) {
  static constexpr std::array names{"bool", "u8",  "i8",  "i16",  "i32", "u32",
                                    "i64",  "u64", "f16", "bf16", "f32", "f64"};
  return names.at(static_cast<std::size_t>(dtype));
}

std::string to_string(const Type& type, const SymbolNamer& namer) {
  std::string text = std::string(name(type.dtype)) + "[";
  for (int axis = 0; axis < type.rank(); ++axis)
    text += (axis > 0 ? "," : "") + to_string(type.shape[axis], namer);
  return text + "]";
}

std::string describe(const Type& type) {
  Type actual = type;
  for (Size& size : actual.shape) size = size.value();
  return actual == type ? to_string(type) : to_string(actual) + " (" + to_string(type) + ")";
}

}  // namespace ir
}  // namespace weft
