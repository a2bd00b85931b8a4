#pragma once

#include <cfenv>
#include <cstdint>

namespace weft::ir {

/// While it lives, this thread rounds to nearest, keeps subnormals and traps on nothing, whatever the host
/// program has set. Afterwards the host's mode is back. In the usual case it costs one register read.
class DefaultFloatMode {
 public:
  DefaultFloatMode() noexcept : is_switched_(!is_default()) {  // NOLINT(*-member-init)
    if (!is_switched_) return;
    fegetmode(&hosts_);
    fesetmode(FE_DFL_MODE);
  }
  ~DefaultFloatMode() {
    if (is_switched_) fesetmode(&hosts_);
  }
  DefaultFloatMode(const DefaultFloatMode&) = delete;
  DefaultFloatMode& operator=(const DefaultFloatMode&) = delete;

 private:
  static bool is_default() noexcept {
#if defined(__x86_64__)
    constexpr std::uint32_t status_flags = 0x3f;
    constexpr std::uint32_t all_traps_masked = 0x1f80;
    return (__builtin_ia32_stmxcsr() & ~status_flags) == all_traps_masked;
#elif defined(__aarch64__)
    std::uint64_t control = 0;
    asm volatile("mrs %0, fpcr" : "=r"(control));
    return control == 0;
#else
    return false;
#endif
  }

  bool is_switched_;
  femode_t hosts_;
};

}  // namespace weft::ir
