#pragma once

#include <list>
#include <mutex>

#include "backends/gpu/driver.h"

namespace weft::gpu {

/// A device's memory, and the transfers to and from it. A driver's own allocation waits for the whole queue,
/// so freed buffers are kept, within Budgets::device_pool_bytes. Any thread may use it.
class Memory {
 public:
  /// `driver` must outlive it, as it must outlive its buffers.
  explicit Memory(Driver& driver);
  ~Memory();
  Memory(const Memory&) = delete;
  Memory& operator=(const Memory&) = delete;

  /// Uninitialised, and never null. Throws LimitError.
  [[nodiscard]] jit::Buffer allocate(std::int64_t bytes);
  /// Calls `action`, in which a driver may allocate for itself. On a LimitError it empties the pool, and
  /// calls it once more.
  void with_room(FunctionRef<void()> action);
  /// Queues a copy of `host`, and keeps that alive meanwhile.
  void write(jit::Address to, const jit::Buffer& host);
  /// A copy on the host.
  [[nodiscard]] jit::Buffer read(jit::Address from, std::int64_t bytes);

 private:
  struct Block {
    std::byte* buffer;
    std::int64_t capacity;
  };

  static void trim_all();
  Block take(std::int64_t capacity);
  void give_back(std::list<Block>& block) noexcept;
  void release_oldest() noexcept;
  std::vector<jit::Buffer> take_sources();

  Driver& driver_;
  std::mutex mutex_;
  std::list<Block> free_;             // Newest first.
  std::int64_t held_ = 0;             // In bytes, free or not.
  std::vector<jit::Buffer> sources_;  // Of the writes that may still be queued.
  std::int64_t source_bytes_ = 0;
};

}  // namespace weft::gpu
