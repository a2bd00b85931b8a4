#include "backends/cpu/llvm_failures.h"

#include <csignal>
#include <latch>
#include <thread>

#include "backends/cpu/compiler.h"
#include "backends/cpu/thread_pool.h"
#include "tests/lazy/blame.h"
#include "tests/support/check.h"
#include "tests/support/cpu_wrapper.h"
#include "tests/support/harness.h"

namespace weft::testing {
namespace {

// The CPU, but until it is mended a compile first makes LLVM fail, on each thread of the pool.
class FailingCompiler final : public CpuWrapper {
 public:
  explicit FailingCompiler(const bool* is_mended) : is_mended_(is_mended) {}

  [[nodiscard]] std::string name() const override { return "failing"; }
  [[nodiscard]] std::vector<std::shared_ptr<const jit::CompiledKernel>> compile(
      std::span<const jit::kernel::Kernel* const> kernels) override {
    if (*is_mended_) return CpuWrapper::compile(kernels);
    const int threads = cpu::threads_for(1e12);
    std::latch all_are_here(threads);
    cpu::parallel_for(threads, 1e12, [&](std::int64_t begin, std::int64_t end) {
      all_are_here.arrive_and_wait(end - begin);
      // The assembly has this symbol already.
      cpu::list_kernel(*kernels.front(), ".text", {cpu::host_instructions()}, jit::Listing::assembly);
    });
    throw std::logic_error("LLVM did not fail");
  }

 private:
  const bool* is_mended_;
};

volatile std::sig_atomic_t signals_for_host = 0;

[[gnu::noinline]] int recurse(int depth) {
  const volatile int deeper = depth + 1;
  return deeper < 0 ? 0 : recurse(deeper) + deeper;
}

TEST_SUITE("failures inside LLVM") {
  TEST_CASE("an error that LLVM reports is a CompileError, and the tensor stays pending") {
    static bool is_mended = false;
    const OnDevice scope(CpuWrapper::make<FailingCompiler>(&is_mended));
    const Tensor x = tensor({1.F, 2.F}) * 3;
    expect_blame<CompileError>([&] { eval(x); }, "eval", "LLVM failed on the kernel mul");
    is_mended = true;
    expect(x, {3, 6});
  }

  TEST_CASE("a crash is a CompileError on any thread") {
    const auto expect_survived = [](const char* cause, const auto& crash) {
      CHECK_THROWS_WITH_AS(cpu::survive_llvm("k", crash), doctest::Contains(cause), CompileError);
    };
    const auto crash_in_each_way = [&] {
      expect_survived("Aborted", [] { std::abort(); });
      expect_survived("LLVM failed on the kernel k", [] { __builtin_trap(); });
      expect_survived("Segmentation fault", [] { recurse(0); });
      expect_survived("Cannot select", [] { cpu::abandon_llvm("Cannot select"); });
    };
    crash_in_each_way();
    const std::jthread one(crash_in_each_way);
    const std::jthread other(crash_in_each_way);
  }

  TEST_CASE("the host gets the signals of its own threads, and its handler back") {
    const auto count = +[](int) { signals_for_host = signals_for_host + 1; };
    const auto before = std::signal(SIGBUS, count);
    cpu::survive_llvm("k", [] { std::jthread([] { std::raise(SIGBUS); }).join(); });
    CHECK(signals_for_host == 1);
    CHECK((std::signal(SIGBUS, before) == count));
  }
}

}  // namespace
}  // namespace weft::testing
