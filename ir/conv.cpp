#include "ir/conv.h"

namespace weft::ir {

ConvLayout ConvLayout::of(const Operation& conv) {
  const std::vector<std::int64_t>& ints = conv.ints;
  return {{Slide{ints[0], ints[1], ints[2]}, Slide{ints[3], ints[4], ints[5]}}, ints[6]};
}

Operation ConvLayout::operation() const {
  const auto& [down, across] = slides;
  return {.op = Op::conv,
          .ints = {down.stride, down.padding, down.dilation, across.stride, across.padding, across.dilation,
                   groups}};
}

}  // namespace weft::ir
