#include "jit/lower/tiles/windows.h"

#include "ir/index.h"

namespace weft::jit {

using ir::Size;

Taps::Taps(const ir::ConvLayout& layout, const ir::Shape& images, const ir::Shape& panels) : rows(panels[2]) {
  const Size pixel = ir::product(std::span(images).last(3));
  const Size& columns = panels[3];
  const Size& in = panels[4];
  row_step = layout.slides[0].dilation * images[2] * pixel;
  line_step = layout.slides[1].dilation * pixel;
  step = in == 1 ? line_step : images.back();
  const bool row_is_line = line_step == in * step && layout.slides[1].padding == 0;
  lines_in_row = row_is_line ? 1 : columns;
  length = row_is_line ? columns * in : in;
}

Size Taps::start_of(const Size& line) const {
  return ir::floor_div(line, lines_in_row) * row_step + ir::floor_mod(line, lines_in_row) * line_step;
}

WindowLists::WindowLists(kernel::Builder& builder, TileLoops& loops, const ir::ConvLayout& layout,
                         const Taps& taps, const ir::Shape& images, const ir::Shape& result)
    : builder_(builder), loops_(loops), layout_(layout), taps_(taps), images_(images), result_(result) {}

bool WindowLists::differ_by_line() const {
  return layout_.slides[0].padding > 0 || layout_.slides[1].padding > 0;
}

void WindowLists::make(const Stretch& pixels, const Size& set, std::int64_t most, std::int64_t tile_height) {
  const Size lists = differ_by_line() ? taps_.rows * taps_.lines_in_row : 1;
  block_pixels_ = pixels.length;
  room_ = most + tile_height;
  starts_ = builder_.local(i64, lists * room_);
  pixels_ = builder_.local(i64, lists * room_);
  if (differ_by_line()) {
    counts_ = builder_.local(i64, lists);
    loops_.serial("line", lists, lists,
                  [&](const Size& line) { builder_.store(counts_, line, builder_.number(0)); });
  }
  loops_.serial("pixel", pixels.length, most, [&](const Size& pixel) {
    const auto& [down, across] = layout_.slides;
    const Size row = ir::floor_div(pixels.begin + pixel, result_[2]);
    const Size image = images_[0] == 1 ? 0 : ir::floor_div(row, result_[1]);
    const Size top = (row - image * result_[1]) * down.stride - down.padding;
    const Size left = (pixels.begin + pixel - row * result_[2]) * across.stride - across.padding;
    const Size start = ir::flat_offset(ir::Index{image, top, left, images_[3] == 1 ? 0 : set, 0, 0}, images_);
    differ_by_line() ? add_where_inside(top, left, start, pixel) : write(0, pixel, start, pixel);
  });
  // A spare pixel reads the first elements of the images, which are surely there.
  loops_.serial("line", lists, lists, [&](const Size& line) {
    const Size end = count(line);
    for (std::int64_t i = 0; i + 1 < tile_height; ++i)
      write(line, end + i, -taps_.start_of(line), pixels.length);
  });
}

// Without a branch: an entry that does not count is overwritten by the next.
void WindowLists::add_where_inside(const Size& top, const Size& left, const Size& start, const Size& pixel) {
  // As unsigned, a position before the first is far beyond the last.
  const auto is_inside = [&](const Size& position, const Size& extent) {
    return builder_.compute(ir::Op::less,
                            {builder_.cast(builder_.number(position), u64), builder_.number(extent, u64)});
  };
  loops_.serial("row", taps_.rows, taps_.rows, [&](const Size& row) {
    loops_.serial("column", taps_.lines_in_row, taps_.lines_in_row, [&](const Size& column) {
      const Size line = row * taps_.lines_in_row + column;
      const Size entry = count(line);
      write(line, entry, start, pixel);
      const kernel::Reg inside = builder_.compute(
          ir::Op::bit_and, {is_inside(top + row * layout_.slides[0].dilation, images_[1]),
                            is_inside(left + column * layout_.slides[1].dilation, images_[2])});
      builder_.store(counts_, line,
                     builder_.compute(ir::Op::add, {builder_.number(entry), builder_.cast(inside, i64)}));
    });
  });
}

Size WindowLists::count(const Size& line) { return differ_by_line() ? read(counts_, line) : block_pixels_; }

Size WindowLists::position(const Size& line, const Size& entry) const {
  return differ_by_line() ? line * room_ + entry : entry;
}

Size WindowLists::read(int array, const Size& index) {
  const ir::Symbol listed = ir::make_symbol({.name = "listed", .nonnegative = array != starts_});
  builder_.add({kernel::Bind{listed, builder_.load(array, index)}});
  return listed;
}

void WindowLists::write(const Size& line, const Size& entry, const Size& start, const Size& pixel) {
  builder_.store(starts_, position(line, entry), builder_.number(start));
  builder_.store(pixels_, position(line, entry), builder_.number(pixel));
}

}  // namespace weft::jit
