#pragma once

#include <array>

#include "ir/graph.h"

namespace weft::ir {

/// How a window slides along one axis.
struct Slide {
  std::int64_t stride = 1;
  std::int64_t padding = 0;  ///< On each side.
  std::int64_t dilation = 1;

  /// From the first element of a window to its last, both included.
  [[nodiscard]] Size span(const Size& window) const { return (window - 1) * dilation + 1; }
  /// How many windows fit into `extent` and its padding, provided that one does.
  [[nodiscard]] Size count(const Size& extent, const Size& window) const {
    return floor_div(extent + 2 * padding - span(window), stride) + 1;
  }
  /// The Op::window that slides so along `axis` of an operand that is already padded.
  [[nodiscard]] Operation windows(int axis, const Size& window) const {
    return {.op = Op::window, .ints = {axis, stride, dilation}, .sizes = {window}};
  }
};

/// The `ints` of an Op::conv, by name.
struct ConvLayout {
  std::array<Slide, 2> slides{};  ///< Along the height and the width.
  std::int64_t groups = 1;

  /// Reads them from a conv.
  static ConvLayout of(const Operation& conv);
  /// The conv with this layout.
  [[nodiscard]] Operation operation() const;
};

}  // namespace weft::ir
