#pragma once

#include <llvm/Support/Error.h>

#include "ir/diagnostics.h"

namespace weft::cpu {

/// Throws LLVM's error, if it is one, as an internal error.
inline void check(llvm::Error error) {
  if (error) ir::internal_error("LLVM: " + llvm::toString(std::move(error)));
}

/// The value, or else the same.
template <class T>
T unwrap(llvm::Expected<T> expected) {
  check(expected.takeError());
  return std::move(*expected);
}

}  // namespace weft::cpu
