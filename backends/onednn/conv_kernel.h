#pragma once

#include <cstddef>
#include <memory>
#include <string>

#include "backends/onednn/conv_tiles.h"

namespace weft::onednn {

/// oneDNN's convolution for one shape of tile, with the copies to and from the layouts that it chose.
/// Any number of threads may use it at once, each with a workspace of its own. Workspaces and packed
/// filters must start on a cache line.
class ConvKernel {
 public:
  /// The kernel for `shape`, which is made unless it is among the last budgets.primitives used.
  static std::shared_ptr<const ConvKernel> find(const TileShape& shape);

  virtual ~ConvKernel() = default;

  /// oneDNN's name for the code that convolves, such as "jit:avx2".
  [[nodiscard]] virtual std::string implementation() const = 0;
  /// Text that is the same for two kernels only if pack() is.
  [[nodiscard]] virtual const std::string& filter_layout() const = 0;
  /// The size of packed filters.
  [[nodiscard]] virtual std::int64_t packed_bytes() const = 0;
  /// The size of a workspace.
  [[nodiscard]] virtual std::int64_t workspace_bytes() const = 0;

  /// Copies a tile's filters into the order in which run() reads them.
  virtual void pack(const float* filters, std::byte* packed) const = 0;
  /// Copies a tile's part of an image into the workspace, where it stays through any number of runs.
  virtual void load(const ImagePart& image, std::byte* workspace) const = 0;
  /// Convolves what was loaded, and writes the tile's part of the result.
  virtual void run(const std::byte* packed, std::byte* workspace, const ImagePart& result) const = 0;
};

/// What all convolutions of this process have cost besides their arithmetic.
struct ConvCounts {
  std::int64_t kernels_made = 0;
  std::int64_t filters_packed = 0;  ///< Calls of ConvKernel::pack.
};
/// The counts so far.
ConvCounts conv_counts();

}  // namespace weft::onednn
