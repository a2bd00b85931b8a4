// Each element becomes an unsigned key that orders as it should. With its position beside it no two are
// equal, so any sort is stable, and a selection finds the first few without sorting the rest.
#include "backends/cpu/sort.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <functional>
#include <limits>
#include <span>
#include <utility>

#include "backends/cpu/machine.h"
#include "backends/cpu/scratch.h"
#include "backends/cpu/thread_pool.h"
#include "backends/elements_in.h"

namespace weft::cpu {
namespace {

// In instructions, with the mispredicted branches.
constexpr double comparison_cost = 20;

using Ranked = std::pair<std::uint64_t, std::int64_t>;  // A key and a position.

std::uint64_t ascending_key(ir::Literal element) {
  constexpr std::uint64_t sign = std::uint64_t{1} << 63;
  const auto bits = static_cast<std::uint64_t>(element.bits);
  if (!ir::is_float(element.dtype)) return element.dtype == u64 ? bits : bits ^ sign;
  if (std::isnan(std::bit_cast<double>(bits))) return std::numeric_limits<std::uint64_t>::max();
  return (bits & sign) != 0 ? sign - (bits ^ sign) : sign + bits;  // Both zeros give `sign`.
}

double sorting_cost(std::int64_t length) {
  return static_cast<double>(length) * std::log2(static_cast<double>(length) + 1) * comparison_cost;
}

// Splits a long run about its median, so that threads sort the halves.
void sort_shared(std::span<Ranked> run, int threads) {
  const double cost = sorting_cost(std::ssize(run));
  if (threads < 2 || cost < 2 * static_cast<double>(planned_machine().launch_cost))
    return std::sort(run.begin(), run.end());
  const std::size_t half = run.size() / 2;
  std::ranges::nth_element(run, run.begin() + static_cast<std::ptrdiff_t>(half));
  parallel_for(2, cost, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t side = begin; side < end; ++side)
      sort_shared(side == 0 ? run.first(half) : run.subspan(half), (threads + 1) / 2);
  });
}

class Argsort final : public jit::LibraryOp {
 public:
  Argsort(int axis, bool descending, DType dtype) : axis_(axis), descending_(descending), dtype_(dtype) {}

  [[nodiscard]] std::string name() const override { return "argsort"; }

  void run(std::span<const jit::LibraryTensor> operands, const jit::LibraryTensor& result) const override {
    const jit::LibraryTensor& x = operands.front();
    const std::int64_t length = x.shape[axis_];
    const std::int64_t count = result.shape[axis_];
    const std::int64_t stride = elements_in(x.shape.subspan(axis_ + 1));
    const std::int64_t rows = elements_in(x.shape.first(axis_)) * stride;
    if (rows == 0 || count == 0) return;
    const double cost = static_cast<double>(rows) * sorting_cost(length);
    const auto threads_per_row = static_cast<int>(threads_for(cost) / rows);

    // Element `i` of a row, in a dense tensor whose rows have `extent` elements of `dtype`.
    const auto at = [stride](jit::Address first, DType dtype, std::int64_t extent, std::int64_t row) {
      std::byte* start = first.buffer + first.offset +
                         (row / stride * extent * stride + row % stride) * ir::byte_width(dtype);
      return [start, step = stride * ir::byte_width(dtype)](std::int64_t i) { return start + i * step; };
    };
    parallel_for(rows, cost, [&](std::int64_t begin, std::int64_t end) {
      const Scratch scratch(bytes_to_rank(x));
      const std::span ranked(reinterpret_cast<Ranked*>(scratch.get()), length);
      for (std::int64_t row = begin; row < end; ++row) {
        const auto element = at(x.first, dtype_, length, row);
        for (std::int64_t i = 0; i < length; ++i) {
          const std::uint64_t key = ascending_key(ir::Literal::load(element(i), dtype_));
          ranked[i] = {descending_ ? ~key : key, i};
        }
        std::ranges::nth_element(ranked, ranked.begin() + count);
        sort_shared(ranked.first(count), threads_per_row);
        const auto position = at(result.first, i64, count, row);
        for (std::int64_t i = 0; i < count; ++i)
          std::memcpy(position(i), &ranked[i].second, sizeof(std::int64_t));
      }
    });
  }

  [[nodiscard]] std::optional<std::int64_t> scratch_bytes(
      std::span<const jit::LibraryTensor> operands) const override {
    return bytes_to_rank(operands.front());
  }

 private:
  [[nodiscard]] std::int64_t bytes_to_rank(const jit::LibraryTensor& x) const {
    return x.shape[axis_] * std::int64_t{sizeof(Ranked)};
  }

  int axis_;
  bool descending_;
  DType dtype_;
};

}  // namespace

std::shared_ptr<const jit::LibraryOp> claim_argsort(const ir::Operation& operation, DType dtype) {
  return std::make_shared<const Argsort>(operation.axis(), operation.ints[1] != 0, dtype);
}

}  // namespace weft::cpu
