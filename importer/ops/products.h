#pragma once

#include "importer/call.h"

namespace weft::importer {

/// The attributes of a Conv.
inline constexpr std::string_view convolution_attributes =
    "auto_pad dilations group kernel_shape pads strides";

/// The convolution that those describe, without a bias.
Tensor convolve(const Call& c, const Tensor& x, const Tensor& filters);

}  // namespace weft::importer
