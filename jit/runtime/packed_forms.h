#pragma once

#include <atomic>
#include <list>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "jit/runtime/buffer.h"

namespace weft::jit {

/// Rearranged copies of one buffer, such as weights in the order that a kernel reads them. They die with it,
/// or sooner if those of all buffers exceed Budgets::packed_bytes. Any thread may use it.
class PackedForms {
 public:
  /// For a buffer of `bytes`.
  explicit PackedForms(std::int64_t bytes) : room_(most_growth * bytes + most_padding) {}
  ~PackedForms() { clear(); }
  PackedForms(const PackedForms&) = delete;
  PackedForms& operator=(const PackedForms&) = delete;

  /// The copy that `key` describes in full, which `make` gives if there is none yet. Copies beyond a few
  /// times the buffer's own size are not kept.
  Buffer find_or_make(std::string_view key, FunctionRef<Buffer()> make);
  /// Has each new copy release the pages of `mapped`, which the system reads from their file again if need
  /// be.
  void stand_in_for(std::span<std::byte> mapped) { mapped_ = mapped; }
  /// Drops all copies.
  void clear() noexcept {
    if (was_used_.load(std::memory_order_relaxed)) drop_all();
  }

 private:
  struct Form {
    PackedForms* owner;
    std::string key;
    Buffer buffer;
  };
  using Forms = std::list<Form>;
  struct Registry;

  static constexpr std::int64_t most_growth = 4;
  static constexpr std::int64_t most_padding = 64 << 10;

  static Registry& registry();
  static void trim();
  const Buffer* find(std::string_view key);
  void drop(Forms::iterator form, Forms& dropped) noexcept;
  void drop_all() noexcept;

  std::atomic<bool> was_used_ = false;  // Spares most buffers the lock.
  std::vector<Forms::iterator> forms_;  // Under the registry's lock, like room_.
  std::int64_t room_;
  std::span<std::byte> mapped_;
};

}  // namespace weft::jit
