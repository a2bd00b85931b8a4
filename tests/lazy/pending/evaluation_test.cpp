#include <algorithm>
#include <thread>

#include "check.h"
#include "jit/target/backend.h"
#include "lazy/pending/node.h"
#include "lazy/record.h"
#include "tests/lazy/blame.h"

using namespace weft;

namespace {

// A device whose memory the host cannot read, since it holds every byte inverted. It notes what it runs.
class Inverted final : public jit::Backend {
 public:
  [[nodiscard]] std::string name() const override { return "inverted"; }
  [[nodiscard]] bool compiles() const override { return false; }
  [[nodiscard]] jit::Buffer upload(const jit::Buffer& host) override { return invert(host); }
  [[nodiscard]] jit::Buffer download(const jit::Buffer& buffer) override { return invert(buffer); }
  [[nodiscard]] std::string list(jit::Computation /*program*/, jit::Listing /*listing*/) override {
    return name();
  }
  [[nodiscard]] std::unique_ptr<jit::Executable> prepare(jit::Computation program) override {
    graph_sizes.push_back(program.graph.nodes.size());
    return std::make_unique<Run>(jit::find_backend("reference").prepare(std::move(program)));
  }

  [[nodiscard]] Device device() { return lazy::Access::device(*this); }

  std::vector<std::size_t> graph_sizes;

 private:
  static jit::Buffer invert(const jit::Buffer& buffer) {
    jit::Buffer inverted = jit::allocate_host(buffer.bytes);
    std::transform(buffer.memory.get(), buffer.memory.get() + buffer.bytes, inverted.memory.get(),
                   [](std::byte b) { return ~b; });
    return inverted;
  }

  struct Run final : jit::Executable {
    explicit Run(std::unique_ptr<jit::Executable> on_host) : inner(std::move(on_host)) {}
    [[nodiscard]] jit::Buffers run(std::span<jit::Buffer> inputs,
                                   std::span<const std::int64_t> slots) const override {
      std::vector<jit::Buffer> plain(inputs.size());
      std::ranges::transform(inputs, plain.begin(), invert);
      jit::Buffers results = inner->run(plain, slots);
      std::ranges::transform(results, results.begin(), invert);
      return results;
    }
    std::unique_ptr<jit::Executable> inner;
  };
};

}  // namespace

TEST_SUITE("evaluation") {
  TEST_CASE("a handle alone does not store a value, but a second computation does") {
    const Tensor shared = tensor({1.f, 2.f}) * 3;
    expect(sum(shared), {9});
    CHECK_FALSE(shared.is_evaluated());
    const Tensor temporary = shared + 1;
    expect(max(temporary), {7});
    CHECK(shared.is_evaluated());
    CHECK_FALSE(temporary.is_evaluated());
  }

  TEST_CASE("sources and views are never stored unasked") {
    const Tensor source = ones({4});
    const Tensor view = broadcast_to(tensor({1.f}) * 2, {4});
    for (int i = 0; i < 3; ++i) expect(sum(source * view), {8});
    CHECK_FALSE(source.is_evaluated());
    CHECK_FALSE(view.is_evaluated());
  }

  TEST_CASE("a state that is never read itself is not computed from the start each time") {
    Inverted backend;
    Tensor state = tensor({{0, 0}}).to(backend.device());
    for (int i = 1; i <= 50; ++i) {
      state = transpose(state + 1);
      expect(sum(state), {2.0 * i});
    }
    CHECK(std::ranges::max(backend.graph_sizes) <= 12);
  }

  TEST_CASE("a long chain evaluates by itself, with a few compiles") {
    Tensor total = tensor(0.0);
    reset_stats();
    for (int i = 0; i < 20'000; ++i) total += 1;
    CHECK_COUNT(stats().cache_hits > 10);
    expect(total, {20'000});
    CHECK_COUNT(stats().compiles <= 4);
  }

  TEST_CASE("a chain that alone keeps much memory alive evaluates by itself") {
    // No element but the first is read, so the pages cost nothing.
    constexpr std::int64_t bytes = 100 << 20;
    const auto block = [](std::vector<std::weak_ptr<std::byte>>& watched) {
      const jit::Buffer buffer = jit::allocate_host(bytes);
      *buffer.memory = std::byte{1};
      watched.push_back(buffer.memory);
      return lazy::from_host(buffer, {u8, {bytes}});
    };
    std::vector<std::weak_ptr<std::byte>> watched;
    Tensor total = tensor(0);
    const Tensor reused = block(watched);
    for (int i = 0; i < 8; ++i) {
      total += slice(reused, 0, 0, 1);
      CHECK_FALSE(total.is_evaluated());
    }
    for (int i = 0; i < 12; ++i) {
      total += slice(block(watched), 0, 0, 1);
      CHECK(std::ranges::count_if(watched, [](const auto& memory) { return !memory.expired(); }) <= 5);
    }
    expect(total, {20});
  }

  TEST_CASE("a chain of a million ops is walked and dropped without recursion") {
    // Inside a body nothing evaluates by itself, so the chain really is that long.
    const Tensor data = tensor({1}).to(Device::reference());
    Tensor chain = data;
    const auto body = [&](Tensor c, Tensor) {
      for (int i = 0; i < 1'000'000; ++i) chain = -chain;
      return c + chain;
    };
    CHECK(fold(body, data, arange(1)).shape() == Shape{1});
    CHECK_FALSE(chain.is_evaluated());
  }

  TEST_CASE("a chain of graphs is evaluated without recursion") {
    Tensor x = tensor({0}).to(Device::reference()) + 1;
    for (int i = 0; i < 1500; ++i) x = dynamic(x + 1, 0, "n");
    expect(x, {1501});
  }

  TEST_CASE("a failure loses nothing") {
    const Tensor good = tensor({6, 8}) + 0;
    const Tensor bad = floor_divide(good, tensor({2, 0}));
    const Tensor sibling = good * 2;
    CHECK_THROWS_AS(eval(bad, sibling), ValueError);
    CHECK_THROWS_WITH_AS(eval(bad + 1), doctest::Contains("floor_divide"), ValueError);
    CHECK_THROWS_AS(eval(bad), ValueError);
    expect(sibling, {12, 16});
    expect(good, {6, 8});
  }

  TEST_CASE("an output that fails does not take the others with it") {
    const auto f = transforms::jit([](Tensor a, Tensor b) { return std::pair{a + b, floor_divide(a, b)}; });
    const auto [total, quotient] = f(tensor({1}), tensor({0}));
    expect(total, {1});
    CHECK_THROWS_AS(eval(quotient), ValueError);
  }

  TEST_CASE("an error in a long chain waits for the read") {
    Inverted backend;
    Tensor x = floor_divide(tensor({1}).to(backend.device()), 0);
    for (int i = 0; i < 20'000; ++i) x = -x;
    CHECK_THROWS_WITH_AS(eval(x), doctest::Contains("division by zero"), ValueError);
    CHECK(backend.graph_sizes.size() == 2);  // The first cut, with the other held values and then without.
  }

  TEST_CASE("too large is refused") {
    const Tensor huge = arange(std::int64_t{1} << 50) * 2;
    expect_blame<LimitError>([&] { eval(huge); }, "eval", "");
    expect_blame<LimitError>([&] { std::ignore = huge.to_vector<int>(); }, "to_vector", "");
  }

  TEST_CASE("threads record, read and drop one pending graph at once") {
    constexpr int thread_count = 4;
    for (int round = 0; round < 20; ++round) {
      const auto body = [](Tensor c, Tensor x) { return std::pair{c + x, c}; };
      const auto loop = scan(body, tensor(round), dynamic(tensor({1, 2, 3}) * 2, 0, "n"));
      std::vector<int> totals(thread_count);
      std::vector<const int*> addresses(thread_count);
      {
        std::vector<std::jthread> threads;
        threads.reserve(thread_count);
        for (int i = 0; i < thread_count; ++i) {
          threads.emplace_back([&, i] {
            totals[i] = (sum(loop.second) + loop.first + i).item<int>() - 4 * round;
            addresses[i] = loop.second.data<int>().data();
          });
        }
      }
      CHECK(totals == std::vector{20, 21, 22, 23});
      CHECK(std::ranges::count(addresses, addresses.front()) == thread_count);
    }
  }
}

TEST_SUITE("devices") {
  TEST_CASE("to() is lazy, and each device runs its own part") {
    Inverted backend;
    const Tensor here = tensor({1, 2}) * 2;
    const Tensor there = here.to(backend.device()) + 1;
    const Tensor back = there.to(default_device()) * here;
    CHECK(there.device() == backend.device());
    CHECK_FALSE(here.is_evaluated());
    expect(back, {6, 20});
    CHECK(there.data<int>()[1] == 5);
    CHECK(backend.graph_sizes.size() == 1);
  }

  TEST_CASE("tensors without data or of rank 0 follow the others") {
    Inverted backend;
    const Tensor there = tensor({1.f, 2.f}).to(backend.device());
    const Tensor total = sum(tensor({3.f, 4.f}));
    const Tensor result = total * there + matmul(eye(2), ones({2}));
    CHECK(result.device() == backend.device());
    expect(result, {8, 15});
    CHECK(total.device() == default_device());
    expect(tensor({1.f, 1.f}) * sum(there), {3, 3});
    expect(fold([&](Tensor c, Tensor) { return c + there * total; }, zeros({2}), arange(2)), {14, 28});
  }

  TEST_CASE("eval and jit keep devices apart") {
    Inverted backend;
    const auto f = transforms::jit([](Tensor x) { return x + 1; });
    const Tensor here = f(tensor({1}));
    const Tensor there = f(tensor({2}).to(backend.device()));
    eval(here, there);
    CHECK(backend.graph_sizes.size() == 1);
    CHECK(there.device() == backend.device());
    expect(here, {2});
    expect(there, {3});
  }

  TEST_CASE("host data goes to the default device") {
    Inverted backend;
    const Device before = default_device();
    set_default_device(backend.device());
    const Tensor x = tensor({1, 2});
    set_default_device(before);
    CHECK(x.device() == backend.device());
    expect(x, {1, 2});
  }

  TEST_CASE("a move between devices that share memory does not alias the user's") {
    std::vector<int> host{1};
    const Device other = default_device() == Device::cpu() ? Device::reference() : Device::cpu();
    const Tensor moved = borrow(host.data(), {1}).to(other);
    eval(moved);
    host[0] = 2;
    expect(moved, {1});
  }

  TEST_CASE("mixed and missing devices are named") {
    Inverted backend;
    const Tensor here = tensor({1});
    const Tensor there = here.to(backend.device());
    expect_blame<DeviceError>([&] { here + there; }, "add",
                              default_device().name() + " but i32[1] is on inverted");
    expect_blame<DeviceError>([] { Device::opencl(99); }, "Device", "opencl:99");
    expect_blame<DeviceError>([] { Device::named("opencl:-1"); }, "Device", "opencl[:N]");
    CHECK_THROWS_AS(Device::cuda(99), DeviceError);
    const auto move = [&](Tensor c, Tensor) { return c.to(backend.device()); };
    CHECK_THROWS_WITH_AS(fold(move, here, arange(1)), doctest::Contains("one device"), DeviceError);
  }
}
