// Loops that place no barrier: what is pending stays bounded, and compiles stop.
#include <functional>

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

  TEST_CASE("large inputs do not pile up behind a state, whatever else is recorded from it") {
    const std::vector<float> frame(4 << 20, 1);
    Tensor total = tensor(0.F);
    reset_stats();
    for (int i = 0; i < 60; ++i) {
      const Tensor unused = total * 2;
      total += tensor(frame)[0];
    }
    expect(total, {60});
    CHECK(stats().peak_bytes <= 512 << 20);
  }
}
