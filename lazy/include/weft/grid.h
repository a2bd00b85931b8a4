#pragma once

#include <weft/tensor.h>

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

// Ops on values that are sampled along axes, as NumPy defines them.
namespace weft {

// ---- Coordinates, margins and windows ----

/// Which axes the first two vectors of a meshgrid run along: 1 and 0, as x and y do, or 0 and 1.
enum class Indexing : std::uint8_t { xy, ij };
/// The options of meshgrid.
struct MeshgridOptions {
  Indexing indexing = Indexing::xy;  ///< The order of the first two axes.
  bool sparse = false;               ///< Leaves each result with length 1 along the axes of the others.
};
/// Each of `vectors` along an axis of its own, and repeated along those of the others. Each keeps its type.
std::vector<Tensor> meshgrid(const std::vector<Tensor>& vectors, MeshgridOptions options = {},
                             SourceLine line = SourceLine::current());
/// The same for two, as in `auto [xs, ys] = meshgrid(x, y)`.
std::pair<Tensor, Tensor> meshgrid(TensorRef x, TensorRef y, MeshgridOptions options = {});

/// What follows the elements a b c in a padding.
enum class PadMode : std::uint8_t {
  edge,       ///< c c c c
  reflect,    ///< b a b c
  symmetric,  ///< c b a a
  wrap        ///< a b c a
};
/// Lengthens `axis` at both ends with elements of `x`, by any amount. To lengthen an empty axis is a
/// ShapeError.
Tensor pad(TensorRef x, Axis axis, const Dim& before, const Dim& after, PadMode mode);

/// How sliding_window_view slides its window.
struct WindowOptions {
  int stride = 1;    ///< From one window to the next.
  int dilation = 1;  ///< From one element of a window to the next.
};
/// All windows of `length` that fit along `axis`, which then counts them. A new last axis runs within each.
/// Nothing is copied. An empty window, or one that does not fit, is a ShapeError.
Tensor sliding_window_view(TensorRef x, const Dim& length, Axis axis = -1, WindowOptions options = {});
/// The same with a length for each of several axes, and as many new last axes.
Tensor sliding_window_view(TensorRef x, const Shape& lengths, const Axes& axes, WindowOptions options = {});

// ---- Differences and integrals ----

/// The options of diff.
struct DiffOptions {
  int n = 1;      ///< How many times the differences are taken.
  int axis = -1;  ///< Along which axis.
  /// Joined to the front first. A number or a tensor of rank 0 makes one position.
  std::optional<Operand> prepend{};
  std::optional<Operand> append{};  ///< Likewise, to the back.
};
/// Each element less the one before it. For bools, whether they differ.
Tensor diff(TensorRef x, const DiffOptions& options = {});

/// The options of trapezoid.
struct TrapezoidOptions {
  /// The positions of the samples: a vector, or a tensor of the rank of `y` that broadcasts with it.
  std::optional<Tensor> x{};
  Operand dx = 1;  ///< Without positions, the distance between two samples.
  int axis = -1;   ///< The axis that is integrated over.
};
/// The integral of the samples `y` by the trapezoidal rule. Bools and integers give f32.
Tensor trapezoid(TensorRef y, const TrapezoidOptions& options = {});
/// The same along the last axis, at the positions `x`.
Tensor trapezoid(TensorRef y, TensorRef x);

// ---- Convolution of vectors ----

/// Which shifts of two vectors, of lengths n >= m, give a result.
enum class ConvolveMode : std::uint8_t {
  full,  ///< The n + m - 1 at which they overlap.
  same,  ///< The middle n of those.
  valid  ///< The n - m + 1 at which one covers the other.
};
/// Element k is the sum of a[i] * v[k - i]. The types promote, and two bools are a TypeError. An empty vector
/// is a ShapeError.
Tensor convolve(TensorRef a, const Tensor& v, ConvolveMode mode = ConvolveMode::full);
/// The sums of a[i + k] * conj(v[i]), for ascending k. Otherwise as convolve.
Tensor correlate(TensorRef a, const Tensor& v, ConvolveMode mode = ConvolveMode::valid);

}  // namespace weft
