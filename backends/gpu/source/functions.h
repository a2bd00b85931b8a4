#pragma once

#include <set>
#include <string>

#include "ir/type.h"

namespace weft::gpu {

/// The type of an element in memory. A half is its bits.
std::string_view stored_type(DType dtype);
/// The type of a register.
std::string_view register_type(DType dtype);
/// The unsigned type in which arithmetic on the integer `dtype` wraps, or that holds the bits of a float.
std::string_view wrapping_type(DType dtype);

/// The functions that the kernels of one program call. Each is defined when it is first asked for.
class Functions {
 public:
  /// The name of the function `generic` for `dtype`.
  std::string name(std::string_view generic, DType dtype);
  /// The name of a function that combines its second argument into the element at its first, atomically.
  /// `combined` is the expression for the new value, in `old` and `x`.
  std::string atomic(std::string_view combine, DType dtype, std::string_view combined);

  /// Their definitions.
  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  std::set<std::string> defined_;
  std::string text_;
};

}  // namespace weft::gpu
