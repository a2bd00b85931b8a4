// A convolution is a product of matrices whose rows are the windows, read where they lie. Its loops are:
//
//   sets, blocks of pixels, blocks of filters          the grid
//     pixels                                           where each one's window starts
//     panels of filters
//       runs of taps                                   a panel's part of one stays in L1
//         tiles of pixels
//           lanes over the panel, and taps within      a sum for each pixel, in registers
//     pixels, and lanes over the filters               the rest of the group, on sums that are in cache
//
// Pixels are numbered through the whole batch, and those past the end repeat the last one, so a tile has no
// edge case at any size. An element is summed in the same order whatever the blocks and threads are.
#include "jit/lower/convolution.h"

#include <algorithm>
#include <map>

#include "ir/conv.h"
#include "jit/lower/expression.h"
#include "jit/lower/tile_loops.h"
#include "jit/work.h"

namespace weft::jit {
namespace {

using ir::Op;
using ir::Size;
using kernel::Reg;

constexpr std::int64_t tiles_in_block = 16;
constexpr std::int64_t widest_block_bytes = 256;
// The taps of all panels of a block: enough to pay for finding its windows, and few enough to balance
// threads.
constexpr double taps_in_block = 2304;
constexpr std::int64_t run_of_taps_bytes = 1536;

// The taps of a window, in the order of a panel, as lines along which the images are read with one step.
class Taps {
 public:
  Taps(const ir::ConvLayout& layout, const ir::Shape& images, const ir::Shape& panels) {
    const Size pixel = ir::product(std::span(images).last(3));
    const Size& columns = panels[3];
    const Size& in = panels[4];
    row_step_ = layout.slides[0].dilation * images[2] * pixel;
    column_step_ = layout.slides[1].dilation * pixel;
    step = in == 1 ? column_step_ : images.back();
    lines_in_row_ = column_step_ == in * step ? 1 : columns;
    lines = panels[2] * lines_in_row_;
    length = lines_in_row_ == 1 ? columns * in : in;
  }

  // From the start of the window to that of a line.
  [[nodiscard]] Size start_of(const Size& line) const {
    return ir::floor_div(line, lines_in_row_) * row_step_ + ir::floor_mod(line, lines_in_row_) * column_step_;
  }

  Size lines;
  Size length;
  Size step;

 private:
  Size lines_in_row_;
  Size row_step_;
  Size column_step_;
};

// Six pixels of sums fill three quarters of the registers, and five do as well if they leave less over. A
// panel of one register needs eight, to keep two multiply-add pipes busy through a latency of four cycles.
std::int64_t pixels_in_tile(const Size& pixels, std::int64_t registers_across) {
  if (registers_across == 1) return ir::even_share(pixels, 8);
  const std::int64_t height = ir::even_share(pixels, 6);
  if (height < 6 || !pixels.is_constant()) return height;
  const auto covered = [&](std::int64_t by) { return ir::nominal(ir::ceil_div(pixels, by) * by); };
  return covered(5) < 0.98 * covered(6) ? 5 : 6;
}

class ConvolutionLowering {
 public:
  ConvolutionLowering(kernel::Builder& builder, const ir::Graph& graph, const Group& group,
                      Placement placement, const Limits& limits, const PlaceOf& place_of)
      : builder_(builder),
        graph_(graph),
        group_(group),
        conv_(group.stages.front()),
        loops_(builder, placement),
        place_of_(place_of),
        layout_(ir::ConvLayout::of(conv_.node->operation)),
        images_(graph.type(conv_.node->operands[0]).shape),
        panels_(graph.type(conv_.node->operands[1]).shape),
        result_(graph.type(conv_.value()).shape),
        dtype_(graph.type(conv_.value()).dtype),
        lanes_(limits.lanes(ir::byte_width(dtype_))),
        taps_(layout_, images_, panels_),
        depth_(terms_of_sum(graph, *conv_.node)),
        pixels_(ir::product(std::span(result_).first(3))),
        panel_width_(panels_.back().constant()),
        tile_height_(pixels_in_tile(pixels_, panel_width_ / lanes_)) {
    const std::int64_t bytes = ir::byte_width(dtype_);
    const std::int64_t most_panels = std::min(static_cast<std::int64_t>(taps_in_block / ir::nominal(depth_)),
                                              widest_block_bytes / bytes / panel_width_);
    height_ = tile_height_ * ir::even_share(ir::ceil_div(pixels_, tile_height_), tiles_in_block);
    width_ = panel_width_ * ir::even_share(panels_[1], std::max<std::int64_t>(most_panels, 1));
    within_line_ = Partition::evenly(taps_.length, run_of_taps_bytes / bytes);
    lines_ = Partition::evenly(taps_.lines, run_of_taps_bytes / bytes / within_line_.length);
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
    for (const Stage& stage : group_.stages) cost = cost + stage.cost + 1;
    return ir::in_first_block(ir::min(pixels_, height_)) * cost * (width_ / lanes_);
  }

 private:
  enum ResultAxis : std::uint8_t { image_axis, down_axis, across_axis, set_axis, filter_axis };

  // What a tile multiplies: a part of some lines of the taps, in one panel.
  struct Run {
    Size panel;
    Stretch lines;
    Stretch within_line;
  };

  // Where the element of an operand lies that has `position` others before it.
  [[nodiscard]] Place locate(int operand, const Size& position) const {
    const ir::Value stored = conv_.elements[operand].value;
    const ir::Shape flat{graph_.type(stored).elements()};
    const Place place = place_of_(stored).reshaped(graph_.type(stored).shape, flat);
    return {place.memory, place.at({position}, flat)};
  }

  Reg load(const Place& element) { return builder_.load(element.memory, element.offset); }

  void block(const Stretch& pixels, const Stretch& filters) {
    const Size tiles = ir::ceil_div(pixels.length, tile_height_);
    find_windows(pixels.begin, tiles * tile_height_);
    sums_ = builder_.local(dtype_, height_ * width_);
    const bool adds = lines_.count() != 1 || within_line_.count() != 1;
    if (adds) {
      loops_.in_lanes("i", tiles * tile_height_ * width_, height_ * width_, lanes_,
                      [&](const Size& i) { builder_.store(sums_, i, builder_.number(0, dtype_)); });
    }
    loops_.serial(
        "panel", ir::ceil_div(filters.length, panel_width_), width_ / panel_width_, [&](const Size& panel) {
          loops_.stretches("lines", lines_, [&](const Stretch& lines) {
            loops_.stretches("run", within_line_, [&](const Stretch& within_line) {
              const Run run{ir::floor_div(filters.begin, panel_width_) + panel, lines, within_line};
              loops_.serial("tile", tiles, height_ / tile_height_, [&](const Size& tile) {
                multiply_tile(run, tile, tiles, tile * tile_height_ * width_ + panel * panel_width_, adds);
              });
            });
          });
        });
    finish(pixels, filters);
  }

  // A table spares each tile the divisions that take a pixel's number apart.
  void find_windows(const Size& first, const Size& count) {
    windows_ = builder_.local(i64, height_);
    loops_.serial("pixel", count, height_, [&](const Size& i) {
      const Size pixel = ir::exact_div(pixels_, tile_height_) ? first + i : ir::min(first + i, pixels_ - 1);
      const Size row = ir::floor_div(pixel, result_[across_axis]);
      const Size image = images_[0] == 1 ? 0 : ir::floor_div(row, result_[down_axis]);
      const ir::Index corner{image,
                             (row - image * result_[down_axis]) * layout_.slides[0].stride,
                             (pixel - row * result_[across_axis]) * layout_.slides[1].stride,
                             images_[3] == 1 ? 0 : set_,
                             0,
                             0};
      builder_.store(windows_, i, builder_.number(ir::flat_offset(corner, images_)));
    });
  }

  void multiply_tile(const Run& run, const Size& tile, const Size& tiles, const Size& corner, bool adds) {
    std::vector<Size> windows;
    for (std::int64_t i = 0; i < tile_height_; ++i) {
      const ir::Symbol window = ir::make_symbol({.name = "window"});
      builder_.add({kernel::Bind{window, builder_.load(windows_, tile * tile_height_ + i)}});
      windows.emplace_back(window);
    }
    const Size first_tap =
        (set_ * panels_[1] + run.panel) * depth_ + run.lines.begin * taps_.length + run.within_line.begin;
    const Size taps = run.lines.length * run.within_line.length;
    // The tiles of a block take turns to fetch the next run's weights, which may be in no cache.
    const Size fetched = ir::ceil_div(panel_width_, pixels_.is_constant() ? height_ / tile_height_ : tiles);
    const Size first_fetched = (first_tap + taps) * panel_width_ + tile * taps * fetched;
    loops_.in_lanes("lane", lanes_, lanes_, lanes_, [&](const Size& lane) {
      const std::int64_t across = panel_width_ / lanes_;
      TileLoops::Sums sums(tile_height_ * across, builder_.number(0, dtype_));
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
      for (std::int64_t i = 0; i < std::ssize(sums); ++i) {
        const Size position = corner + i / across * width_ + i % across * lanes_ + lane;
        builder_.store(sums_, position,
                       adds ? builder_.compute(Op::add, {builder_.load(sums_, position), sums[i]}) : sums[i]);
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
    for (const Stage& stage : group_.stages)
      bindings_.bind(stage.kept[stage.rows[row_of(axis)]].symbol, position);
  }

  void bind_pixel(const Size& image, const Size& within_image) {
    const Size row = result_[down_axis] == 1 ? 0 : ir::floor_div(within_image, result_[across_axis]);
    bind(image_axis, image);
    bind(down_axis, row);
    bind(across_axis, within_image - row * result_[across_axis]);
  }

  [[nodiscard]] bool stores_channels_last() const {
    const Stage& last = group_.stages.back();
    return result_[filter_axis] == 1 ||
           ir::linear_coefficient(ir::flat_offset(last.index, graph_.type(last.value()).shape),
                                  last.kept[last.rows[row_of(filter_axis)]].symbol) == Size(1);
  }

  // The innermost loop is the one along which the last stage is stored.
  void finish(const Stretch& pixels, const Stretch& filters) {
    const Size area = result_[down_axis] * result_[across_axis];
    const auto image_of = [&](const Size& pixel) {
      return result_[image_axis] == 1 ? 0 : ir::floor_div(pixel, area);
    };
    const auto each_filter = [&](const TileLoops::Body& body) {
      loops_.in_lanes("filter", filters.length, width_, lanes_, [&](const Size& filter) {
        bind(filter_axis, filters.begin + filter);
        body(filter);
      });
    };
    bind(set_axis, set_);
    if (stores_channels_last()) {
      return loops_.serial("pixel", pixels.length, height_, [&](const Size& i) {
        const Size image = image_of(pixels.begin + i);
        bind_pixel(image, pixels.begin + i - image * area);
        each_filter([&](const Size& filter) { finish_element(i * width_ + filter); });
      });
    }
    const Size end = pixels.begin + pixels.length;
    loops_.serial("image", image_of(end - 1) - image_of(pixels.begin) + 1, height_, [&](const Size& number) {
      const Size image = image_of(pixels.begin) + number;
      const Size first = ir::max(pixels.begin, image * area);
      each_filter([&](const Size& filter) {
        loops_.serial("pixel", ir::min(end, (image + 1) * area) - first, height_, [&](const Size& i) {
          bind_pixel(image, first + i - image * area);
          finish_element((first + i - pixels.begin) * width_ + filter);
        });
      });
    });
  }

  void finish_element(const Size& position) {
    const auto find = [&](ir::Value value, const ir::Index& index) {
      const Place place = place_of_(value);
      return Place{place.memory, bindings_.apply(place.at(index, graph_.type(value).shape))};
    };
    std::map<ir::Value, Reg> computed;
    const ExpressionLowering::Reader reader = [&](const Element& element) {
      return computed.contains(element.value) ? computed.at(element.value)
                                              : load(find(element.value, element.index));
    };
    for (const Stage& stage : group_.stages) {
      const Reg value = &stage == &conv_
                            ? builder_.load(sums_, position)
                            : ExpressionLowering(builder_, graph_, stage, bindings_, reader).value(0);
      computed.emplace(stage.value(), value);
      if (!stage.in_memory) continue;
      const Place place = find(stage.value(), stage.index);
      builder_.store(place.memory, place.offset, value);
    }
  }

  kernel::Builder& builder_;
  const ir::Graph& graph_;
  const Group& group_;
  const Stage& conv_;
  TileLoops loops_;
  const PlaceOf& place_of_;
  ir::ConvLayout layout_;
  const ir::Shape& images_;
  const ir::Shape& panels_;
  const ir::Shape& result_;
  DType dtype_;
  int lanes_;
  Taps taps_;
  Size depth_;
  Size pixels_;
  std::int64_t panel_width_;
  std::int64_t tile_height_;
  std::int64_t height_ = 0;  // Of a block: a whole number of tiles.
  std::int64_t width_ = 0;   // A whole number of panels.
  Partition lines_;          // Into runs. A run is whole lines, or a part of one.
  Partition within_line_;
  Size set_;
  int windows_ = -1;  // The local array that says where each window of a block starts.
  int sums_ = -1;     // The one that holds its sums.
  IndexBindings bindings_;
};

}  // namespace

Size lower_convolution(kernel::Builder& builder, const ir::Graph& graph, const Group& group,
                       Placement placement, const Limits& limits, const PlaceOf& place_of) {
  return ConvolutionLowering(builder, graph, group, placement, limits, place_of).run();
}

}  // namespace weft::jit
