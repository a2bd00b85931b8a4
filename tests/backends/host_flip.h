#pragma once

#include <weft/weft.h>

#include <algorithm>
#include <vector>

namespace weft::testing {

/// flip(x) as a user's op, for any dtype.
inline const HostOp& host_flip() {
  const auto reverse = [](HostInputs in, HostOutputs out) {
    std::int64_t count = 1;
    for (const std::int64_t extent : in[0].shape()) count *= extent;
    const auto from = in[0].bytes();
    const std::int64_t width = std::ssize(from) / std::max<std::int64_t>(count, 1);
    for (std::int64_t i = 0; i < count; ++i)
      std::copy_n(from.begin() + i * width, width, out[0].bytes().end() - (i + 1) * width);
  };
  const auto gradient = [](const std::vector<Tensor>& cotangents, const std::vector<Tensor>&,
                           const std::vector<Tensor>&) { return std::vector{flip(cotangents[0])}; };
  static const HostOp op("flip", [](const TensorTypes& in) { return in; }, reverse, {.gradient = gradient});
  return op;
}

}  // namespace weft::testing
