#include "jit/runtime/packed_forms.h"

#include <sys/mman.h>
#include <unistd.h>

#include <mutex>

#include "jit/runtime/budget.h"

namespace weft::jit {

namespace {

// The first and the last page may hold a neighbour's bytes too, which are as easily read again.
void release_pages(std::span<std::byte> mapped) {
  if (mapped.empty()) return;
  const auto lead = reinterpret_cast<std::intptr_t>(mapped.data()) % sysconf(_SC_PAGESIZE);
  madvise(mapped.data() - lead, mapped.size() + lead, MADV_DONTNEED);
}

}  // namespace

// Forms leave it for a list that dies after the lock is released, since a buffer's death takes other locks.
struct PackedForms::Registry {
  Registry() { budgets.packed_bytes.trim_with(trim); }

  std::mutex mutex;
  Forms forms;  // The one used last comes first.
};

PackedForms::Registry& PackedForms::registry() {
  static Registry& shared = *new Registry;  // Never freed, since a static tensor may outlive it.
  return shared;
}

void PackedForms::trim() {
  Forms dropped;
  const std::lock_guard lock(registry().mutex);
  while (budgets.packed_bytes.is_exceeded()) {
    const auto oldest = std::prev(registry().forms.end());
    oldest->owner->drop(oldest, dropped);
  }
}

Buffer PackedForms::find_or_make(std::string_view key, FunctionRef<Buffer()> make) {
  Registry& all = registry();
  std::unique_lock lock(all.mutex);
  if (const Buffer* found = find(key)) return *found;
  lock.unlock();
  Buffer made = make();  // Without the lock, since it may run a parallel loop.
  lock.lock();
  if (made.bytes > std::min(room_, budgets.packed_bytes.limit()) || find(key) != nullptr) return made;
  forms_.reserve(forms_.size() + 1);
  forms_.push_back(all.forms.insert(all.forms.begin(), {this, std::string(key), made}));
  was_used_ = true;
  room_ -= made.bytes;
  budgets.packed_bytes.add(made.bytes);
  lock.unlock();
  release_pages(mapped_);
  trim();
  return made;
}

const Buffer* PackedForms::find(std::string_view key) {
  const auto found = std::ranges::find_if(forms_, [&](Forms::iterator form) { return form->key == key; });
  if (found == forms_.end()) return nullptr;
  Forms& all = registry().forms;
  all.splice(all.begin(), all, *found);
  return &(*found)->buffer;
}

void PackedForms::drop(Forms::iterator form, Forms& dropped) noexcept {
  room_ += form->buffer.bytes;
  budgets.packed_bytes.add(-form->buffer.bytes);
  std::erase(forms_, form);
  dropped.splice(dropped.end(), registry().forms, form);
}

void PackedForms::drop_all() noexcept {
  Forms dropped;
  const std::lock_guard lock(registry().mutex);
  while (!forms_.empty()) drop(forms_.back(), dropped);
}

}  // namespace weft::jit
