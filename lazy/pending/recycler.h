#pragma once

#include <cstddef>
#include <memory>
#include <utility>

#include "ir/sanitizers.h"

namespace weft::lazy {

/// An allocator of single objects. Each thread keeps those that it frees, up to the nodes of a large graph.
template <class T>
class Recycler {
 public:
  using value_type = T;  ///< As in any allocator.

  Recycler() = default;
  /// As in any allocator.
  template <class Other>
  Recycler(const Recycler<Other>& /*other*/) noexcept {}

  /// Memory for one `T`.
  T* allocate(std::size_t /*one*/) {
    if (kept.first == nullptr) return refill();
    ++kept.room;
    return reinterpret_cast<T*>(std::exchange(kept.first, kept.first->next));
  }

  /// Takes back what any thread's allocate() gave.
  void deallocate(T* memory, std::size_t /*one*/) noexcept {
    if (kept.room == 0) return std::allocator<T>().deallocate(memory, 1);
    --kept.room;
    kept.first = std::construct_at(reinterpret_cast<Link*>(memory), kept.first);
  }

  /// Any can free what another allocated.
  friend bool operator==(Recycler, Recycler) = default;

 private:
  static constexpr int most_kept = 4096;

  struct Link {
    explicit Link(Link* rest) : next(rest) {}
    Link* next;
  };
  struct Kept {
    Link* first = nullptr;
    int room = 0;  // None before the thread's first allocation, or after its Keeper has died.
  };
  struct Keeper {
    // An object that is used again at once would hide a use after free.
    Keeper() { kept.room = ir::sanitizers::checks_addresses() ? 0 : most_kept; }
    ~Keeper() {
      while (kept.first != nullptr)
        std::allocator<T>().deallocate(reinterpret_cast<T*>(std::exchange(kept.first, kept.first->next)), 1);
      kept.room = 0;
    }
    Keeper(const Keeper&) = delete;
    Keeper& operator=(const Keeper&) = delete;
  };

  static T* refill() {
    static thread_local const Keeper keeper;
    return std::allocator<T>().allocate(1);
  }

  static constinit inline thread_local Kept kept{};
};

}  // namespace weft::lazy
