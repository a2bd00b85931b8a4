#pragma once

#include <vector>

#include "ir/conv.h"
#include "ir/expr.h"

// Convolutions in one to three dimensions, and their transposes, as formulas over Op::conv.
namespace weft::ir::formula {

/// How the window slides along each axis after the channels.
using Slides = std::vector<Slide>;

/// Slides filters [out, in / groups, window...] over [batch, in, extents...].
Expr convolve(Expr images, Expr filters, const Slides& slides, std::int64_t groups);

/// The transpose of that as a function of images with these `extents`, applied to `x`. It multiplies no zeros
/// between the pixels or the taps, but fills a symbolic window up to whole strides.
Expr convolve_transposed(Expr x, Expr filters, const Slides& slides, std::int64_t groups,
                         const Shape& extents);

}  // namespace weft::ir::formula
