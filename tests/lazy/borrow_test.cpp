#include <numeric>

#include "check.h"

using namespace weft;

TEST_SUITE("borrowed memory") {
  TEST_CASE("an op sees borrowed memory as it was when the op was called") {
    std::vector<float> block(4);
    const Tensor once = borrow(block.data(), {4});
    const auto add_up = jit([](const Tensor& x) { return sum(x); });
    const auto captured = jit([&] { return sum(once); });
    const auto program = Program::trace(
        [](const Program::Named& in) { return Program::Named{{"y", sum(in.at("x"))}}; }, {{"x", once}});
    std::vector<Tensor> totals(8, zeros({}));
    for (const float value : {1.f, 2.f, 3.f}) {
      block.assign(4, value);
      totals[0] += sum(borrow(block.data(), {4}));
      totals[1] += sum(once);
      totals[2] += add_up(dynamic(once, 0, "n"));
      totals[3] += captured();
      totals[4] += program({{"x", once}}).at("y");
      totals[5] += fold([](const Tensor& c, const Tensor& x) { return c + x; }, zeros({}), once);
      totals[6] += fold([&](const Tensor& c, const Tensor& i) { return c + once[i]; }, zeros({}), arange(4));
      totals[7] += value_and_grad([](const Tensor& x) { return sum(x); })(once).first;
    }
    block.assign(4, -1);
    expect(stack(totals), std::vector<double>(8, 24));
  }

  TEST_CASE("a jitted function may refill a buffer between two ops") {
    std::array<int, 1> cell{};
    const Tensor live = borrow(cell.data(), {});
    int step = 0;
    const auto f = jit([&](Tensor x) {
      for (int i = 0; i < 3; ++i) {
        cell[0] = step * i;
        x = x * 10 + live;
      }
      return x;
    });
    for (step = 0; step < 4; ++step) expect(f(tensor(0)), {12.0 * step});
  }

  TEST_CASE("no result aliases borrowed memory") {
    std::vector<float> block{1, 1};
    const auto same = [](const Tensor& v) { return v; };
    for (const bool is_promised : {false, true}) {
      block[0] = 1;
      Tensor x = is_promised ? unchanging(borrow(block.data(), {2})) : borrow(block.data(), {2});
      const std::vector results{x.to(f32),
                                x.to(default_device()),
                                x.to(Device::reference()),
                                x[Range{}],
                                x * 1,
                                pow(x, 1),
                                transpose(x),
                                vmap(same)(x),
                                jit(same)(x),
                                jit([&] { return x; })(),
                                jvp(same, x, x).second,
                                vjp(same, x).second(x),
                                stop_gradient(x),
                                cond(
                                    tensor(true), [&] { return x; }, [&] { return x; }),
                                fold([](const Tensor& c, const Tensor&) { return c; }, x, arange(0))};
      if (is_promised) eval(results);
      block[0] = 7;
      for (const Tensor& result : results) {
        INFO("result ", &result - results.data(), ", promised: ", is_promised);
        expect(result, {1, 1});
      }
    }
  }

  TEST_CASE("strides of every kind are read at each op, and borrow copies nothing") {
    std::vector<int> memory(12);
    const int* data = memory.data();
    const std::vector<std::pair<Tensor, std::vector<double>>> views{
        {borrow(data, {2, 2}, {1, 2}), {0, 2, 1, 3}},
        {borrow(data, {2, 2}, {5, 2}), {0, 2, 5, 7}},
        {borrow(data + 3, {4}, std::vector<std::int64_t>{-1}), {3, 2, 1, 0}},
        {borrow(data, {2, 2}, {0, 1}), {0, 1, 0, 1}},
        {borrow(data, {3, 2}, {1, 1}), {0, 1, 1, 2, 2, 3}},
        {borrow(data + 2, {3, 2}, {-1, 1}), {2, 3, 1, 2, 0, 1}}};
    const auto copy = jit([](const Tensor& x) { return x + 0; });
    for (const auto& [view, offsets] : views) {
      for (const int base : {10, 20}) {
        std::iota(memory.begin(), memory.end(), base);
        std::vector<double> want = offsets;
        for (double& element : want) element += base;
        expect(view, want);
        const std::vector results{view + 0, copy(view), copy(dynamic(view, 0, "n")),
                                  dynamic(view, 0, "n") + 0,
                                  concatenate({view[Range{0, 1}], view[Range{1}]})};
        memory.assign(12, -1);
        for (const Tensor& result : results) expect(result, want);
      }
    }
  }

  TEST_CASE("the twin of a weak result does not read borrowed memory later") {
    std::vector<float> block{1, -1};
    const auto choose = [](const Tensor& x) { return where(x > 0, 1.0, 0.5); };
    const Tensor called = jit(choose)(borrow(block.data(), {2}));
    const Tensor promised = choose(unchanging(borrow(block.data(), {2})));
    eval(promised);
    block = {-1, 1};
    expect(stack({called, promised}) * tensor(1.f), {1, 0.5, 1, 0.5});
  }

  TEST_CASE("a branch may return a view of borrowed memory") {
    const std::array memory{1, 2, 3, 4};
    Tensor x = borrow(memory.data(), {2, 2}, {1, 2});
    expect(cond(tensor(true), [&] { return x; }, [&] { return x * 2; }), {1, 3, 2, 4});
  }

  TEST_CASE("a call and a promise read the memory in place, and a slice copies only itself") {
    const std::vector<float> large(1 << 22, 1);
    const Tensor x = borrow(large.data(), {1 << 11, 1 << 11});
    const auto add_up = jit([](const Tensor& v) { return sum(v); });
    CHECK(x.data<float>().data() == large.data());
    if (default_device() != Device::cpu()) return;
    reset_stats();
    const std::int64_t before = stats().peak_bytes;
    CHECK(add_up(x).is_evaluated());
    CHECK_FALSE(add_up(unchanging(x)).is_evaluated());
    expect(sum(unchanging(x)), {1 << 22});
    expect(sum(x[5]) + sum(x[{Range{}, 7}]), {1 << 12});
    CHECK(stats().peak_bytes - before < 1 << 20);
  }

  TEST_CASE("bind reads anew through pending ops, slices and strides") {
    std::array<float, 4> memory{};
    std::array<float, 2> out{};
    const Tensor x = borrow(memory.data(), {4});
    const Tensor odd = borrow(memory.data() + 1, {2}, std::vector<std::int64_t>{2});
    const auto add = jit([](const Tensor& a, const Tensor& b, const Tensor& c) { return a + b + c; });
    RealTimeCall call = add.bind({out}, x[Range{2}] * 100, odd * 10, x.to(f32)[Range{0, 2}]);
    memory = {1, 2, 3, 4};
    call();
    CHECK(out == std::array{321.f, 442.f});
    const Tensor read = x[Range{2}];
    eval(read);
    CHECK_THROWS_WITH_AS(std::ignore = add.bind({out}, read, odd, odd), doctest::Contains("anew"),
                         ValueError);
  }
}
