// Each element becomes an unsigned key that orders as it should. With its position beside it no two are
// equal, so any sort is stable, and a selection finds the first few without sorting the rest.
#include "backends/cpu/sort.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <span>
#include <utility>

#include "backends/cpu/machine.h"
#include "backends/cpu/scratch.h"
#include "backends/cpu/thread_pool.h"
#include "backends/elements_in.h"
#include "backends/sort_key.h"

namespace weft::cpu {
namespace {

// In instructions, with the mispredicted branches.
constexpr double comparison_cost = 20;
// Up to this length, comparing all pairs is faster than a sort, since it takes no branch.
constexpr std::int64_t longest_counted_row = 32;

using Ranked = std::pair<std::uint64_t, std::int64_t>;  // A key and a position.

double sorting_cost(std::int64_t length) {
  return static_cast<double>(length * static_cast<int>(std::bit_width(static_cast<std::uint64_t>(length)))) *
         comparison_cost;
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

// One row of a call, whose elements are `Bits` wide.
template <class Bits>
struct SortedRow {
  [[nodiscard]] std::uint64_t key_at(std::int64_t i) const {
    Bits bits = 0;
    std::memcpy(&bits, elements + i * stride * std::int64_t{sizeof bits}, sizeof bits);
    return key(bits);
  }
  void put(std::int64_t place, std::int64_t position) const {
    std::memcpy(positions + place * stride * std::int64_t{sizeof position}, &position, sizeof position);
  }

  // The place of an element is the number of those that precede it.
  void count_ranks() const {
    std::array<std::uint64_t, longest_counted_row> keys;  // NOLINT(*-member-init)
    for (std::int64_t i = 0; i < length; ++i) keys[i] = key_at(i);
    std::array<std::int64_t, longest_counted_row> order;  // NOLINT(*-member-init)
    for (std::int64_t i = 0; i < length; ++i) {
      std::int64_t place = 0;
      for (std::int64_t j = 0; j < i; ++j) place += keys[j] <= keys[i] ? 1 : 0;
      for (std::int64_t j = i + 1; j < length; ++j) place += keys[j] < keys[i] ? 1 : 0;
      order[place] = i;
    }
    for (std::int64_t i = 0; i < count; ++i) put(i, order[i]);
  }

  void sort(const Scratch& scratch, int threads) const {
    const std::span ranked(reinterpret_cast<Ranked*>(scratch.get()), length);
    for (std::int64_t i = 0; i < length; ++i) ranked[i] = {key_at(i), i};
    std::ranges::nth_element(ranked, ranked.begin() + count);
    sort_shared(ranked.first(count), threads);
    for (std::int64_t i = 0; i < count; ++i) put(i, ranked[i].second);
  }

  SortKey key;
  const std::byte* elements;
  std::byte* positions;
  std::int64_t length, count, stride;
};

template <class Bits>
class Argsort final : public jit::LibraryOp {
 public:
  Argsort(int axis, const SortKey& key) : axis_(axis), key_(key) {}

  [[nodiscard]] std::string name() const override { return "argsort"; }

  void run(jit::LibraryTensors operands, jit::LibraryTensors results) const override {
    const jit::LibraryTensor& x = operands.front();
    const std::int64_t length = x.shape[axis_];
    const std::int64_t count = results.front().shape[axis_];
    const std::int64_t stride = elements_in(x.shape.subspan(axis_ + 1));
    const std::int64_t rows = elements_in(x.shape.first(axis_)) * stride;
    if (rows == 0 || count == 0) return;

    const auto row_at = [&](std::int64_t row) {
      const auto start = [&](jit::Address first, std::int64_t extent, std::int64_t width) {
        return first.buffer + first.offset + (row / stride * extent * stride + row % stride) * width;
      };
      return SortedRow<Bits>{key_,
                             start(x.first, length, sizeof(Bits)),
                             start(results.front().first, count, sizeof(std::int64_t)),
                             length,
                             count,
                             stride};
    };
    if (rows == 1 && length <= longest_counted_row) return row_at(0).count_ranks();
    const double cost = static_cast<double>(rows) * sorting_cost(length);
    const auto threads_per_row = static_cast<int>(threads_for(cost) / rows);
    parallel_for(rows, cost, [&](std::int64_t begin, std::int64_t end) {
      const Scratch scratch(length * std::int64_t{sizeof(Ranked)});
      for (std::int64_t row = begin; row < end; ++row)
        length <= longest_counted_row ? row_at(row).count_ranks()
                                      : row_at(row).sort(scratch, threads_per_row);
    });
  }

  [[nodiscard]] ir::Size scratch_bytes(std::span<const ir::Type> operands) const override {
    const ir::Size& length = operands.front().shape[axis_];
    return ir::provably_at_most(length, longest_counted_row) ? 0 : length * std::int64_t{sizeof(Ranked)};
  }

 private:
  int axis_;
  SortKey key_;
};

std::shared_ptr<const jit::LibraryOp> make_argsort(int axis, const SortKey& key) {
  if (key.width == 1) return std::make_shared<Argsort<std::uint8_t>>(axis, key);
  if (key.width == 2) return std::make_shared<Argsort<std::uint16_t>>(axis, key);
  if (key.width == 4) return std::make_shared<Argsort<std::uint32_t>>(axis, key);
  return std::make_shared<Argsort<std::uint64_t>>(axis, key);
}

}  // namespace

ir::Values claim_argsort(const jit::Offer& offer) {
  const ir::Site& site = offer.site;
  const SortKey key(site.builder.type(site.operands.front()).dtype, site.operation.descending());
  return offer.call(make_argsort(site.operation.axis(), key), {.allocates = false, .runs_in_kernels = true},
                    site.operands, nullptr);
}

}  // namespace weft::cpu
