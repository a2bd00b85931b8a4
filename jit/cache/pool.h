#pragma once

#include <cstddef>
#include <cstdint>

// Large blocks of host memory. A page fault costs more than a kernel spends on the page, so freed blocks
// stay mapped, within Budgets::pool_bytes.
namespace weft::jit {

/// Whole pages.
struct Block {
  std::byte* start = nullptr;
  std::int64_t capacity = 0;
};

/// A block of at least `bytes`, in huge pages if it is large enough; or a null one if there is no memory.
Block take_block(std::int64_t bytes);
/// Returns a block to the pool.
void give_back(Block block) noexcept;

}  // namespace weft::jit
