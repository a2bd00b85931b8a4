#include "ir/conv.h"

namespace weft::ir {

ConvLayout ConvLayout::of(const Operation& conv) {
  const auto slide = [&](int i) { return Slide{conv.strides()[i], conv.paddings()[i], conv.dilations()[i]}; };
  return {{slide(0), slide(1)}, conv.groups()};
}

Operation ConvLayout::operation() const {
  const auto& [down, across] = slides;
  return {.op = Op::conv,
          .ints = {down.stride, across.stride, down.padding, across.padding, down.dilation, across.dilation,
                   groups}};
}

}  // namespace weft::ir
