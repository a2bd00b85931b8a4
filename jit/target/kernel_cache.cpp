#include "jit/target/kernel_cache.h"

#include <algorithm>

namespace weft::jit {

// The kernels that one thread has undertaken to compile. If that throws, whoever waits for one claims it in
// turn, and so gets an error of its own.
class KernelCache::Claims {
 public:
  explicit Claims(KernelCache& cache) : cache_(cache) {}
  Claims(const Claims&) = delete;
  Claims& operator=(const Claims&) = delete;

  ~Claims() {
    if (entries_.empty()) return;
    const std::lock_guard lock(cache_.mutex_);
    for (std::size_t i = 0; i < entries_.size(); ++i)
      *entries_[i] = i < compiled_.size() ? Entry{compiled_[i]} : Entry{};
    cache_.claims_released_.notify_all();
  }

  [[nodiscard]] bool empty() const { return entries_.empty(); }

  // With the cache's lock held.
  void add(Entry& entry, const kernel::Kernel& kernel, std::shared_ptr<const CompiledKernel>& result) {
    kernels_.push_back(&kernel);
    results_.push_back(&result);
    entries_.push_back(&entry);
    entry.is_claimed = true;
  }

  void fulfil(const Compile& compile) {
    compiled_ = compile(kernels_);
    for (std::size_t i = 0; i < results_.size(); ++i) *results_[i] = compiled_[i];
  }

 private:
  KernelCache& cache_;
  std::vector<Entry*> entries_;
  std::vector<const kernel::Kernel*> kernels_;
  std::vector<std::shared_ptr<const CompiledKernel>*> results_;
  Code compiled_;
};

KernelCache::Code KernelCache::find_or_compile(std::span<const kernel::Kernel> kernels,
                                               const Compile& compile) {
  std::vector<std::string> forms;
  for (const kernel::Kernel& kernel : kernels) forms.push_back(canonical_form(kernel));

  Code code(kernels.size());
  const auto is_complete = [&] { return std::ranges::count(code, nullptr) == 0; };
  while (!is_complete()) {
    Claims claims(*this);
    std::unique_lock lock(mutex_);
    forget_freed();
    for (std::size_t i = 0; i < kernels.size(); ++i) {
      if (code[i]) continue;
      Entry& entry = entries_[forms[i]];
      code[i] = entry.code.lock();
      if (!code[i] && !entry.is_claimed) claims.add(entry, kernels[i], code[i]);
    }
    if (!claims.empty()) {
      lock.unlock();
      claims.fulfil(compile);
    } else if (!is_complete()) {
      claims_released_.wait(lock);  // A thread that waits has no claim, so no two wait for each other.
    }
  }
  return code;
}

std::size_t KernelCache::size() const {
  const std::lock_guard lock(mutex_);
  return entries_.size();
}

// Only once the map has doubled, which takes constant time for each kernel.
void KernelCache::forget_freed() {
  if (entries_.size() <= 2 * kept_last_time_) return;
  std::erase_if(entries_,
                [](const auto& entry) { return !entry.second.is_claimed && entry.second.code.expired(); });
  kept_last_time_ = entries_.size();
}

}  // namespace weft::jit
