#include "jit/runtime/buffer.h"

#include <array>
#include <atomic>
#include <cstdlib>

#include "ir/diagnostics.h"
#include "jit/runtime/guard_pages.h"
#include "jit/runtime/packed_forms.h"
#include "jit/runtime/pool.h"
#include "jit/runtime/stats.h"

namespace weft::jit {

/// Memory that several tensors begin in. Each sees a prefix, so appending to the longest changes none.
class SpareRoom : public std::enable_shared_from_this<SpareRoom> {
 public:
  SpareRoom(Buffer whole, std::int64_t used) : whole_(std::move(whole)), used_(used) {}

  /// Takes the bytes from `from` to `to`, unless there are not that many or another tensor has them.
  bool claim(std::int64_t from, std::int64_t to) {
    return to <= whole_.bytes && used_.compare_exchange_strong(from, to);
  }

  /// The first `bytes`.
  Buffer prefix(std::int64_t bytes) {
    Buffer buffer = adopt({shared_from_this(), whole_.memory.get()}, bytes);
    buffer.room = this;
    return buffer;
  }

 private:
  Buffer whole_;
  std::atomic<std::int64_t> used_;
};

namespace {

constexpr std::int64_t cache_line = 64;
// Up to here the elements lie in the control block, which saves an allocation.
constexpr std::int64_t most_inside = 128;
// From here on malloc would hand a freed block back to the system, and the next one would fault anew.
constexpr std::int64_t least_pooled = 64 << 10;

// Owns one block, and counts it as in use.
class Allocation {
 public:
  explicit Allocation(std::int64_t bytes) : bytes_(bytes) {  // NOLINT(*-member-init)
    // Small blocks are aligned by hand, which is several times faster than aligned_alloc.
    if (bytes <= most_inside) {
      block_.start = inside_.data();
    } else if (bytes < least_pooled) {
      block_.start = static_cast<std::byte*>(std::malloc(bytes + cache_line));
      if (block_.start == nullptr)
        ir::fail<LimitError>("cannot allocate {} bytes; the system refuses", bytes);
    } else {
      block_ = take_block(bytes);
    }
    counters().add_bytes(bytes);
  }

  ~Allocation() {
    counters().add_bytes(-bytes_);
    if (bytes_ <= most_inside) return;
    bytes_ < least_pooled ? std::free(block_.start) : give_back(block_);
  }

  Allocation(const Allocation&) = delete;
  Allocation& operator=(const Allocation&) = delete;

  [[nodiscard]] std::byte* get() const {
    const auto address = reinterpret_cast<std::intptr_t>(block_.start);
    return block_.start + (-address & (cache_line - 1));
  }

 private:
  Block block_;
  std::int64_t bytes_;
  std::array<std::byte, most_inside + cache_line> inside_;
};

// One control block holds the memory's owner and its packed forms.
template <class Holder, class Source>
Buffer make_buffer(Source source, std::int64_t bytes, Buffer::Owner owner) {
  struct Shared {
    Shared(Source from, std::int64_t size) : holder(std::move(from)), packed(size) {}
    Holder holder;
    PackedForms packed;
  };
  auto shared = std::make_shared<Shared>(std::move(source), bytes);
  Shared& parts = *shared;
  return {{std::move(shared), parts.holder.get()}, bytes, owner, &parts.packed};
}

}  // namespace

Buffer allocate_host(std::int64_t bytes) {
  if (guarded_end() != GuardedEnd::none) [[unlikely]]
    return make_buffer<std::shared_ptr<std::byte>>(allocate_guarded(bytes), bytes, Buffer::Owner::weft);
  return make_buffer<Allocation>(bytes, bytes, Buffer::Owner::weft);
}

Buffer adopt(std::shared_ptr<std::byte> memory, std::int64_t bytes) {
  return make_buffer<std::shared_ptr<std::byte>>(std::move(memory), bytes, Buffer::Owner::shared);
}

Buffer adopt_mapped(std::shared_ptr<std::byte> memory, std::int64_t bytes) {
  Buffer buffer = adopt(std::move(memory), bytes);
  buffer.packed->stand_in_for({buffer.memory.get(), static_cast<std::size_t>(bytes)});
  return buffer;
}

Buffer grow(const Buffer& start, std::int64_t bytes, FunctionRef<Buffer(std::int64_t)> allocate) {
  if (start.room == nullptr) return std::make_shared<SpareRoom>(allocate(bytes), bytes)->prefix(bytes);
  if (start.room->claim(start.bytes, bytes)) return start.room->prefix(bytes);
  // Room in proportion keeps the copies linear in all. A large piece is unlikely to be followed by another.
  return std::make_shared<SpareRoom>(allocate(std::max(bytes, 2 * start.bytes)), bytes)->prefix(bytes);
}

}  // namespace weft::jit
