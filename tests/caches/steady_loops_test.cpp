// Loops that place no barrier: what is pending stays bounded, and compiles stop.
#include <functional>
#include <thread>

#include "check.h"

using namespace weft;

namespace {

// Runs `step` until it is steady, and then as long again.
void check_levels_off(int steps, const std::function<void(int)>& step) {
  reset_stats();
  for (int i = 0; i < steps; ++i) step(i);
  CHECK(stats().compiles <= 8);
  reset_stats();
  for (int i = steps; i < 2 * steps; ++i) step(i);
  CHECK(stats().compiles == 0);
  CHECK(stats().cache_hits > 0);
}

}  // namespace

TEST_SUITE("steady loops") {
  TEST_CASE("a body of many ops is cut in one place") {
    Tensor x = tensor(0);
    check_levels_off(1000, [&](int) {
      x = x + 3;
      x = -x;
      x = x - 5;
      x = abs(x);
      x = x - 9;
      x = minimum(x, 100);
      x = x + 2;
    });
    expect(x, {102});
  }

  TEST_CASE("a jitted step counts as its ops, so that no compile holds thousands of copies of it") {
    const auto step = jit([](Tensor x) {
      for (int i = 0; i < 200; ++i) x = -x;
      return x + 1;
    });
    Tensor x = tensor(0);
    check_levels_off(60, [&](int) { x = step(x); });
    expect(x, {120});
  }

  TEST_CASE("states that feed each other, with a number that changes") {
    Tensor a = tensor(0);
    Tensor b = tensor(0);
    check_levels_off(4000, [&](int i) {
      const Tensor next = maximum(b, i);
      b = a + 1;
      a = next;
    });
    expect(a, {7999});
  }

  TEST_CASE("a shallow chain of wide steps") {
    const Tensor one = tensor(1);
    Tensor total = tensor(0);
    check_levels_off(300, [&](int) {
      Tensor term = one;
      for (int i = 0; i < 40; ++i) term = -term;
      total += term;
    });
    expect(total, {600});
  }

  TEST_CASE("a total that is never read, beside a value that is") {
    Tensor total = tensor(0);
    check_levels_off(9000, [&](int i) {
      const Tensor loss = sum(tensor({i % 2, 1})).to(i32);
      total += loss;
      REQUIRE(loss.item<int>() == i % 2 + 1);
    });
    expect(total, {27'000});
  }

  TEST_CASE("states that grow at different rates") {
    const Tensor one = tensor(1);
    Tensor a = one;
    Tensor b = one;
    Tensor c = one;
    const auto step = [&](int i) {
      a = a + one;
      b = maximum(b, one) + one;
      c = -(maximum(c, one) + one);
      if (i % 10 == 0) c = c + one;
    };
    for (int i = 0; i < 20'000; ++i) step(i);
    check_levels_off(5000, step);
    expect(a, {30'001});
  }

  TEST_CASE("large inputs do not pile up") {
    const std::vector<float> frame(2 << 20, 1);
    Tensor total = tensor(0.F);
    std::vector<Tensor> firsts;
    std::function<void()> step;
    SUBCASE("behind a state, whatever else is recorded from it") {
      step = [&] {
        const Tensor unused = total * 2;
        total += tensor(frame)[0];
      };
    }
    SUBCASE("behind a state as large as they are") {
      step = [&] { total = total + tensor(frame); };
    }
    SUBCASE("behind a list of results") {
      step = [&] { firsts.push_back(max(tensor(frame) * 1)); };
    }
    SUBCASE("when each step has a thread of its own") {
      step = [&] { std::jthread([&] { total += tensor(frame)[0]; }); };
    }
    reset_stats();
    for (int i = 0; i < 80; ++i) step();
    CHECK(stats().peak_bytes <= 320 << 20);
    CHECK(stats().compiles <= 3);
    for (const Tensor& first : firsts) total += first;
    expect(max(total), {80});
  }

  TEST_CASE("a state that has failed keeps nothing alive") {
    const auto owner = std::make_shared<int>(1);
    Tensor state = floor_divide(borrow(owner.get(), {1}, owner), 0);
    for (int i = 0; i < 5000; ++i) state = -state;
    CHECK(owner.use_count() == 1);
    CHECK_THROWS_AS(eval(state), ValueError);
  }

  TEST_CASE("a cut waits for a broadcast to be reduced") {
    const Tensor points = tensor(std::vector<float>(500, 1));
    Tensor total = tensor(0.F);
    reset_stats();
    for (int i = 0; i < 400; ++i) {
      Tensor distances = unsqueeze(points + total, 0) - unsqueeze(points, 1);
      for (int j = 0; j < 20; ++j) distances = -distances;
      total = min(distances) + 1;
    }
    expect(total, {400});
    CHECK(stats().peak_bytes < 500 * 500 * 4);
  }
}
