// Carries that share or reread memory. Each body runs as a scan and as a while_loop, small enough for
// registers and too large for them, and is compared with the same steps recorded one after another.
#include <functional>

#include "check.h"
#include "tests/lazy/blame.h"

using namespace weft;
using std::pair;

namespace {

using Carries = std::vector<Tensor>;
using CarryStep = std::function<Carries(const Carries&, const Tensor& t)>;

// Whole numbers from -3 to 3, as data. Steps keep to such numbers, so every result is exact.
Tensor scrambled(const Shape& shape, int seed) {
  const Tensor places = reshape(arange(zeros(shape).size()), shape);
  const Tensor numbers = (remainder(places * places * seed + floor_divide(places, 3) + seed, 7) - 3).to(f32);
  return tensor(numbers.to_vector<float>(), shape);
}

Tensor wrapped(const Tensor& x) { return x - floor((x + 3) / 7) * 7; }

void expect_same(const Carries& got, const Carries& want) {
  REQUIRE(got.size() == want.size());
  eval(got);
  for (std::size_t i = 0; i < got.size(); ++i) expect(got[i], want[i].to_vector<double>());
}

void check_steps(const CarryStep& step, const Carries& init, int steps) {
  INFO(steps, " steps on ", init.front().shape());
  const std::vector<double> first_before = init.front().to_vector<double>();
  Carries want = init;
  Carries firsts;
  for (int t = 0; t < steps; ++t) {
    firsts.push_back(want.front());
    eval(want = step(want, tensor(std::vector<std::int64_t>{t}, {})));
  }

  const auto with_output = [&](const Carries& c, const Tensor& t) { return pair{step(c, t), c.front()}; };
  const auto [last, ys] = scan(with_output, init, dynamic(arange(steps), 0, "steps"));
  expect_same(last, want);
  if (steps > 0) expect_same({ys}, {stack(firsts)});

  using Counted = pair<Carries, Tensor>;
  const Tensor limit = tensor(std::vector{steps});
  const auto counted = [&](const Counted& c) { return Counted{step(c.first, c.second), c.second + 1}; };
  const auto is_early = [&](const Counted& c) { return c.second < limit; };
  expect_same(while_loop(is_early, counted, Counted{init, zeros({}, i64)}).first, want);
  expect(init.front(), first_before);
}

// Runs `check` on three square matrices, with each side and each number of steps.
void for_each_carry_size(const std::function<void(const Carries&, int steps)>& check) {
  for (const int side : {3, 40}) {
    const Carries matrices{scrambled({side, side}, 1), scrambled({side, side}, 2),
                           scrambled({side, side}, 3)};
    for (const int steps : {5, 0, 1, 2}) check(matrices, steps);
  }
}

void check_body(const CarryStep& step) {
  for_each_carry_size([&](const Carries& init, int steps) { check_steps(step, init, steps); });
}

Tensor row_at(const Tensor& x, const Tensor& t) { return dynamic_slice(x, 0, remainder(t, x.shape(0)), 1); }

Tensor with_row_at(const Tensor& x, const Tensor& t, const Tensor& row) {
  return update_slice(x, 0, remainder(t, x.shape(0)), row);
}

}  // namespace

TEST_SUITE("carries") {
  TEST_CASE("they swap, rotate, pass through and repeat") {
    check_body([](const Carries& c, const Tensor&) { return Carries{c[1], c[0], c[2]}; });
    check_body([](const Carries& c, const Tensor&) { return Carries{c[1], c[2], wrapped(c[0] + c[1])}; });
    check_body([](const Carries& c, const Tensor&) {
      const Tensor shared = wrapped(c[0] + c[2]);
      return Carries{shared, shared, c[1]};
    });
  }

  TEST_CASE("they start as one tensor, which the body also captures and passes on") {
    for_each_carry_size([](const Carries& matrices, int steps) {
      const Tensor& x = matrices.front();
      const auto step = [&](const Carries& c, const Tensor& t) {
        return Carries{wrapped(c[0] + c[1] + x), with_row_at(c[1], t, row_at(c[2], t + 1)), x};
      };
      check_steps(step, {x, x, x}, steps);
    });
  }

  TEST_CASE("they read themselves shifted, flipped and transposed") {
    check_body([](const Carries& c, const Tensor&) {
      return Carries{wrapped(c[0] + roll(c[0], 1, 1)), roll(c[1], -1, 0), wrapped(flip(c[2]) - c[2] + 1)};
    });
    check_body([](const Carries& c, const Tensor&) {
      return Carries{transpose(c[0]), wrapped(transpose(c[1]) * 2 + c[1]), wrapped(c[2] + sum(c[2], 0))};
    });
  }

  TEST_CASE("they read themselves through a matmul") {
    check_body([](const Carries& c, const Tensor&) {
      return Carries{wrapped(matmul(c[0], c[2])), wrapped(matmul(c[1], c[1]) + c[0]), c[2]};
    });
    for_each_carry_size([](const Carries& matrices, int steps) {
      const Tensor shuffle = roll(eye(matrices[0].shape(0)), 1, 0);
      eval(shuffle);
      const auto step = [&](const Carries& c, const Tensor&) {
        return Carries{matmul(c[0], shuffle), matmul(shuffle, c[1]), matmul(c[0], transpose(shuffle))};
      };
      check_steps(step, matrices, steps);
    });
  }

  TEST_CASE("a row changes while the old value is still read") {
    check_body([](const Carries& c, const Tensor& t) {
      const Tensor updated = with_row_at(c[0], t, wrapped(row_at(c[0], t + 1) + 1));
      return Carries{updated, wrapped(c[1] + updated * 2 - c[0]), c[0]};
    });
    check_body([](const Carries& c, const Tensor& t) {
      const Tensor shifted = update_slice(c[0], 0, 1, slice(c[0], 0, 0, -1));
      return Carries{shifted, with_row_at(c[2], t, row_at(c[1], t)),
                     with_row_at(c[1], t, flip(row_at(c[1], t)))};
    });
  }

  TEST_CASE("a row changes inside a branch or an inner loop") {
    check_body([](const Carries& c, const Tensor& t) {
      const auto update = [&] { return Carries{with_row_at(c[0], t, row_at(c[1], t)), c[1], c[0]}; };
      return cond(remainder(t, 2) == 0, update, [&] { return Carries{c[0], c[2], c[1]}; });
    });
    check_body([](const Carries& c, const Tensor& t) {
      const auto from_old = [&](Tensor inner, Tensor k) {
        return with_row_at(inner, t + k + 1, row_at(c[0], t + k));
      };
      const Tensor updated = fold(from_old, c[0], arange(2));
      return Carries{updated, wrapped(c[0] - updated + c[1]), c[2]};
    });
  }

  TEST_CASE("a batch of them has a marked size, beside one that all share") {
    const auto step = [](const Carries& c, const Tensor&) {
      return Carries{wrapped(roll(c[0], 1, -1) * c[2] + c[1]), c[0], wrapped(c[2] * 2 + 1)};
    };
    for (const int batch : {9, 1, 0, 70}) {
      const Carries batched =
          dynamic(Carries{scrambled({batch, 3}, 1), scrambled({batch, 3}, 2)}, 0, "batch");
      check_steps(step, {batched[0], batched[1], scrambled({3}, 3)}, 3);
    }
  }

  TEST_CASE("the last carry and the outputs may be the same values") {
    const auto step = [](Tensor c, Tensor x) { return pair{c + x, std::vector{c + x, c + x, x}}; };
    const Tensor xs = scrambled({3, 100}, 1);
    const auto [last, ys] = scan(step, xs[0], xs, {.reverse = true, .checkpoint = true});
    const Tensor totals = stack({sum(xs, 0), xs[1] + xs[2], xs[2]}) + xs[0];
    expect_same({last, ys[0], ys[1], ys[2]}, {totals[0], totals, totals, xs});
  }

  TEST_CASE("those that nothing wants cost nothing") {
    const auto step = [](const Carries& c, Tensor x) {
      return pair{Carries{c[0] + x, exp(c[1])}, sin(c[1])};
    };
    const Tensor total = scan(step, Carries{zeros({}), ones({1000, 1000})}, ones({10})).first[0];
    reset_stats();
    expect(total, {10});
    CHECK_COUNT(stats().peak_bytes < 100'000);
  }
}
