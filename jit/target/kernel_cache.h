#pragma once

#include <condition_variable>
#include <functional>
#include <map>
#include <memory>
#include <mutex>

#include "jit/kernel/kernel.h"

namespace weft::jit {

class CompiledKernel;

/// The loaded kernels of one device, by canonical form. It owns none: plans do, so code is freed with the
/// last plan that uses it. Any thread may use it.
class KernelCache {
 public:
  /// Machine code, one for each of some kernels.
  using Code = std::vector<std::shared_ptr<const CompiledKernel>>;
  /// Makes that.
  using Compile = std::function<Code(std::span<const kernel::Kernel* const>)>;

  /// The code of `kernels`. Those that are neither loaded nor being compiled by another thread go to
  /// `compile`, which runs with no lock held.
  Code find_or_compile(std::span<const kernel::Kernel> kernels, const Compile& compile);

  /// How many forms it remembers, those of freed kernels included.
  [[nodiscard]] std::size_t size() const;

 private:
  struct Entry {
    std::weak_ptr<const CompiledKernel> code;
    bool is_claimed = false;  // Some thread is compiling it.
  };
  class Claims;

  void forget_freed();

  mutable std::mutex mutex_;
  std::condition_variable claims_released_;
  std::map<std::string, Entry> entries_;
  std::size_t kept_last_time_ = 0;
};

}  // namespace weft::jit
