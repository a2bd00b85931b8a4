#include <thread>

#include "check.h"
#include "harness.h"
#include "tests/lazy/blame.h"

using namespace weft;

namespace {

// It never ends unless `start` is negative.
Tensor runaway(const Tensor& start, const WhileOptions& options = {}) {
  return while_loop([](const Tensor& x) { return min(x) >= 0; }, [](const Tensor& x) { return x + 1; }, start,
                    options);
}

// Requests a stop once `launches` kernels or library calls have begun, so that the request meets a loop that
// runs.
void expect_cancelled(const Tensor& x, std::int64_t launches) {
  std::stop_source stop;
  const Cancellable cancellable(stop.get_token());
  reset_stats();
  const std::jthread canceller([&](const std::stop_token& over) {
    while (stats().launches + stats().library_calls < launches && !over.stop_requested())
      std::this_thread::yield();
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    stop.request_stop();
  });
  expect_blame<CancelledError>([&] { eval(x); }, "eval", "cancelled");
  CHECK(!x.is_evaluated());
}

}  // namespace

TEST_SUITE("cancelling") {
  TEST_CASE("a runaway loop ends, however it runs") {
    SUBCASE("in one kernel") { expect_cancelled(runaway(tensor({0.F})), 1); }
    SUBCASE("in the plan") { expect_cancelled(runaway(tensor(std::vector<float>(1 << 20))), 20); }
    SUBCASE("in lanes, on all threads") {
      expect_cancelled(vmap([](const Tensor& x) { return runaway(x); })(tensor(std::vector<float>(1 << 16))),
                       1);
    }
    SUBCASE("inside a scan") {
      expect_cancelled(
          fold([](const Tensor& x, const Tensor&) { return runaway(x); }, tensor({0.F}), arange(100)), 1);
    }
    SUBCASE("in the interpreter") {
      const testing::OnDevice interpreter(Device::reference());
      expect_cancelled(runaway(tensor({0.F})), 0);
    }
    expect(runaway(tensor({-1.F})), {-1});
  }

  TEST_CASE("a long FFT ends between its passes") {
    if (default_device() != Device::cpu()) return;
    const Tensor signals = ones({64, 100'003}, c128);  // They take a good part of a second.
    eval(signals);
    expect_cancelled(fft(signals), 1);
  }

  TEST_CASE("a runaway loop can be bounded") { expect(runaway(tensor({0.F}), {.max_steps = 1000}), {1000}); }

  TEST_CASE("what was cancelled is still pending, and other threads go on") {
    const Tensor x = tensor({1.F}) + 1;
    Tensor chain = x;
    {
      std::stop_source stop;
      const Cancellable outer(stop.get_token());
      {
        const Cancellable inner({});
        stop.request_stop();
        CHECK_THROWS_AS(eval(x), CancelledError);
      }
      CHECK_THROWS_AS(eval(x), CancelledError);
      std::jthread([] { expect(tensor({2.F}) + 1, {3}); }).join();
      const auto record_for_ever = [&] {
        while (true) chain = abs(chain);
      };
      CHECK_THROWS_AS(record_for_ever(), CancelledError);
    }
    expect(x, {2});
    expect(chain, {2});
  }

  TEST_CASE("an update in place that is cancelled before it writes loses nothing") {
    // The loop counts up to a bound that takes it a good part of a second.
    const auto count = [](const Tensor& start) {
      return while_loop([](const Tensor& x) { return x < 3e8; }, [](const Tensor& x) { return x + 1; },
                        start);
    };
    const auto update = jit([&](const Tensor& table, const Tensor& start) {
      return scatter_add(table, 0, tensor({3}), reshape(count(start), {1}));
    });
    const Tensor table = update(tensor(std::vector<double>(4096, 1)), tensor(0.0));
    expect_cancelled(table, 1);
    eval(table);
    CHECK(stats().copied_bytes == 0);
    expect(sum(table), {4096 + 3e8});
  }

  TEST_CASE("updates stay in place, and are applied once, whenever the request comes") {
    const Tensor places = tensor(std::vector<int>(1 << 20, 5));
    Tensor table = tensor(std::vector<std::int64_t>(4096));
    reset_stats();
    std::int64_t updates = 0;
    for (int round = 0; round < 20; ++round) {
      std::stop_source stop;
      const Cancellable cancellable(stop.get_token());
      const std::jthread canceller([&, launches = stats().launches] {
        while (stats().launches == launches) std::this_thread::yield();
        stop.request_stop();
      });
      const auto update_for_ever = [&] {
        for (; true; eval(table)) {
          table = scatter_add(table, 0, places, ones({1 << 20}, i64));
          ++updates;
        }
      };
      CHECK_THROWS_AS(update_for_ever(), CancelledError);
      std::jthread([&] { eval(table); }).join();
    }
    CHECK(stats().copied_bytes == 0);
    CHECK(table.to_vector<std::int64_t>()[5] == updates << 20);
  }

  TEST_CASE("a bound call leaves its state as it was") {
    std::array<float, 1> state{-1};
    RealTimeCall call =
        jit([](const Tensor& x) { return runaway(x) + 1; }).bind({state}, borrow(state.data(), {1}));
    call();
    std::jthread caller([&](const std::stop_token& stop) {
      const Cancellable cancellable(stop);
      CHECK_THROWS_AS(call(), CancelledError);
    });
    caller.request_stop();
    caller.join();
    CHECK(state[0] == 0);
  }
}
