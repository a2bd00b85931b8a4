#pragma once

#include <cstdint>
#include <vector>

#include "lanes.h"

namespace weft::bench::by_hand {

/// An LSTM layer with packed weights. Threads share out its units, so each keeps its own weights in cache.
class Lstm {
 public:
  /// Packs `wx` and `wh`, which are [width, 4 * width], and `bias`.
  Lstm(std::int64_t width, const float* wx, const float* wh, const float* bias);

  /// Runs from a state of zeros. `xs` and `hs` are [steps, batch, width].
  void run(std::int64_t steps, std::int64_t batch, const float* xs, float* hs) const;

 private:
  std::int64_t width_;
  std::vector<Floats> wx_, wh_, bias_;
};

}  // namespace weft::bench::by_hand
