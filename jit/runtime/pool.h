#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

// Large blocks of host memory. A page fault costs more than a kernel spends on the page, so freed blocks
// stay mapped, within Budgets::pool_bytes.
namespace weft::jit {

/// Whole pages.
struct Block {
  std::byte* start = nullptr;
  std::int64_t capacity = 0;
};

/// A block of at least `bytes`, in huge pages if it is large enough. Throws LimitError if the blocks in use
/// would exceed memory_limit(), or the system refuses.
Block take_block(std::int64_t bytes);
/// Returns a block to the pool.
void give_back(Block block) noexcept;

/// The most that all blocks may take together. At first it is what the machine or the control group has:
/// more could only be had by overcommitting, and touching it would get the process killed.
std::int64_t memory_limit();
/// Changes that limit. Blocks that are in use stay so.
void set_memory_limit(std::int64_t bytes);

/// Throws LimitError unless the system would give another `bytes` for `purpose`. Call it before a library
/// that aborts when memory runs out.
void require_headroom(std::int64_t bytes, std::string_view purpose);

}  // namespace weft::jit
