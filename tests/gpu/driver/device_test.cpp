#include <doctest/doctest.h>
#include <weft/weft.h>

#include <thread>

#include "backends/gpu/backend.h"
#include "backends/gpu/cuda/driver.h"
#include "backends/gpu/opencl/driver.h"
#include "lazy/pending/node.h"
#include "tests/gpu/programs.h"
#include "tests/support/check.h"

namespace weft::testing {
namespace {

// The default device's kind of driver, with counts of its calls, and with less than it really has.
class Watched final : public gpu::Driver {
 public:
  // It lives for the whole process, as the plans that are cached for it do.
  static Watched& open(const std::function<void(gpu::DeviceFacts&)>& change = [](gpu::DeviceFacts&) {}) {
    static auto& backends = *new std::vector<std::unique_ptr<jit::Backend>>;
    auto driver = std::make_unique<Watched>();
    Watched& watched = *driver;
    change(watched.facts_);
    watched.backend_ = backends.emplace_back(gpu::make_backend(std::move(driver))).get();
    return watched;
  }

  [[nodiscard]] Device device() const { return lazy::Access::device(*backend_); }

  [[nodiscard]] const gpu::DeviceFacts& facts() const override { return facts_; }
  std::byte* allocate(std::int64_t bytes) override {
    ++allocations;
    ++held;
    return real_->allocate(bytes);
  }
  void release(std::byte* buffer) noexcept override {
    --held;
    real_->release(buffer);
  }
  void write(jit::Address to, const std::byte* from, std::int64_t bytes) override {
    real_->write(to, from, bytes);
  }
  void read(std::byte* to, jit::Address from, std::int64_t bytes) override {
    ++waits;
    real_->read(to, from, bytes);
  }
  void copy(jit::Address to, jit::Address from, std::int64_t bytes) override { real_->copy(to, from, bytes); }
  void clear(jit::Address first, std::int64_t bytes) override { real_->clear(first, bytes); }
  void wait() override {
    ++waits;
    real_->wait();
  }
  [[nodiscard]] std::string_view prelude() const override { return real_->prelude(); }
  std::unique_ptr<gpu::Module> build(std::string_view source, std::span<const std::string> entries) override {
    if (held > most_held_for_build) throw LimitError("no room for code");
    return real_->build(source, entries);
  }
  std::unique_ptr<gpu::Module> load(std::string_view binary, std::span<const std::string> entries) override {
    return real_->load(binary, entries);
  }
  std::string assembly(std::string_view source) override { return real_->assembly(source); }
  jit::Backend::Properties libraries() override { return {}; }
  gpu::Blas* blas() override { return nullptr; }

  int allocations = 0;
  int waits = 0;
  int held = 0;  // Buffers.
  int most_held_for_build = std::numeric_limits<int>::max();

 private:
  std::unique_ptr<Driver> real_ =
      default_device().name().starts_with("cuda") ? gpu::cuda::open_device(0) : gpu::opencl::open_device(0);
  gpu::DeviceFacts facts_ = real_->facts();
  jit::Backend* backend_ = nullptr;
};

}  // namespace

TEST_SUITE("device") {
  TEST_CASE("results stay on their inputs' device, and a mix names both") {
    const Device gpu = default_device();
    const OnDevice scope(Device::cpu());
    const Tensor here = tensor({1.F, 2.F});
    const Tensor there = here.to(gpu) * tensor(3.F) + ones({2});
    CHECK(there.device() == gpu);
    expect(there, {4, 7});
    expect(there.to(Device::cpu()) + here, {5, 9});
    CHECK_THROWS_WITH_AS(here + there, doctest::Contains(("on cpu but f32[2] is on " + gpu.name()).c_str()),
                         DeviceError);
  }

  TEST_CASE("nothing waits until a value is read, not even the steps of a scan") {
    Watched& driver = Watched::open();
    const OnDevice scope(driver.device());
    const auto step = [](Tensor c, Tensor x) { return tanh(transpose(c) * 0 + x); };
    const Tensor last = fold(step, drawn({110, 110}), drawn({20}, f32, 0, 0));
    reset_stats();
    eval(last);
    CHECK(stats().launches >= 20);
    CHECK(driver.waits == 0);
    CHECK(sum(last).item<float>() == 0);
    CHECK(driver.waits == 1);
  }

  TEST_CASE("a steady loop takes its memory from the pool") {
    Watched& driver = Watched::open();
    const OnDevice scope(driver.device());
    Tensor x = drawn({1000}, f32, 0, 0);
    const auto advance = [&](int steps) {
      for (int i = 0; i < steps; ++i) eval(x = x + 1);
    };
    advance(2);
    const int warm = driver.allocations;
    advance(50);
    CHECK(driver.allocations == warm);
    expect(x, std::vector<double>(1000, 52));
    CHECK(cache_usage(Cache::device_pool_bytes) > 0);
  }

  TEST_CASE("a full device is a LimitError, and then works on") {
    const OnDevice scope(
        Watched::open([](gpu::DeviceFacts& facts) { facts.memory_bytes = 1 << 20; }).device());
    const auto filled = [](int elements) {
      Tensor x = ones({Dim(elements)}) * dynamic(drawn({1}, f32, 2, 2), 0, "one");
      eval(x);
      return x;
    };
    Tensor kept = filled(150'000);
    CHECK_THROWS_WITH_AS(filled(150'000), doctest::Contains("out of memory"), LimitError);
    CHECK(kept.to_vector<float>().back() == 2);
    kept = {};
    CHECK(filled(220'000).to_vector<float>().back() == 2);  // The pool gives up what it had kept.
    CHECK_THROWS_AS(eval(arange(std::int64_t{1} << 50) * 2), LimitError);
  }

  TEST_CASE("the pool makes room for what a driver allocates by itself") {
    Watched& driver = Watched::open();
    const OnDevice scope(driver.device());
    const Tensor x = drawn({2}, f32, 1, 1);
    driver.most_held_for_build = driver.held;
    std::ignore = drawn({1000});
    expect(x + 1, {2, 2});
  }

  TEST_CASE("without a BLAS or its type, a matmul is a generated kernel") {
    const GpuProgram of_integers{
        "", []() -> Tensors { return {matmul(drawn({65, 70}, i32), drawn({70, 67}, i32))}; }};
    reset_stats();
    check_results(of_integers);
    const OnDevice scope(Watched::open().device());
    check_results(library_programs().front());
    CHECK(stats().library_calls == 0);
    CHECK(stats().launches == 2);
  }

  TEST_CASE("a device with small groups and no wide atomics or f64 does what it can") {
    const OnDevice scope(Watched::open([](gpu::DeviceFacts& facts) {
                           facts.group_threads = 24;
                           facts.has_f64 = facts.has_wide_atomics = false;
                         }).device());
    check_results(
        {"", []() -> Tensors {
           return {sum(drawn({3, 200}), 1),
                   index_reduce(drawn({7}, i64), 0, drawn({300}, i64, 0, 6), drawn({300}, i64), Reduce::sum)};
         }});
    CHECK(stats().library_calls > 0);
    CHECK_THROWS_WITH_AS(eval(drawn({2}).to(f64) + 1), doctest::Contains("has no f64"), DeviceError);
  }

  TEST_CASE("threads share a device") {
    const Tensor x = drawn({3000}, f32, 1, 1);
    std::vector<float> totals(4);
    {
      std::vector<std::jthread> threads;
      threads.reserve(totals.size());
      for (int i = 0; i < 4; ++i) {
        threads.emplace_back([&, i] {
          for (int round = 0; round < 25; ++round)
            totals[i] += sum(x * take(tensor({0.F, 1.F, 2.F, 3.F}), tensor({i}))).item<float>();
        });
      }
    }
    CHECK(totals == std::vector<float>{0, 75'000, 150'000, 225'000});
  }

  TEST_CASE("borrowed memory may change as soon as its results are evaluated") {
    std::vector<float> host(100'000, 1);
    const Tensor view = borrow(host.data(), {100'000});
    CHECK(view.data<float>().data() == host.data());
    const Tensor doubled = view * 2;
    eval(doubled);
    host.assign(host.size(), 0);
    expect(doubled, std::vector<double>(host.size(), 2));
  }
}

}  // namespace weft::testing
