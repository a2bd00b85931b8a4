// One pass for each byte, from the lowest up. Each thread counts the digits of its own block of words, and
// then moves them to where the counts of all blocks say.
#include "backends/cpu/radix_sort.h"

#include <algorithm>
#include <array>
#include <utility>

#include "backends/cpu/thread_pool.h"

namespace weft::cpu {
namespace {

constexpr int radix_bits = 8;
constexpr int radix = 1 << radix_bits;
// Their counters lie on the stack.
constexpr int most_radix_blocks = 16;
// In instructions, to count a word or to move it.
constexpr double radix_step_cost = 4;

}  // namespace

void sort_by_upper_halves(std::span<std::uint64_t> words, std::uint64_t* spare, int bits, int threads) {
  const std::int64_t length = std::ssize(words);
  const double cost = static_cast<double>(length) * radix_step_cost;
  const int blocks = threads < 2 ? 1 : std::min({threads, threads_for(cost), most_radix_blocks});
  std::uint64_t* from = words.data();
  std::uint64_t* to = spare;
  alignas(64) std::array<std::array<std::uint32_t, radix>, most_radix_blocks>
      counters;  // NOLINT(*-member-init)
  const auto each_block = [&](const auto& work) {
    if (blocks == 1) return work(counters[0], std::span(from, length));
    parallel_for(blocks, cost, [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t i = begin; i < end; ++i)
        work(counters[i], std::span(from + length * i / blocks, from + length * (i + 1) / blocks));
    });
  };
  for (int shift = half_word_bits; shift < half_word_bits + bits; shift += radix_bits) {
    each_block([shift](auto& counts, std::span<const std::uint64_t> block) {
      counts.fill(0);
      for (const std::uint64_t word : block) ++counts[(word >> shift) % radix];
    });
    std::uint32_t place = 0;
    for (int digit = 0; digit < radix; ++digit) {
      for (int i = 0; i < blocks; ++i) {
        const std::uint32_t count = std::exchange(counters[i][digit], place);
        place += count;
      }
    }
    each_block([shift, to](auto& places, std::span<const std::uint64_t> block) {
      for (const std::uint64_t word : block) to[places[(word >> shift) % radix]++] = word;
    });
    std::swap(from, to);
  }
  if (from != words.data()) std::copy_n(from, length, words.data());
}

}  // namespace weft::cpu
