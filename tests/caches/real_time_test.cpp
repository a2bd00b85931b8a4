#include <dlfcn.h>
#include <pthread.h>

#include <array>
#include <atomic>

#include "check.h"
#include "tests/caches/limit.h"
#include "tests/lazy/blame.h"

using namespace weft;
using std::pair;

namespace {

// In the whole process. Handing work to TBB does both.
constinit std::atomic<std::int64_t> allocations = 0;
constinit std::atomic<std::int64_t> locks = 0;

}  // namespace

// This program's definitions come before the C library's, for weft and its libraries too.
// NOLINTBEGIN(*-reserved-identifier, readability-identifier-naming, *-parameter-name, cert-dcl*)
extern "C" {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
// A sanitizer has its own allocator, which calls this.
void __sanitizer_malloc_hook(const volatile void* /*memory*/, std::size_t /*bytes*/) { ++allocations; }
#else
void* __libc_malloc(std::size_t bytes);
void* __libc_memalign(std::size_t alignment, std::size_t bytes);

void* malloc(std::size_t bytes) noexcept {
  ++allocations;
  return __libc_malloc(bytes);
}

void* aligned_alloc(std::size_t alignment, std::size_t bytes) noexcept {
  ++allocations;
  return __libc_memalign(alignment, bytes);
}

int posix_memalign(void** memory, std::size_t alignment, std::size_t bytes) noexcept {
  *memory = aligned_alloc(alignment, bytes);
  return *memory != nullptr ? 0 : ENOMEM;
}
#endif

int pthread_mutex_lock(pthread_mutex_t* mutex) noexcept {
  using Lock = int (*)(pthread_mutex_t*);
  static constinit std::atomic<Lock> usual = nullptr;
  if (usual == nullptr) usual = reinterpret_cast<Lock>(dlsym(RTLD_NEXT, "pthread_mutex_lock"));
  ++locks;
  return usual.load()(mutex);
}
}
// NOLINTEND(*-reserved-identifier, readability-identifier-naming, *-parameter-name, cert-dcl*)

namespace {

struct Disturbance {
  std::int64_t allocations;
  std::int64_t locks;
};

Disturbance disturbance_of(const auto& action) {
  const Disturbance before{allocations, locks};
  action();
  return {allocations - before.allocations, locks - before.locks};
}

// Small whole numbers, on which sums and products are exact.
std::vector<float> ramp(int count, int seed) {
  std::vector<float> values(count);
  for (int i = 0; i < count; ++i) values[i] = static_cast<float>((i * 7 + seed + i / 13) % 5 - 2);
  return values;
}

// Checks that each call of the bound form, from the first, is quiet and gives what an ordinary call does.
template <class F>
void check_real_time(const Shape& shape, const F& function) {
  const auto f = jit(function);
  int count = 1;
  for (const Dim& extent : shape) count *= static_cast<int>(extent.value());
  std::vector<float> input = ramp(count, 0);
  std::vector<float> output(f(tensor(input, shape)).size().value());
  RealTimeCall call = f.bind({output}, borrow(input.data(), shape));
  for (int seed = 1; seed < 4; ++seed) {
    std::ranges::copy(ramp(count, seed), input.begin());
    const Disturbance disturbance = disturbance_of([&] { call(); });
    CHECK(disturbance.allocations == 0);
    CHECK(disturbance.locks == 0);
    CHECK(output == f(tensor(input, shape)).template to_vector<float>());
  }
}

}  // namespace

TEST_SUITE("real time") {
  TEST_CASE("the counters see an ordinary call") {
    const Tensor x = tensor({1.F});
    eval(-x);
    const Disturbance disturbance = disturbance_of([&] { eval(-x); });
    CHECK(disturbance.allocations > 0);
    CHECK(disturbance.locks > 0);
  }

  TEST_CASE("a bound call allocates nothing and takes no lock") {
    const Tensor weights = tensor(ramp(256 * 256, 9), {256, 256});
    SUBCASE("in one small kernel") {
      check_real_time({16}, [](const Tensor& x) { return tanh(x * x + 1) * 0.5 - x; });
    }
    SUBCASE("with work enough for threads, and rows beyond the stack") {
      check_real_time({16, 50'000}, [](const Tensor& x) { return softmax(exp(x) * x, -1); });
    }
    SUBCASE("with packed weights, in a loop") {
      check_real_time({5, 8, 256}, [&](const Tensor& xs) {
        return fold([&](const Tensor& h, const Tensor& x) { return sign(matmul(h + x, weights)); }, xs[0],
                    xs);
      });
    }
    SUBCASE("with weights that are borrowed too") {
      check_real_time({64, 64}, [](const Tensor& x) { return matmul(x, x); });
    }
    SUBCASE("with a product that a library usually takes, and a convolution") {
      check_real_time({400, 400}, [](const Tensor& x) { return matmul(x, x + 1); });
      const Tensor filters = tensor(ramp(16 * 16 * 9, 3), {16, 16, 3, 3});
      check_real_time({1, 16, 24, 24}, [&](const Tensor& x) { return conv2d(x, filters); });
    }
    SUBCASE("with a sort and a scatter") {
      check_real_time({9000}, [](const Tensor& x) { return scatter_add(x, 0, argsort(x), cumsum(x, 0)); });
    }
    SUBCASE("with sorts inside the kernel of a loop") {
      const auto step = [](const Tensor& carry, const Tensor& x) { return sort(carry + x); };
      check_real_time({5, 100}, [&](const Tensor& xs) { return fold(step, xs[0], xs); });
      check_real_time({5, 100, 6}, [&](const Tensor& xs) { return fold(step, xs[0], xs); });
    }
    SUBCASE("on a branch that it has not taken before") {
      check_real_time({8, 256}, [&](const Tensor& x) {
        return cond(x[{0, 0}] > 0, [&] { return sort(matmul(x, weights)); }, [&] { return -x; });
      });
    }
  }

  TEST_CASE("Fourier transforms have their tables and their scratch ready") {
    const auto filter = [](const Tensor& x) { return irfft(square(rfft(x)), {.n = x.shape(-1)}); };
    for (const Shape& shape : {Shape{256}, Shape{1009}, Shape{9, 262}}) check_real_time(shape, filter);
  }

  TEST_CASE("an output that is an input carries state") {
    std::array<float, 3> block{1, 1, 1};
    std::array<float, 3> smoothed{};
    std::array<float, 1> level{8};
    const auto smooth = jit([](const Tensor& start, const Tensor& xs, Scalar keep) {
      return scan([&](const Tensor& c, const Tensor& x) { return pair{c * keep + x, c}; }, start, xs);
    });
    RealTimeCall call =
        smooth.bind({level, smoothed}, borrow(level.data(), {}), borrow(block.data(), {3}), 0.5F);
    call();
    CHECK(smoothed == std::array<float, 3>{8, 5, 3.5});
    block = {0, 0, 0};
    CHECK(disturbance_of([&] { call(); }).allocations == 0);
    CHECK(smoothed == std::array<float, 3>{2.75, 1.375, 0.6875});
  }

  TEST_CASE("views of borrowed memory are read anew, and it outlives the caches and the function") {
    std::vector<int> stereo{1, 10, 2, 20};
    std::vector<int> right(2);
    RealTimeCall call = jit([](const Tensor& x, const Tensor& gain) {
                          return x * gain;
                        }).bind({right}, borrow(stereo.data() + 1, {2}, {2}), tensor({1, 2}) + 1);
    forget_plans();
    const NoCompiles ban;
    stereo = {0, 5, 0, 7};
    call();
    CHECK(right == std::vector{10, 21});
  }

  TEST_CASE("the interpreter can stand in") {
    set_default_device(Device::reference());
    std::array<float, 2> x{1, 2};
    RealTimeCall call = jit([](const Tensor& v) { return flip(v, 0) * 2; }).bind({x}, borrow(x.data(), {2}));
    set_default_device(Device::cpu());
    call();
    CHECK(x == std::array<float, 2>{4, 2});
  }

  TEST_CASE("a bad index throws, and leaves the state and the call usable") {
    std::array<int, 1> at{5};
    const Tensor next = tensor({1, 2, 0});
    RealTimeCall call =
        jit([&](const Tensor& i) { return take(next, i); }).bind({at}, borrow(at.data(), {1}));
    CHECK_THROWS_WITH_AS(call(), doctest::Contains("real_time_test.cpp"), IndexError);
    CHECK(at[0] == 5);
    at[0] = 1;
    call();
    CHECK(at[0] == 2);
  }

  TEST_CASE("a copy of borrowed memory is refused as an argument, but may be captured") {
    std::array<int, 3> samples{1, 2, 3};
    std::array<int, 2> out{};
    const Tensor doubled = borrow(samples.data(), {2}) * 2;
    eval(doubled);
    const auto total = jit([&](const Tensor& x) { return doubled + sum(x).to(i32); });
    expect_blame<ValueError>([&] { std::ignore = total.bind({out}, doubled); }, "bind", "anew");
    RealTimeCall call = total.bind({out}, borrow(samples.data(), {3}));
    RealTimeCall of_frames = total.bind({out}, borrow(samples.data(), {2, 2}, {1, 1}));
    samples = {10, 10, 10};
    call();
    CHECK(out == std::array{32, 34});
    of_frames();
    CHECK(out == std::array{42, 44});
  }

  TEST_CASE("an argument that has failed fails the binding") {
    std::vector<float> out(4096);
    const Tensor spoilt = scatter_add(tensor(out), 0, tensor({0, -1}), ones({2}));
    CHECK_THROWS_AS(eval(spoilt), IndexError);
    CHECK_THROWS_AS(std::ignore = jit([](const Tensor& x) { return -x; }).bind({out}, spoilt), IndexError);
  }

  TEST_CASE("bad buffers are named") {
    const auto f = jit([](const Tensor& x) { return pair{x, -x}; });
    const Tensor x = ones({2});
    std::vector<float> a(2);
    std::vector<float> longer(3);
    std::vector<double> wider(2);
    const auto bind = [&](const detail::LocatedOutputs& outputs) { return f.bind(outputs, x); };
    expect_blame<ValueError>([&] { bind({a}); }, "bind", "returns 2");
    expect_blame<ShapeError>([&] { bind({a, longer}); }, "bind", "result.1 is f32[2], but its buffer has 3");
    expect_blame<TypeError>([&] { bind({wider, a}); }, "bind",
                            "result.0 is f32[2], but its buffer holds f64");
    expect_blame<ValueError>([&] { bind({a, a}); }, "bind", "result.1 overlaps");
    expect_blame<ValueError>([&] { RealTimeCall()(); }, "RealTimeCall", "empty");
    const Tensor cut_off = dynamic(borrow(a.data(), {2}) * 2, 0, "n");
    CHECK_THROWS_WITH_AS(std::ignore = f.bind({a, std::span(longer).first(2)}, cut_off),
                         doctest::Contains("anew"), ValueError);
  }
}
