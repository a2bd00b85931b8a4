#pragma once

#include <cstdint>
#include <span>

namespace weft::cpu {

/// The width of a key in a word, and of the position below it.
inline constexpr int half_word_bits = 32;

/// Sorts fewer than 2^32 `words` stably by their upper halves, which have no more than `bits` bits. `spare`
/// has room for as many. It allocates nothing.
void sort_by_upper_halves(std::span<std::uint64_t> words, std::uint64_t* spare, int bits, int threads);

}  // namespace weft::cpu
