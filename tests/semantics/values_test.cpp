// One test for each rule of docs/semantics.md on values, sizes and errors, in the page's order.
#include "check.h"
#include "tests/lazy/blame.h"

using namespace weft;

namespace {

Tensor add(const Tensor& a, const Tensor& b) { return a + b; }

}  // namespace

TEST_SUITE("values") {
  TEST_CASE("a tensor never changes") {
    const Tensor start = tensor(std::vector<float>(4096, 1));
    const auto bump = jit([](const Tensor& x) { return update_slice(x, 0, 0, slice(x, 0, 0, 1) + 1); });
    const Tensor first = bump(start);
    eval(first);
    const Tensor last = fold([&](const Tensor& x, const Tensor&) { return bump(x); }, first, arange(3));
    expect(last[0], {5});
    expect(bump(first)[0], {3});
    expect(stack({start[0], first[0]}), {1, 2});
  }

  TEST_CASE("no result aliases borrowed memory") {
    std::vector<float> host{1, 2};
    const Tensor x = borrow(host.data(), {2});
    const std::vector results{reshape(x, {1, 2}), jit([](const Tensor& same) { return same; })(x),
                              fold(add, x, zeros({0, 2})), x * 1};
    eval(results);
    host[0] = -1;
    for (const Tensor& result : results) expect(result, {1, 2});
  }

  TEST_CASE("tensors promote whatever their rank, and numbers follow them") {
    CHECK((ones({2}, f32) + ones({}, f64)).dtype() == f64);
    CHECK((ones({2}, u8) + ones({2}, i8)).dtype() == i16);
    CHECK((ones({2}, i64) + ones({2}, f16)).dtype() == f16);
    CHECK((ones({2}, u32) + ones({2}, i8)).dtype() == i64);
    CHECK_THROWS_AS(ones({2}, u64) + ones({2}, i8), TypeError);
    for (const Tensor& sum : {ones({2}, f16) + 0.5, ones({2}, f16) + Scalar(0.5), ones({2}, f16) + Dim(3)})
      CHECK(sum.dtype() == f16);
    CHECK((ones({2}, i32) + 0.5).dtype() == f64);
    CHECK(floor_divide(1, 2).dtype() == i32);
    CHECK_THROWS_AS(ones({2}, u8) + 256, ValueError);
  }

  TEST_CASE("host data goes to the default device, and what has no data or no axis follows") {
    const Device other = default_device() == Device::cpu() ? Device::reference() : Device::cpu();
    CHECK(tensor({1.F}).device() == default_device());
    const Tensor there = tensor({1.F}).to(other);
    for (const Tensor& follower : {zeros({1}), eye(1), arange(1, f32), sum(tensor({1.F}))})
      CHECK((there + follower).device() == other);
    CHECK_THROWS_AS(there + tensor({1.F}), DeviceError);
  }

  TEST_CASE("graphs that are nearly the same do not share a result") {
    const Tensor a = tensor({5.F});
    const Tensor b = tensor({3.F});
    expect(a - a * b, {-10});
    expect(a - b * a, {-10});
    expect(a - b * b, {-4});
    expect(a - a * a, {-20});
    expect(a.to(i32) - b.to(i32), {2});
    expect(a.to(u8) - b.to(u8) - a.to(u8), {253});
    for (const float number : {1.F, 0.F, -0.F, 2.F, 1.F}) expect(1 / (a * number), {1 / (5 * number)});
    const auto both = [&] { return std::pair{a + b, (a + b) * b}; };
    expect(both().second, {24});
    const auto [first, second] = both();
    eval(second, first);
    expect(stack({first, second}), {8, 24});
    expect(a.to(Device::reference()) - b.to(Device::reference()), {2});
  }

  TEST_CASE("a jitted call is lazy, has its outputs evaluated together, and sees its captures as they are") {
    float captured = 2;
    const auto f = jit([&](const Tensor& x) { return std::pair{x * captured, x + 1}; });
    const auto [product, next] = f(tensor({3.F}));
    CHECK(!product.is_evaluated());
    expect(product, {6});
    CHECK(next.is_evaluated());
    captured = 10;
    expect(f(tensor({4.F})).first, {40});
  }

  TEST_CASE("0 and 1 are sizes like any other") {
    const auto ones_of = [](int n) { return dynamic(tensor(std::vector<float>(n, 1)), 0, "n"); };
    const auto total = jit([](const Tensor& x) { return sum(x * 3); });
    reset_stats();
    for (const int n : {1, 0, 5}) expect(total(ones_of(n)), {3.0 * n});
    CHECK_COUNT(stats().compiles == 1);

    const auto count = jit([](const Tensor& x, const Tensor& y) { return sum(slice(x, 0, 1) + y); });
    for (const auto& [n, m, size] : {std::array{2, 1, 1}, {4, 3, 3}, {2, 3, 3}, {4, 1, 3}, {2, 0, 0}})
      expect(count(ones_of(n), ones_of(m)), {2.0 * size});
    CHECK_THROWS_AS(count(ones_of(3), ones_of(3)), ShapeError);
  }

  TEST_CASE("an empty extreme is an error, and an empty sum is not") {
    const Tensor empty = zeros({0});
    CHECK_THROWS_AS(max(empty), ShapeError);
    CHECK_THROWS_AS(min(empty), ShapeError);
    CHECK_THROWS_AS(argmax(empty), ShapeError);
    expect(sum(empty), {0});
    expect(softmax(empty), {});
    expect(logsumexp(empty), {-inf});
  }

  TEST_CASE("some indices count from the end, and the others must lie inside") {
    const Tensor x = tensor({1, 2, 3});
    const Tensor last = tensor({-1});
    expect(concatenate({take(x, last), unsqueeze(select(x, 0, -2), 0), slice(x, 0, -9, 9)}), {3, 2, 1, 2, 3});
    const std::string outside = "index -1 is outside an axis of size 3";
    expect_blame<IndexError>([&] { eval(gather(x, 0, last)); }, "gather", outside);
    expect_blame<IndexError>([&] { eval(scatter(x, 0, last, last)); }, "scatter", outside);
    expect_blame<IndexError>([&] { eval(take(x, tensor({-4}))); }, "take", "index -4");
    expect_blame<IndexError>([&] { eval(dynamic_slice(x, 0, tensor(2), 2)); }, "dynamic_slice", "size 3");
    expect_blame<IndexError>([&] { eval(update_slice(x, 0, last[0], last)); }, "update_slice", "index -1");
  }

  TEST_CASE("what does not run raises nothing") {
    const Tensor x = tensor({6, 7});
    const Tensor bad = tensor({0, 9})[1];
    const auto risky = [&](const Tensor& i) { return floor_divide(x[i], 9 - i); };
    expect(cond(bad < 2, [&] { return risky(bad); }, [&] { return -bad; }), {-9});
    expect(fold([&](const Tensor& total, const Tensor&) { return total + risky(bad); }, bad, arange(0)), {9});
    const auto guarded = [&](const Tensor& i) {
      return cond(i < 2, [&] { return x[i]; }, [&] { return i; });
    };
    expect(vmap(guarded)(tensor({0, 9, 1})), {6, 9, 7});
    expect(floor_divide(tensor({6, 6, 6}), tensor({1, 2, 3})), {6, 3, 2});  // It fills no whole register.
    CHECK_THROWS_AS(eval(where(bad > 2, x[bad], 0)), IndexError);
  }

  TEST_CASE("scans keep positions and the order of operands") {
    const Tensor xs = tensor({1, 2, 3});
    const auto step = [](const Tensor& total, const Tensor& x) { return std::pair{total + x, total + x}; };
    expect(scan(step, tensor(0), xs, {.reverse = true}).second, {6, 5, 3});
    const auto left = [](const Tensor& a, const Tensor&) { return a; };  // It has no identity.
    expect(associative_scan(left, xs), {1, 1, 1});
    expect(associative_scan(left, xs, {.reverse = true}), {3, 3, 3});

    using Carry = std::map<std::string, Tensor>;
    const auto grow = [](const Carry&, const Tensor&) { return Carry{{"level", zeros({2})}}; };
    CHECK_THROWS_WITH_AS(fold(grow, Carry{{"level", zeros({1})}}, xs), doctest::Contains("level"),
                         ShapeError);
    CHECK_THROWS_WITH_AS(fold(grow, Carry{{"level", zeros({2}, i32)}}, xs), doctest::Contains("level"),
                         TypeError);
    CHECK_THROWS_AS(fold(grow, Carry{{"other", zeros({2})}}, xs), TypeError);
  }

  TEST_CASE("a scatter keeps what nothing reaches, and its gradient shares ties") {
    const Tensor index = tensor({0, 0});
    const Tensor source = tensor({-3, -4, 100});
    expect(scatter_reduce(tensor({9, 9}), 0, index, source, Reduce::mean, {.include_self = false}), {-4, 9});
    expect(scatter(tensor({9, 9}), 0, index, source), {-4, 9});
    for (const bool include_self : {true, false}) {
      const auto greatest = [&](const Tensor& x) {
        return sum(scatter_reduce(slice(x, 0, 2), 0, index, x, Reduce::amax, {include_self}));
      };
      expect(grad(greatest)(tensor({5.F, 5.F, 5.F})),
             include_self ? std::vector(3, 1 / 3.0) : std::vector{0.5, 0.5, 0.0}, 1e-7);
    }
  }

  TEST_CASE("an error names its place, spares the other tensors, and comes again") {
    expect_blame<ShapeError>([] { matmul(zeros({2, 3}), zeros({2})); }, "matmul", "f32[2,3] and f32[2]");
    const Tensor good = tensor({1, 0}) * 2;
    const Tensor bad = floor_divide(4, good);
    CHECK_THROWS_AS(eval(good, bad), ValueError);
    expect(good, {2, 0});
    CHECK_THROWS_AS(eval(bad), ValueError);
  }

  TEST_CASE("reading converts on the host") {
    const Tensor x = tensor({2.5F});
    reset_stats();
    CHECK(x.item<int>() == 2);
    CHECK(x.to_vector<double>() == std::vector{2.5});
    CHECK(stats().compiles + stats().cache_hits + stats().launches == 0);
  }
}
