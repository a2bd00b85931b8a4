// A convolution is a product of matrices whose rows are the windows, read where they lie. Its loops are:
//
//   sets, blocks of pixels, blocks of filters          the grid
//     pixels                                           lists of their windows
//     panels of filters
//       runs of taps                                   a panel's part of one stays in L1
//         tiles of pixels
//           lanes over the panel, and taps within      a sum for each pixel, in registers
//     pixels, and lanes over the filters               the rest of the group, on sums that are in cache
//
// Pixels are numbered through the whole batch, and a spare one fills up the last tile, so a tile has no edge
// case at any size. An element is summed in the same order whatever the blocks and threads are.
#include "jit/lower/tiles/convolution.h"

#include <algorithm>

#include "ir/conv.h"
#include "jit/fusion/strided_view.h"
#include "jit/fusion/work.h"
#include "jit/lower/tiles/finish.h"
#include "jit/lower/tiles/tile_loops.h"
#include "jit/lower/tiles/windows.h"
#include "jit/target/partition.h"

namespace weft::jit {
namespace {

using ir::Op;
using ir::Size;
using kernel::Reg;

constexpr std::int64_t most_tiles_in_block = 16;
constexpr std::int64_t widest_block_lines = 4;
// Of all its panels: enough to pay for listing its windows.
constexpr double taps_in_block = 4608;
constexpr std::int64_t run_of_taps_bytes = 1536;

// Six pixels of sums fill three quarters of the registers. A panel of one register needs eight, to keep two
// multiply-add pipes busy through a latency of four cycles.
std::int64_t pixels_in_tile(const Size& pixels, std::int64_t registers_across) {
  return ir::even_share(pixels, registers_across == 1 ? 8 : 6);
}

class ConvolutionLowering {
 public:
  ConvolutionLowering(kernel::Builder& builder, const ir::Graph& graph, const Group& group,
                      Placement placement, const Machine& machine, const PlaceOf& place_of)
      : builder_(builder),
        graph_(graph),
        group_(group),
        conv_(group.nests.front()),
        loops_(builder, placement),
        place_of_(place_of),
        layout_(ir::ConvLayout::of(conv_.node->operation)),
        images_(graph.type(whole(0).value).shape),
        panels_(graph.type(conv_.node->operands[1]).shape),
        result_(graph.type(conv_.value()).shape),
        dtype_(graph.type(conv_.value()).dtype),
        lanes_(machine.lanes(ir::byte_width(dtype_))),
        taps_(layout_, images_, panels_),
        windows_(builder, loops_, layout_, taps_, images_, result_),
        depth_(terms_of_sum(graph, *conv_.node)),
        pixels_(ir::product(std::span(result_).first(3))),
        panel_width_(panels_.back().constant()),
        tile_height_(pixels_in_tile(pixels_, panel_width_ / lanes_)) {
    const std::int64_t bytes = ir::byte_width(dtype_);
    size_blocks(machine, placement);
    within_line_ = Partition::evenly(taps_.length, run_of_taps_bytes / bytes);
    lines_ =
        Partition::evenly(taps_.rows * taps_.lines_in_row,
                          windows_.differ_by_line() ? 1 : run_of_taps_bytes / bytes / within_line_.length);
  }

  Size run() {
    const Partition pixels{pixels_, height_};
    const Partition filters{result_[filter_axis], width_};
    // The larger operand passes through the cache once, and the smaller one again and again.
    const bool filters_first = ir::nominal(ir::product(panels_)) > ir::nominal(ir::product(images_));
    loops_.blocks(result_[set_axis], [&](const Size& set) {
      set_ = set;
      loops_.blocks((filters_first ? filters : pixels).count(), [&](const Size& i) {
        loops_.blocks((filters_first ? pixels : filters).count(), [&](const Size& j) {
          block(pixels[filters_first ? j : i], filters[filters_first ? i : j]);
        });
      });
    });
    Size cost = depth_;
    for (const LoopNest& nest : group_.nests) cost = cost + nest.cost + 1;
    return ir::in_first_block(ir::min(pixels_, height_)) * cost * (width_ / lanes_);
  }

 private:
  enum ResultAxis : std::uint8_t { image_axis, down_axis, across_axis, set_axis, filter_axis };

  // A part of some lines of the taps in one panel, and how many tiles multiply it.
  struct Run {
    Size panel;
    Stretch lines;
    Stretch within_line;
    Size tiles;
  };

  void size_blocks(const Machine& machine, Placement placement) {
    const double cost = ir::nominal(ir::product(result_)) * ir::nominal(depth_) / lanes_;
    const double tasks = placement == Placement::own_kernel ? wanted_tasks(cost, machine) : 1;
    const std::int64_t widest =
        std::min(panel_width_ * static_cast<std::int64_t>(taps_in_block / std::max(ir::nominal(depth_), 1.0)),
                 widest_block_lines * machine.line_bytes / ir::byte_width(dtype_));
    const std::vector<std::int64_t> block =
        cut_results({{pixels_, tile_height_, most_tiles_in_block * tile_height_},
                     {result_[filter_axis], panel_width_, widest}},
                    tasks / ir::nominal(result_[set_axis]));
    height_ = block.front();
    width_ = block.back();
  }

  // An operand may be a block of a batch or of the taps, and is then read where it lies.
  [[nodiscard]] Element whole(int operand) const {
    return through_slices(graph_, conv_.node->operands[operand]);
  }

  // Where the element lies that is `position` behind an operand's first.
  [[nodiscard]] Place locate(int operand, const Size& position) const {
    const ir::Value stored = conv_.elements[operand].value;
    const ir::Shape flat{graph_.type(stored).elements()};
    const Place place = place_of_(stored).reshaped(graph_.type(stored).shape, flat);
    const Element first = whole(operand);
    return {place.memory,
            place.at({ir::flat_offset(first.index, graph_.type(first.value).shape) + position}, flat)};
  }

  Reg load(const Place& element) { return builder_.load(element.memory, element.offset); }

  [[nodiscard]] bool is_one_run() const {
    return lines_.count() == 1 && within_line_.count() == 1 && !windows_.differ_by_line();
  }

  void block(const Stretch& pixels, const Stretch& filters) {
    windows_.make(pixels, set_, height_, tile_height_);
    sums_ = builder_.local(dtype_, (height_ + 1) * width_);
    if (!is_one_run()) {
      loops_.in_lanes("i", (pixels.length + 1) * width_, (height_ + 1) * width_, lanes_,
                      [&](const Size& i) { builder_.store(sums_, i, builder_.number(0, dtype_)); });
    }
    const Size panels = ir::ceil_div(filters.length, panel_width_);
    loops_.serial("panel", panels, width_ / panel_width_, [&](const Size& panel) {
      loops_.stretches("lines", lines_, [&](const Stretch& lines) {
        const Size tiles = ir::ceil_div(windows_.count(lines.begin), tile_height_);
        loops_.stretches("run", within_line_, [&](const Stretch& within_line) {
          const Run run{ir::floor_div(filters.begin, panel_width_) + panel, lines, within_line, tiles};
          loops_.serial("tile", tiles, height_ / tile_height_,
                        [&](const Size& tile) { multiply_tile(run, tile, panel * panel_width_); });
        });
      });
    });
    finish(pixels, filters);
  }

  void multiply_tile(const Run& run, const Size& tile, const Size& first_column) {
    std::vector<Size> windows(tile_height_);
    for (std::int64_t i = 0; i < tile_height_; ++i)
      windows[i] = windows_.start(run.lines.begin, tile * tile_height_ + i);
    const Size all_taps = ir::product(std::span(graph_.type(whole(1).value).shape).subspan(2, 3));
    const Size first_tap =
        (set_ * panels_[1] + run.panel) * all_taps + run.lines.begin * taps_.length + run.within_line.begin;
    const Size taps = run.lines.length * run.within_line.length;
    // The tiles take turns to fetch the next run's weights, which may be in no cache.
    const Size fetched = ir::ceil_div(panel_width_, run.tiles);
    const Size first_fetched = (first_tap + taps) * panel_width_ + tile * taps * fetched;
    loops_.in_lanes("lane", lanes_, lanes_, lanes_, [&](const Size& lane) {
      TileLoops::Sums sums(tile_height_ * panel_width_ / lanes_, builder_.number(0, dtype_));
      loops_.fold("line", run.lines.length, sums, [&](const Size& line) {
        loops_.fold("tap", run.within_line.length, sums, [&](const Size& tap) {
          const Size done = line * taps_.length + tap;
          const Place ahead = locate(1, first_fetched + done * fetched);
          builder_.add({kernel::Prefetch{ahead.memory, ahead.offset}});
          const Size offset =
              taps_.start_of(run.lines.begin + line) + (run.within_line.begin + tap) * taps_.step;
          multiply_tap(windows, offset, run.panel, first_tap + done, lane, sums);
        });
      });
      auto sum = sums.begin();
      for (std::int64_t i = 0; i < tile_height_; ++i) {
        const Size row =
            windows_.pixel(run.lines.begin, tile * tile_height_ + i) * width_ + first_column + lane;
        for (std::int64_t column = 0; column < panel_width_; column += lanes_, ++sum) {
          builder_.store(
              sums_, row + column,
              is_one_run() ? *sum : builder_.compute(Op::add, {builder_.load(sums_, row + column), *sum}));
        }
      }
    });
  }

  // Adds the products of one tap, which is `offset` into each window, and number `tap` among all panels'.
  void multiply_tap(const std::vector<Size>& windows, const Size& offset, const Size& panel, const Size& tap,
                    const Size& lane, TileLoops::Sums& sums) {
    std::vector<Reg> weights;
    for (std::int64_t filter = 0; filter < panel_width_; filter += lanes_)
      weights.push_back(load(locate(1, tap * panel_width_ + filter + lane)));
    const bool spreads = images_.back() != 1;
    auto sum = sums.begin();
    for (const Size& window : windows) {
      Reg pixel;
      for (std::int64_t i = 0; i < std::ssize(weights); ++i, ++sum) {
        if (spreads || i == 0)
          pixel = load(locate(0, window + offset + (spreads ? panel * panel_width_ + i * lanes_ + lane : 0)));
        *sum = ir::is_float(dtype_)
                   ? builder_.compute(Op::fma, {pixel, weights[i], *sum})
                   : builder_.compute(Op::add, {builder_.compute(Op::mul, {pixel, weights[i]}), *sum});
      }
    }
  }

  // The place among the rows of the group of an axis of the result that is longer than 1.
  [[nodiscard]] std::size_t row_of(ResultAxis axis) const {
    const auto symbol_of = [&](int kept) { return conv_.kept[kept].symbol; };
    return std::ranges::find(conv_.rows, conv_.index[axis].as_symbol(), symbol_of) - conv_.rows.begin();
  }

  void bind(ResultAxis axis, const Size& position) {
    if (result_[axis] == 1) return;
    for (const LoopNest& nest : group_.nests)
      bindings_.bind(nest.kept[nest.rows[row_of(axis)]].symbol, position);
  }

  void bind_pixel(const Size& image, const Size& within_image) {
    const Size row = result_[down_axis] == 1 ? 0 : ir::floor_div(within_image, result_[across_axis]);
    bind(image_axis, image);
    bind(down_axis, row);
    bind(across_axis, within_image - row * result_[across_axis]);
  }

  [[nodiscard]] bool stores_channels_last() const {
    const LoopNest& last = group_.nests.back();
    return result_[filter_axis] == 1 ||
           ir::linear_coefficient(ir::flat_offset(last.index, graph_.type(last.value()).shape),
                                  last.kept[last.rows[row_of(filter_axis)]].symbol) == Size(1);
  }

  // The innermost loop is the one along which the last nest is stored.
  void finish(const Stretch& pixels, const Stretch& filters) {
    const Size area = result_[down_axis] * result_[across_axis];
    const auto image_of = [&](const Size& pixel) {
      return result_[image_axis] == 1 ? 0 : ir::floor_div(pixel, area);
    };
    const auto each_filter = [&](const Stretch& some, const TileLoops::Body& body) {
      loops_.in_lanes("filter", some.length, width_, lanes_, [&](const Size& filter) {
        bind(filter_axis, filters.begin + some.begin + filter);
        body(some.begin + filter);
      });
    };
    bind(set_axis, set_);
    if (stores_channels_last()) {
      return loops_.serial("pixel", pixels.length, height_, [&](const Size& i) {
        const Size image = image_of(pixels.begin + i);
        bind_pixel(image, pixels.begin + i - image * area);
        each_filter({0, filters.length}, [&](const Size& filter) { finish_at(i * width_ + filter); });
      });
    }
    const Size end = pixels.begin + pixels.length;
    loops_.serial("image", image_of(end - 1) - image_of(pixels.begin) + 1, height_, [&](const Size& number) {
      const Size image = image_of(pixels.begin) + number;
      const Size first = ir::max(pixels.begin, image * area);
      // One register at a time, since the planes of more may all fall into one set of the cache.
      loops_.stretches("register", {filters.length, lanes_}, [&](const Stretch& some) {
        each_filter(some, [&](const Size& filter) {
          loops_.serial("pixel", ir::min(end, (image + 1) * area) - first, height_, [&](const Size& i) {
            bind_pixel(image, first + i - image * area);
            finish_at((first + i - pixels.begin) * width_ + filter);
          });
        });
      });
    });
  }

  void finish_at(const Size& position) {
    finish_element(builder_, graph_, group_, bindings_, place_of_, builder_.load(sums_, position));
  }

  kernel::Builder& builder_;
  const ir::Graph& graph_;
  const Group& group_;
  const LoopNest& conv_;
  TileLoops loops_;
  const PlaceOf& place_of_;
  ir::ConvLayout layout_;
  const ir::Shape& images_;
  const ir::Shape& panels_;
  const ir::Shape& result_;
  DType dtype_;
  int lanes_;
  Taps taps_;
  WindowLists windows_;
  Size depth_;
  Size pixels_;
  std::int64_t panel_width_;
  std::int64_t tile_height_;
  std::int64_t height_ = 0;  // Of a block: a whole number of tiles.
  std::int64_t width_ = 0;   // A whole number of panels.
  Partition lines_;          // Into runs. A run is whole lines, or a part of one.
  Partition within_line_;
  Size set_;
  int sums_ = -1;  // The local array that holds a block, and a row for the spare pixel.
  IndexBindings bindings_;
};

}  // namespace

Size lower_convolution(kernel::Builder& builder, const ir::Graph& graph, const Group& group,
                       Placement placement, const Machine& machine, const PlaceOf& place_of) {
  return ConvolutionLowering(builder, graph, group, placement, machine, place_of).run();
}

}  // namespace weft::jit
