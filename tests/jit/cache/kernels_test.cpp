#include "jit/target/kernel_cache.h"

#include <doctest/doctest.h>

#include <atomic>
#include <bit>
#include <future>
#include <latch>

#include "jit/kernel/builder.h"
#include "jit/target/target.h"

namespace weft::testing {
namespace {

using jit::KernelCache;
using jit::kernel::Kernel;
using Wanted = std::span<const Kernel* const>;

Kernel kernel_that_stores(const ir::Size& bits, DType dtype = i64) {
  jit::kernel::Builder builder;
  const int result = builder.argument(jit::kernel::Memory::Kind::output, dtype);
  builder.store(result, 0, builder.number(bits, dtype));
  return std::move(builder).finish();
}

class IdleKernel final : public jit::CompiledKernel {
  [[nodiscard]] std::optional<jit::Failure> run(const jit::KernelCall& /*call*/) const override { return {}; }
  [[nodiscard]] std::int64_t scratch_bytes(std::span<const std::int64_t> /*sizes*/) const override {
    return 0;
  }
};

struct Kernels {
  KernelCache cache;
  std::atomic<int> compiled = 0;

  // `meanwhile` runs as part of any compile.
  KernelCache::Code find(const std::vector<int>& numbers, const std::function<void()>& meanwhile = [] {}) {
    std::vector<Kernel> kernels;
    kernels.reserve(numbers.size());
    for (const int number : numbers) kernels.push_back(kernel_that_stores(number));
    return cache.find_or_compile(kernels, [&](Wanted wanted) {
      meanwhile();
      KernelCache::Code code(wanted.size());
      for (auto& one : code) one = std::make_shared<IdleKernel>();
      compiled += static_cast<int>(wanted.size());
      return code;
    });
  }
};

}  // namespace

TEST_SUITE("kernel cache") {
  TEST_CASE_FIXTURE(Kernels, "a kernel is compiled once for as long as it is held") {
    KernelCache::Code held = find({1, 2, 1});
    CHECK(held[0] == held[2]);
    CHECK(find({2})[0] == held[1]);
    CHECK(compiled == 2);
    held.clear();
    find({2});
    CHECK(compiled == 3);
  }

  TEST_CASE_FIXTURE(Kernels, "freed kernels are forgotten") {
    const KernelCache::Code held = find({-1, -2, -3});
    for (int number = 0; number < 200; ++number) find({number});
    CHECK(cache.size() <= 2 * held.size() + 1);
    CHECK(find({-1, -2, -3}) == held);
  }

  TEST_CASE_FIXTURE(Kernels, "a thread compiles its own kernels and then waits for those of another") {
    bool first_fails = false;
    SUBCASE("which succeeds") {}
    SUBCASE("which fails") { first_fails = true; }
    std::latch first_began(1);
    std::latch second_began(1);
    auto first = std::async(std::launch::async, [&] {
      return find({1, 2}, [&] {
        first_began.count_down();
        second_began.wait();
        if (first_fails) throw std::bad_alloc();
      });
    });
    first_began.wait();
    std::once_flag once;
    const KernelCache::Code second =
        find({3, 2}, [&] { std::call_once(once, [&] { second_began.count_down(); }); });
    if (first_fails) {
      CHECK_THROWS_AS(first.get(), std::bad_alloc);
    } else {
      CHECK(first.get()[1] == second[1]);
    }
    CHECK(compiled == (first_fails ? 2 : 3));
  }

  TEST_CASE("a canonical form has all that code depends on and no more") {
    const auto form_with = [](ir::SymbolInfo info) {
      info.slot = std::max(info.slot, 0);
      return canonical_form(kernel_that_stores(ir::make_symbol(info)));
    };
    CHECK(form_with({.name = "n", .value = 3}) == form_with({.name = "m", .value = 4, .slot = 7}));
    CHECK(form_with({}) != form_with({.nonnegative = false}));
    CHECK(form_with({.bound = 8}) != form_with({.bound = 9}));

    const auto nan = std::bit_cast<std::int64_t>(std::numeric_limits<double>::quiet_NaN());
    CHECK(canonical_form(kernel_that_stores(nan, f64)) != canonical_form(kernel_that_stores(nan + 1, f64)));
  }
}

}  // namespace weft::testing
