#include "backends/gpu/memory.h"

#include <algorithm>
#include <bit>
#include <set>
#include <utility>

#include "ir/diagnostics.h"
#include "jit/runtime/budget.h"
#include "jit/runtime/stats.h"

namespace weft::gpu {
namespace {

constexpr std::int64_t smallest_block = 512;
constexpr std::size_t most_free_blocks = 1024;
// Host data is kept for queued writes up to this much, with each counted as at least a block.
constexpr std::int64_t most_source_bytes = 64 << 20;

// Four sizes to a doubling, so that a tensor a little larger than the last finds its block. Without a pool
// the size is exact, which shows a checker every stray access.
std::int64_t capacity_for(std::int64_t bytes) {
  if (jit::budgets.device_pool_bytes.limit() == 0) return std::max<std::int64_t>(bytes, 1);
  const auto step = std::max(static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(bytes)) / 4),
                             smallest_block);
  return std::max((bytes + step - 1) / step, std::int64_t{1}) * step;
}

struct Pools {
  std::mutex mutex;
  std::set<Memory*> all;
};

Pools& pools() {
  static Pools& instance = *new Pools;  // Never freed, since a static tensor may outlive it.
  return instance;
}

}  // namespace

Memory::Memory(Driver& driver) : driver_(driver) {
  const std::lock_guard lock(pools().mutex);
  pools().all.insert(this);
  jit::budgets.device_pool_bytes.trim_with(trim_all);
}

Memory::~Memory() {
  const std::lock_guard lock(pools().mutex);
  pools().all.erase(this);
  while (!free_.empty()) release_oldest();
}

void Memory::trim_all() {
  const std::lock_guard all(pools().mutex);
  for (Memory* memory : pools().all) {
    const std::lock_guard lock(memory->mutex_);
    while (!memory->free_.empty() && jit::budgets.device_pool_bytes.is_exceeded()) memory->release_oldest();
  }
}

jit::Buffer Memory::allocate(std::int64_t bytes) {
  const DeviceFacts& facts = driver_.facts();
  if (bytes > facts.largest_buffer)
    ir::fail<LimitError>("cannot allocate {} bytes; a buffer on {} holds at most {}", bytes, facts.name,
                         facts.largest_buffer);
  // A list, so that giving it back cannot throw.
  std::list<Block> block(1);
  block.front() = take(std::min(capacity_for(bytes), facts.largest_buffer));
  std::byte* const start = block.front().buffer;
  if (start == nullptr)
    ir::fail<LimitError>("cannot allocate {} bytes; {} is out of memory, of which it has {} in all", bytes,
                         facts.name, facts.memory_bytes);
  jit::counters().add_bytes(bytes);
  auto free = [this, bytes, block = std::move(block)](std::byte* /*start*/) mutable {
    jit::counters().add_bytes(-bytes);
    give_back(block);
  };
  jit::Buffer buffer = jit::adopt({start, std::move(free)}, bytes);
  buffer.owner = jit::Buffer::Owner::weft;
  return buffer;
}

void Memory::with_room(FunctionRef<void()> action) {
  try {
    return action();
  } catch (const LimitError&) {
    const std::lock_guard lock(mutex_);
    if (free_.empty()) throw;
    while (!free_.empty()) release_oldest();
  }
  driver_.wait();  // OpenCL frees a buffer only once the queue is done with it.
  action();
}

// OpenCL hands out more than it has, and fails at the first use, so the sum is checked here.
Memory::Block Memory::take(std::int64_t capacity) {
  const std::lock_guard lock(mutex_);
  if (const auto found = std::ranges::find(free_, capacity, &Block::capacity); found != free_.end()) {
    const Block block = *found;
    free_.erase(found);
    jit::budgets.device_pool_bytes.add(-capacity);
    return block;
  }
  while (true) {
    std::byte* buffer =
        held_ + capacity <= driver_.facts().memory_bytes ? driver_.allocate(capacity) : nullptr;
    if (buffer != nullptr) held_ += capacity;
    if (buffer != nullptr || free_.empty()) return {buffer, capacity};
    release_oldest();
  }
}

void Memory::give_back(std::list<Block>& block) noexcept {
  const std::lock_guard lock(mutex_);
  jit::budgets.device_pool_bytes.add(block.front().capacity);
  free_.splice(free_.begin(), block);
  while (!free_.empty() && (jit::budgets.device_pool_bytes.is_exceeded() || free_.size() > most_free_blocks))
    release_oldest();
}

void Memory::release_oldest() noexcept {
  driver_.release(free_.back().buffer);
  held_ -= free_.back().capacity;
  jit::budgets.device_pool_bytes.add(-free_.back().capacity);
  free_.pop_back();
}

void Memory::write(jit::Address to, const jit::Buffer& host) {
  if (host.bytes == 0) return;
  with_room([&] { driver_.write(to, host.memory.get(), host.bytes); });
  {
    const std::lock_guard lock(mutex_);
    sources_.push_back(host);
    source_bytes_ += std::max(host.bytes, smallest_block);
    if (!host.is_borrowed() && source_bytes_ <= most_source_bytes) return;
  }
  const std::vector<jit::Buffer> sources = take_sources();
  driver_.wait();
}

jit::Buffer Memory::read(jit::Address from, std::int64_t bytes) {
  jit::Buffer host = jit::allocate_host(bytes);
  if (bytes == 0) return host;
  const std::vector<jit::Buffer> sources = take_sources();
  driver_.read(host.memory.get(), from, bytes);
  return host;
}

// Their writes are all queued, so they may go after the next wait.
std::vector<jit::Buffer> Memory::take_sources() {
  const std::lock_guard lock(mutex_);
  source_bytes_ = 0;
  return std::exchange(sources_, {});
}

}  // namespace weft::gpu
