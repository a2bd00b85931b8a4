#pragma once

#include <array>
#include <compare>
#include <span>
#include <vector>

#include "backends/onednn/pixel_layout.h"
#include "ir/conv.h"

namespace weft::onednn {

/// A tile along the height or the width.
struct TileAxis {
  std::int64_t input = 0;   ///< The pixels that it reads.
  std::int64_t before = 0;  ///< The padding before them.
  std::int64_t after = 0;   ///< The padding after them.
  std::int64_t output = 0;  ///< The pixels that it writes.
  std::int64_t window = 0;
  std::int64_t stride = 0;
  std::int64_t dilation = 0;

  auto operator<=>(const TileAxis&) const = default;
};

/// All that the code for a tile depends on.
struct TileShape {
  std::int64_t groups = 0;
  std::int64_t in = 0;   ///< Channels in each group.
  std::int64_t out = 0;  ///< Likewise.
  TileAxis down;
  TileAxis across;

  auto operator<=>(const TileShape&) const = default;
};

/// A rectangle of one image's result, in a block of its channels. It is a convolution of its own. On
/// a symbolic axis it may reach beyond the edges, where it reads zeros and its results are dropped.
struct ConvTile {
  TileShape shape;
  Corner image;                    ///< The first that it reads.
  Corner result;                   ///< The first that it writes.
  std::int64_t filter_offset = 0;  ///< In elements.
};

/// The tiles of one image.
struct ConvTiling {
  std::vector<ConvTile> tiles;  ///< Rectangle by rectangle.
  std::int64_t blocks = 0;      ///< The tiles in each rectangle.
  std::vector<TileShape>
      shapes;  ///< Those of the tiles at this and at any other value of the symbolic sizes.
};

/// Which of an image's height and width are symbolic.
using SymbolicAxes = std::array<bool, 2>;

/// Cuts a convolution, none of whose three shapes is empty, into tiles that fit the L2 cache and have only a
/// few shapes. Neither the batch nor the number of threads has a say, so they change no bit of the result
/// and never call for new code. Nor does a symbolic axis, which is covered with tiles of fixed lengths.
ConvTiling cut_conv(const ir::ConvLayout& layout, SymbolicAxes symbolic, std::span<const std::int64_t> images,
                    std::span<const std::int64_t> filters, std::span<const std::int64_t> result);

}  // namespace weft::onednn
