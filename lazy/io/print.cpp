#include <ostream>
#include <string>
#include <vector>

#include "ir/float_mode.h"
#include "lazy/io/format_elements.h"
#include "lazy/record.h"

namespace weft {
namespace {

constexpr int line_width = 75;
constexpr std::int64_t most_in_full = 1000;  // A larger tensor shows only the ends of each axis.
constexpr std::int64_t edge_items = 3;

// Lays out a tensor of rank 1 or more that has elements, as NumPy's str does. Recurses over the axes.
class Layout {
 public:
  Layout(const ir::Type& type, const std::byte* memory) : dtype_(type.dtype), memory_(memory) {
    for (const ir::Size& size : type.shape) extents_.push_back(size.value());
    summarised_ = type.elements().value() > most_in_full;
  }

  std::string text() && {
    gather(0, 0);
    words_ = lazy::format_elements(shown_);
    write(0);
    return std::move(text_);
  }

 private:
  static constexpr std::int64_t gap = -1;

  [[nodiscard]] int rank() const { return static_cast<int>(extents_.size()); }

  // The positions that `axis` shows, with `gap` for those that it leaves out.
  [[nodiscard]] std::vector<std::int64_t> positions(int axis) const {
    const std::int64_t extent = extents_[axis];
    std::vector<std::int64_t> list;
    for (std::int64_t position = 0; position < extent; ++position) {
      if (summarised_ && position == edge_items && extent > 2 * edge_items) {
        list.push_back(gap);
        position = extent - edge_items;
      }
      list.push_back(position);
    }
    return list;
  }

  // `block` is the row-major position over the axes before `axis`.
  void gather(int axis, std::int64_t block) {
    if (axis == rank()) {
      shown_.push_back(ir::Literal::load(memory_ + block * ir::byte_width(dtype_), dtype_));
      return;
    }
    for (const std::int64_t position : positions(axis)) {
      if (position != gap) gather(axis + 1, block * extents_[axis] + position);
    }
  }

  void write(int axis) {
    const bool is_row = axis == rank() - 1;
    text_ += '[';
    for (const std::int64_t position : positions(axis)) {
      if (is_row) {
        write_word(position == gap ? "..." : words_[written_++], position == 0);
        continue;
      }
      if (position != 0) break_line(rank() - axis - 1, axis + 1);
      if (position == gap) {
        text_ += "...";
      } else {
        write(axis + 1);
      }
    }
    text_ += ']';
  }

  // Every line keeps room for all the closing brackets.
  void write_word(const std::string& word, bool starts_row) {
    if (!starts_row) {
      text_ += ' ';
      if (std::ssize(text_) - line_start_ + std::ssize(word) > line_width - rank()) break_line(1, rank());
    }
    text_ += word;
  }

  void break_line(int breaks, int indent) {
    text_.erase(text_.find_last_not_of(' ') + 1);
    text_.append(breaks, '\n');
    line_start_ = std::ssize(text_);
    text_.append(indent, ' ');
  }

  DType dtype_;
  const std::byte* memory_;
  std::vector<std::int64_t> extents_;
  bool summarised_ = false;

  std::vector<ir::Literal> shown_;
  std::vector<std::string> words_;  // One for each of shown_.
  std::size_t written_ = 0;
  std::string text_;
  std::ptrdiff_t line_start_ = 0;
};

}  // namespace

std::ostream& operator<<(std::ostream& out, TensorRef tensor) {
  const ir::CallSite site("print", tensor.line);
  const ir::DefaultFloatMode ieee;
  const jit::Buffer host = lazy::host_buffer(tensor);
  const ir::Type& type = lazy::type_of(tensor);
  if (type.rank() == 0) return out << lazy::format_scalar(ir::Literal::load(host.memory.get(), type.dtype));
  if (type.elements().value() == 0) return out << "[]";
  return out << Layout(type, host.memory.get()).text();
}

}  // namespace weft
