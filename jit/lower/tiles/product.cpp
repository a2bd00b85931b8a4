// The loops of a matmul, outermost first:
//
//   matrices, blocks of rows, blocks of columns        the grid
//     runs of k                                        the columns' part of one stays in L2
//       tiles of rows                                  a tile's part of one stays in L1
//         strips of panels, as wide as a tile
//           lanes over the strip, and k within         a sum for each row, in registers
//     rows, and lanes over the columns                 the rest of the group, on sums that are in cache
//
// Rows and panels past the end repeat the last one, and the last panel is padded, so a tile is never partial
// and has no edge case. An element is summed in the same order whatever the blocks and threads are.
#include "jit/lower/tiles/product.h"

#include <algorithm>

#include "jit/lower/tiles/finish.h"
#include "jit/lower/tiles/tile_loops.h"
#include "jit/target/partition.h"

namespace weft::jit {
namespace {

using ir::Op;
using ir::Size;
using kernel::Reg;

// The sums of a block stay in L2, beside a run of its columns.
constexpr std::int64_t block_rows = 240;
constexpr std::int64_t block_lines = 4;
constexpr std::int64_t longest_run = 768;
// A transposed left operand takes a line for each k, and lines at one stride share few sets of the cache.
constexpr std::int64_t longest_strided_run = 100;
// A tile's loop takes this many values of k at a time. Counting each one would cost it 3%.
constexpr std::int64_t unrolled_steps = 4;
// This many sums keep two multiply-add pipes busy through a latency of four cycles.
constexpr std::int64_t independent_sums = 8;

// Tiles of one height, from the row `first` of a block on.
struct TileRows {
  Size first;
  Size count;
  std::int64_t height;
  std::int64_t inside;  // How many rows of each surely exist.
};

// Axes of the product, by their place among the rows of the group, that one index runs over.
using Axes = std::vector<int>;

class ProductLowering {
 public:
  ProductLowering(kernel::Builder& builder, const ir::Graph& graph, const Group& group, Placement placement,
                  const Machine& machine, const PlaceOf& place_of)
      : builder_(builder),
        graph_(graph),
        group_(group),
        product_(group.nests.front()),
        loops_(builder, placement),
        place_of_(place_of),
        dtype_(graph.type(product_.value()).dtype),
        lanes_(machine.lanes(ir::byte_width(dtype_))),
        tile_rows_(product_.node->operation.rows()),
        tile_panels_(product_.node->operation.panels()),
        panel_columns_(graph.type(product_.node->operands[1]).shape.back().constant()),
        tile_columns_(tile_panels_ * panel_columns_) {
    sort_axes();
    tile_rows_ = ir::even_share(most_rows(), tile_rows_);  // A map may have cut the rows since.
    const double matrices = std::max(ir::nominal(extent(matrices_)), 1.0);
    const double cost =
        matrices * ir::nominal(most_rows()) * ir::nominal(extent(columns_) * depth()) / lanes_;
    const std::vector<std::int64_t> block = cut_results(
        {{most_rows(), tile_rows_, block_rows},
         {extent(columns_), tile_columns_, block_lines * machine.line_bytes / ir::byte_width(dtype_)}},
        placement == Placement::own_kernel ? wanted_tasks(cost, machine) / matrices : 1);
    height_ = block.front();
    width_ = block.back();
  }

  Size run() {
    loops_.blocks(extent(matrices_), [&](const Size& matrix) {
      bind(matrices_, matrix);
      blocks({extent(rows_), height_}, [&](const Stretch& rows) {
        blocks({extent(columns_), width_}, [&](const Stretch& columns) {
          sums_ = builder_.local(dtype_, height_ * width_);
          multiply(rows, columns);
          finish(rows, columns);
        });
      });
    });
    Size cost = depth();
    for (const LoopNest& nest : group_.nests) cost = cost + nest.cost + 1;
    return ir::floor_div(ir::min(ir::max(extent(rows_), tile_rows_), height_) * cost * width_, lanes_);
  }

 private:
  [[nodiscard]] const Size& depth() const { return product_.reduced.front().extent; }
  [[nodiscard]] const NestAxis& axis_of(const LoopNest& nest, int row) const {
    return nest.kept[nest.rows[row]];
  }

  [[nodiscard]] Size extent(const Axes& axes) const {
    Size count = 1;
    for (const int row : axes) count = count * axis_of(product_, row).extent;
    return count;
  }

  [[nodiscard]] Size most_rows() const { return ir::in_first_block(extent(rows_)); }

  [[nodiscard]] bool has_contiguous_rows() const {
    const Element& left = product_.elements[0];
    const Size address = ir::flat_offset(left.index, graph_.type(left.value).shape);
    return ir::linear_coefficient(address, product_.reduced.front().symbol) == Size(1);
  }

  // Every axis along which the right factor stays the same counts as rows.
  void sort_axes() {
    const ir::Index& right = product_.elements[1].index;
    for (const ir::Size& position : product_.index) {
      const ir::Symbol symbol = position.as_symbol();
      if (!symbol) continue;
      const auto row =
          std::ranges::find(product_.rows, symbol, [&](int axis) { return product_.kept[axis].symbol; });
      const auto moves = [&](const Size& at) { return ir::depends_on(at, symbol); };
      Axes& axes = position == product_.index.back()   ? columns_
                   : std::ranges::any_of(right, moves) ? matrices_
                                                       : rows_;
      axes.push_back(static_cast<int>(row - product_.rows.begin()));
    }
  }

  void bind(const Axes& axes, Size index) {
    for (auto row = axes.rbegin(); row != axes.rend(); ++row) {
      const Size& count = axis_of(product_, *row).extent;
      const Size rest = row + 1 == axes.rend() ? 0 : ir::floor_div(index, count);
      for (const LoopNest& nest : group_.nests)
        bindings_.bind(axis_of(nest, *row).symbol, index - rest * count);
      index = rest;
    }
  }

  void blocks(const Partition& partition, const std::function<void(const Stretch&)>& body) {
    loops_.blocks(partition.count(), [&](const Size& number) { body(partition[number]); });
  }

  Reg read(const Element& element) {
    const Place place = place_of_(element.value);
    return builder_.load(place.memory,
                         bindings_.apply(place.at(element.index, graph_.type(element.value).shape)));
  }

  // A constant number of rows has chosen its tile. Any other even number but 2 is a sum of sixes and at most
  // two fours, which are as efficient.
  [[nodiscard]] std::vector<TileRows> cover(const Size& rows) const {
    if (most_rows().is_constant() || tile_rows_ != 6)
      return {{0, ir::ceil_div(rows, tile_rows_), tile_rows_, surely_inside(extent(rows_), tile_rows_)}};
    const Size pairs = ir::max(ir::ceil_div(rows, 2), 2);
    const Size fours = ir::floor_mod(-pairs, 3);
    const Size sixes = ir::floor_div(pairs - 2 * fours, 3);
    return {{0, sixes, 6, 5}, {6 * sixes, fours, 4, 1}};
  }

  void multiply(const Stretch& rows, const Stretch& columns) {
    const Size tiles = ir::ceil_div(rows.length, tile_rows_);
    const auto multiply_run = [&](const Stretch& run, bool adds) {
      const Size strips = ir::ceil_div(columns.length, tile_columns_);
      for (const TileRows& kind : cover(rows.length)) {
        loops_.serial("tile", kind.count, height_ / kind.height, [&](const Size& tile) {
          const Size row = kind.first + tile * kind.height;
          loops_.serial("strip", strips, width_ / tile_columns_, [&](const Size& strip) {
            const Size column = strip * tile_columns_;
            multiply_tile(clamped(rows.begin + row, kind.height, kind.inside, extent(rows_)),
                          columns.begin + column, run, row * width_ + column, adds);
          });
        });
      }
    };
    const Partition runs =
        Partition::evenly(depth(), has_contiguous_rows() ? longest_run : longest_strided_run);
    if (ir::provably_at_most(depth(), runs.length)) return multiply_run({0, depth()}, false);
    loops_.in_lanes("i", tiles * tile_rows_ * width_, height_ * width_, lanes_,
                    [&](const Size& i) { builder_.store(sums_, i, builder_.number(0, dtype_)); });
    loops_.stretches("run", runs, [&](const Stretch& run) { multiply_run(run, true); });
  }

  // How many positions of each run of `count` lie within `extent`, at the least.
  static std::int64_t surely_inside(const Size& extent, std::int64_t count) {
    return ir::exact_div(extent, count) ? count : 1;
  }

  // The `count` positions from `first`. Any after the first `inside` may lie past `extent`, and repeat its
  // last.
  static std::vector<Size> clamped(const Size& first, std::int64_t count, std::int64_t inside,
                                   const Size& extent) {
    std::vector<Size> positions;
    positions.reserve(count);
    for (std::int64_t i = 0; i < count; ++i)
      positions.push_back(i < inside ? first + i : ir::min(first + i, extent - 1));
    return positions;
  }

  // Each register of a tile is a sum of its own, in a loop over the lanes of one.
  void multiply_tile(const std::vector<Size>& rows, const Size& first_column, const Stretch& run,
                     const Size& corner, bool adds) {
    const Size all_panels = ir::ceil_div(extent(columns_), panel_columns_);
    const std::vector<Size> panels = clamped(ir::floor_div(first_column, panel_columns_), tile_panels_,
                                             surely_inside(all_panels, tile_panels_), all_panels);
    loops_.in_lanes("lane", lanes_, lanes_, lanes_, [&](const Size& lane) {
      std::vector<Size> columns;
      for (const Size& panel : panels) {
        for (std::int64_t column = 0; column < panel_columns_; column += lanes_)
          columns.push_back(panel * panel_columns_ + column + lane);
      }
      const std::vector<Reg> sums = sum_run(rows, columns, run);
      for (std::int64_t i = 0; i < std::ssize(sums); ++i) {
        const Size position =
            corner + i / std::ssize(columns) * width_ + i % std::ssize(columns) * lanes_ + lane;
        builder_.store(sums_, position,
                       adds ? builder_.compute(Op::add, {builder_.load(sums_, position), sums[i]}) : sums[i]);
      }
    });
  }

  // A tile of few registers would wait for each multiply-add, so it sums alternate values of k apart.
  std::vector<Reg> sum_run(const std::vector<Size>& rows, const std::vector<Size>& columns,
                           const Stretch& run) {
    const auto registers = std::ssize(rows) * std::ssize(columns);
    const std::int64_t chains =
        std::max<std::int64_t>(independent_sums / (tile_rows_ * std::ssize(columns)), 1);
    const std::int64_t stride = ir::exact_div(run.length, unrolled_steps)
                                    ? ir::ceil_div(unrolled_steps, chains).constant() * chains
                                    : chains;
    const Size whole = ir::floor_div(run.length, stride);
    std::vector<Reg> sums = sum_products(rows, columns, {run.begin, whole}, stride,
                                         std::vector(registers * chains, builder_.number(0, dtype_)));
    for (auto i = std::ssize(sums) - 1; i >= registers; --i)
      sums[i % registers] = builder_.compute(Op::add, {sums[i % registers], sums[i]});
    sums.resize(registers);
    const Stretch rest{run.begin + whole * stride, run.length - whole * stride};
    return rest.length == 0 ? sums : sum_products(rows, columns, rest, 1, sums);
  }

  // Adds to `sums`, which hold one or more chains of a tile, in `steps.length` steps of `stride` values of k.
  std::vector<Reg> sum_products(const std::vector<Size>& rows, const std::vector<Size>& columns,
                                const Stretch& steps, std::int64_t stride, std::vector<Reg> sums) {
    std::size_t turn = 0;
    const auto accumulate = [&](Reg left, Reg right) {
      Reg& sum = sums[turn++ % sums.size()];
      sum = ir::is_float(dtype_) ? builder_.compute(Op::fma, {left, right, sum})
                                 : builder_.compute(Op::add, {builder_.compute(Op::mul, {left, right}), sum});
    };
    loops_.fold("k", steps.length, sums, [&](const Size& k) {
      for (std::int64_t step = 0; step < stride; ++step) {
        bindings_.bind(product_.reduced.front().symbol, steps.begin + k * stride + step);
        std::vector<Reg> rights;
        for (const Size& column : columns) {
          bind(columns_, column);
          rights.push_back(builder_.cast(read(product_.elements[1]), dtype_));
        }
        for (const Size& row : rows) {
          bind(rows_, row);
          const Reg left = read(product_.elements[0]);
          for (const Reg right : rights) accumulate(left, right);
        }
      }
    });
    return sums;
  }

  void finish(const Stretch& rows, const Stretch& columns) {
    loops_.serial("row", rows.length, height_, [&](const Size& row) {
      bind(rows_, rows.begin + row);
      loops_.in_lanes("column", columns.length, width_, lanes_, [&](const Size& column) {
        bind(columns_, columns.begin + column);
        finish_element(builder_, graph_, group_, bindings_, place_of_,
                       builder_.load(sums_, row * width_ + column));
      });
    });
  }

  kernel::Builder& builder_;
  const ir::Graph& graph_;
  const Group& group_;
  const LoopNest& product_;
  TileLoops loops_;
  const PlaceOf& place_of_;
  DType dtype_;
  int lanes_;
  std::int64_t tile_rows_;
  std::int64_t tile_panels_;
  std::int64_t panel_columns_;
  std::int64_t tile_columns_;
  std::int64_t height_ = 0;  // Of a block: a whole number of tiles.
  std::int64_t width_ = 0;   // Likewise.
  Axes matrices_;
  Axes rows_;
  Axes columns_;
  int sums_ = -1;  // The local array that holds a block.
  IndexBindings bindings_;
};

}  // namespace

Size lower_product(kernel::Builder& builder, const ir::Graph& graph, const Group& group, Placement placement,
                   const Machine& machine, const PlaceOf& place_of) {
  return ProductLowering(builder, graph, group, placement, machine, place_of).run();
}

}  // namespace weft::jit
