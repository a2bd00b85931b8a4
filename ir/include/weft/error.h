#pragma once

#include <cstdint>
#include <stdexcept>

namespace weft {

/// The base of everything that weft throws. The message reads "file:line: op: cause".
struct Error : std::runtime_error {
  using std::runtime_error::runtime_error;
};
/// Shapes or axes that do not fit. Thrown where the op is called.
struct ShapeError : Error {
  using Error::Error;
};
/// An element type that the op does not take. Thrown where the op is called.
struct TypeError : Error {
  using Error::Error;
};
/// A bad option or number, such as an integer division by zero.
struct ValueError : Error {
  using Error::Error;
};
/// An index outside its axis. Thrown on evaluation where the index is data.
struct IndexError : Error {
  using Error::Error;
};
/// A traced value that is read inside its body, or used outside it.
struct TraceError : Error {
  using Error::Error;
};
/// A file that is missing, damaged or cannot be written.
struct FormatError : Error {
  using Error::Error;
};
/// A stated limit, or memory, is exceeded.
struct LimitError : Error {
  using Error::Error;
};
/// A device that is missing, or tensors on different devices.
struct DeviceError : Error {
  using Error::Error;
};
/// A trace or a compile that a NoCompiles guard forbids, or a failure inside LLVM.
struct CompileError : Error {
  using Error::Error;
};
/// What a check that WEFT_CHECK asks for has found.
struct CheckError : Error {
  using Error::Error;
};

/// A place in the user's program. Functions take one as a defaulted last argument, for errors and dumps.
struct SourceLine {
  const char* file = nullptr;  ///< Has static lifetime; null where the place is unknown.
  std::int32_t line = 0;       ///< Counts from 1.

  /// As a default argument, the place of the call.
  static constexpr SourceLine current(const char* file = __builtin_FILE(),
                                      std::int32_t line = __builtin_LINE()) noexcept {
    return {file, line};
  }
};

}  // namespace weft
