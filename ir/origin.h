#pragma once

#include <weft/error.h>

#include <string>
#include <string_view>

namespace weft::ir {

/// Where an operation came from. It is no part of a cache key.
struct Origin {
  SourceLine line{};
  std::string_view call{};  ///< The public function that recorded it.
  /// The position of the recorded op among those of its evaluation. A cached plan reports this, and the
  /// call that ran the plan finds its own line by it.
  int position = -1;
  const char* choice = nullptr;  ///< For dumps: how a pass chose to run the recorded op, and why. A literal.
};

/// Such as "softmax at model.cpp:12".
std::string to_string(const Origin& origin);

}  // namespace weft::ir
