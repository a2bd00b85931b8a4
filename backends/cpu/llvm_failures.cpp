// LLVM's own CrashRecoveryContext would answer a signal on any other thread by removing its handlers and
// raising the signal again, which kills a host that handles faults itself, such as a JVM.
#include "backends/cpu/llvm_failures.h"

#include <llvm/Support/ErrorHandling.h>
#include <llvm/Support/PrettyStackTrace.h>
#include <unistd.h>

#include <array>
#include <csetjmp>
#include <csignal>
#include <cstring>
#include <mutex>
#include <new>
#include <utility>
#include <vector>

#include "ir/diagnostics.h"

namespace weft::cpu {
namespace {

// Where a thread that is inside LLVM goes when that fails.
struct Escape {
  sigjmp_buf place{};
  std::array<char, 400> cause{};  // Not a string, since the heap may be the trouble.
};
// In any other model a read may allocate, which a signal handler must not.
[[gnu::tls_model("initial-exec")]] constinit thread_local Escape* escape = nullptr;

// While any lives, a crash on a thread that is inside LLVM takes its escape. Every other signal goes to the
// host's handler, which the last one puts back.
class CrashHandlers {
 public:
  CrashHandlers() {
    const std::lock_guard lock(mutex);
    ++users;
    struct sigaction ours{};
    ours.sa_sigaction = handle;
    ours.sa_flags = SA_SIGINFO | SA_ONSTACK;
    for (const int signal : crashes) {
      if (!std::exchange(is_installed[signal], true)) sigaction(signal, &ours, &hosts[signal]);
    }
  }

  ~CrashHandlers() {
    const std::lock_guard lock(mutex);
    if (--users > 0) return;
    for (const int signal : crashes) {
      // A handler that the host has set meanwhile stays, and may call ours, which then must not call it.
      struct sigaction now{};
      sigaction(signal, nullptr, &now);
      if (now.sa_sigaction == handle) is_installed[signal] = sigaction(signal, &hosts[signal], nullptr) != 0;
    }
  }

  CrashHandlers(const CrashHandlers&) = delete;
  CrashHandlers& operator=(const CrashHandlers&) = delete;

 private:
  static void handle(int signal, siginfo_t* info, void* context) {
    const bool is_fault = info->si_code > 0;
    const bool is_raised = info->si_code == SI_TKILL && info->si_pid == getpid();
    if (escape != nullptr && (is_fault || is_raised)) abandon_llvm(sigdescr_np(signal));
    const struct sigaction& host = hosts[signal];
    if (host.sa_handler == SIG_IGN && !is_fault) return;
    if (host.sa_handler == SIG_DFL || host.sa_handler == SIG_IGN || (host.sa_flags & SA_RESETHAND) != 0) {
      sigaction(signal, &host, nullptr);
      if (!is_fault || signal == SIGTRAP) raise(signal);  // A fault happens again by itself.
    } else if ((host.sa_flags & SA_SIGINFO) != 0) {
      host.sa_sigaction(signal, info, context);
    } else {
      host.sa_handler(signal);
    }
  }

  static constexpr std::array crashes{SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGABRT};
  static inline constinit std::mutex mutex;
  static inline constinit int users = 0;
  static inline constinit std::array<bool, NSIG> is_installed{};
  static inline constinit std::array<struct sigaction, NSIG> hosts{};
};

// Gives a thread that has none a stack on which to handle the overflow of its own.
class SignalStack {
 public:
  SignalStack() {
    if (sigaltstack(nullptr, &before_) != 0 || (before_.ss_flags & SS_DISABLE) == 0) return;
    memory_.resize(std::size_t{64} << 10);
    const stack_t ours{.ss_sp = memory_.data(), .ss_flags = 0, .ss_size = memory_.size()};
    sigaltstack(&ours, nullptr);
  }
  ~SignalStack() {
    if (!memory_.empty()) sigaltstack(&before_, nullptr);
  }
  SignalStack(const SignalStack&) = delete;
  SignalStack& operator=(const SignalStack&) = delete;

 private:
  stack_t before_{};
  std::vector<std::byte> memory_;
};

// This LLVM is linked into weft and hidden, so its handlers are nobody else's.
void install_llvm_handlers() {
  llvm::install_fatal_error_handler([](void*, const char* cause, bool) { abandon_llvm(cause); });
  llvm::install_bad_alloc_error_handler([](void*, const char*, bool) { throw std::bad_alloc(); });
}

// Apart from its caller, whose variables a jump could otherwise spoil.
[[gnu::noinline]] bool completes(Escape& way_out, FunctionRef<void()> work) {
  if (sigsetjmp(way_out.place, 1) != 0) return false;
  work();
  return true;
}

// Points this thread at an escape. LLVM lists the passes that are running, on a stack that a failure unwinds.
class InsideLlvm {
 public:
  explicit InsideLlvm(Escape& way_out) { escape = &way_out; }
  ~InsideLlvm() {
    escape = nullptr;
    llvm::RestorePrettyStackState(passes_);
  }
  InsideLlvm(const InsideLlvm&) = delete;
  InsideLlvm& operator=(const InsideLlvm&) = delete;

 private:
  const void* passes_ = llvm::SavePrettyStackState();
};

}  // namespace

void survive_llvm(std::string_view kernel, FunctionRef<void()> work) {
  static std::once_flag once;
  std::call_once(once, install_llvm_handlers);
  const SignalStack stack;
  const CrashHandlers handlers;
  Escape way_out;
  if (const InsideLlvm inside(way_out); completes(way_out, work)) return;
  ir::fail<CompileError>("LLVM failed on the kernel {}: {}", kernel, way_out.cause.data());
}

void abandon_llvm(std::string_view cause) {
  if (escape == nullptr) ir::fail<CompileError>("LLVM failed: {}", cause);
  cause.copy(escape->cause.data(), escape->cause.size() - 1);
  siglongjmp(escape->place, 1);
}

}  // namespace weft::cpu
