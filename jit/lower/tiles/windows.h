#pragma once

#include "ir/conv.h"
#include "jit/lower/tiles/tile_loops.h"

// Where a tiled_conv reads its images. All distances are in elements of the dense images.
namespace weft::jit {

/// The taps of a window, in the order of a panel, as lines along which the images are read with one step.
/// A line lies wholly inside the image or wholly in the padding.
struct Taps {
  /// For a tiled_conv with this layout and operands of these shapes.
  Taps(const ir::ConvLayout& layout, const ir::Shape& images, const ir::Shape& panels);

  /// From the start of the window to that of a line.
  [[nodiscard]] ir::Size start_of(const ir::Size& line) const;

  ir::Size rows;          ///< Of the window.
  ir::Size lines_in_row;  ///< 1, or one for each column.
  ir::Size length;        ///< Of a line, in taps.
  ir::Size step;          ///< Between two taps of a line.
  ir::Size line_step;     ///< Between two lines of a row.
  ir::Size row_step;      ///< Between two rows.
};

/// Local arrays that list, for each line of taps, the pixels of a block at which it is inside the image.
/// Tiles take their pixels from these, so they neither multiply the padding nor divide to find a window.
/// Without padding, all lines share one list.
class WindowLists {
 public:
  /// For a tiled_conv of `images` that gives `result`. All arguments must outlive the object.
  WindowLists(kernel::Builder& builder, TileLoops& loops, const ir::ConvLayout& layout, const Taps& taps,
              const ir::Shape& images, const ir::Shape& result);

  /// Whether each line has a list of its own.
  [[nodiscard]] bool differ_by_line() const;

  /// Appends the making of the lists for `pixels`, which are at most `most`, and read the channels of `set`.
  /// Each is filled up to whole tiles with a spare pixel, whose number is `pixels.length`.
  void make(const Stretch& pixels, const ir::Size& set, std::int64_t most, std::int64_t tile_height);

  /// The number of entries for `line`, less the spare ones.
  ir::Size count(const ir::Size& line);
  /// Where the window of an entry starts, which may be before the images do.
  ir::Size start(const ir::Size& line, const ir::Size& entry) { return read(starts_, position(line, entry)); }
  /// The number of an entry's pixel within the block.
  ir::Size pixel(const ir::Size& line, const ir::Size& entry) { return read(pixels_, position(line, entry)); }

 private:
  [[nodiscard]] ir::Size position(const ir::Size& line, const ir::Size& entry) const;
  ir::Size read(int array, const ir::Size& index);
  void write(const ir::Size& line, const ir::Size& entry, const ir::Size& start, const ir::Size& pixel);
  void add_where_inside(const ir::Size& top, const ir::Size& left, const ir::Size& start,
                        const ir::Size& pixel);

  kernel::Builder& builder_;
  TileLoops& loops_;
  const ir::ConvLayout& layout_;
  const Taps& taps_;
  const ir::Shape& images_;
  const ir::Shape& result_;
  ir::Size block_pixels_;
  std::int64_t room_ = 0;  // In each list.
  int starts_ = -1;
  int pixels_ = -1;
  int counts_ = -1;
};

}  // namespace weft::jit
