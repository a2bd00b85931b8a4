#include "check.h"
#include "tests/lazy/blame.h"

using namespace weft;
using std::pair;

namespace {

Tensor counted(const Shape& shape) {
  Dim count = 1;
  for (const Dim& extent : shape) count = count * extent;
  return reshape(arange(count, f32), shape);
}

Tensor product_of(const Tensor& a, const Tensor& b) { return a * b; }

struct Affine {
  Tensor gain;
  Tensor offset;
};

}  // namespace

TEST_SUITE("vmap") {
  TEST_CASE("the function sees one item, and is called once") {
    int calls = 0;
    const auto total = [&](const Tensor& x) {
      ++calls;
      CHECK(x.shape() == Shape{3});
      return sum(x);
    };
    expect(vmap(total)(counted({2, 3})), {3, 12});
    CHECK(calls == 1);
  }

  TEST_CASE("items lie along any axis of each argument and each result") {
    const Tensor x = counted({2, 3});
    expect(vmap(product_of, {.in_axes = {1, 0}})(x, tensor({1.f, 10.f, 100.f})), {0, 3, 10, 40, 200, 500});
    expect(vmap(product_of, {.in_axes = -1, .out_axes = -1})(x, x), {0, 1, 4, 9, 16, 25});
    expect(vmap(product_of, {.in_axes = {0, unmapped}})(tensor({1.f, 2.f}), x[1]), {3, 4, 5, 6, 8, 10});
    const auto twice = [](const Tensor& item) { return pair{item, item}; };
    const auto [rows, columns] = vmap(twice, {.in_axes = {0}, .out_axes = {0, 1}})(x);
    expect(rows, {0, 1, 2, 3, 4, 5});
    expect(columns, {0, 3, 1, 4, 2, 5});
  }

  TEST_CASE("axes go down into trees, and other leaves pass through") {
    using Named = std::map<std::string, Tensor>;
    const auto apply = [](const Affine& f, const Named& in, Dim length, Scalar scale,
                          const std::string& key) {
      return pair{slice(f.gain * in.at(key) + f.offset, 0, 0, length) * scale, length};
    };
    const Affine f{tensor({1.f, 2.f}), tensor({10.f, 20.f, 30.f})};
    const Named in{{"unused", ones({7})}, {"x", counted({3, 2})}};
    const auto mapped = vmap(apply, {.in_axes = {{0, unmapped}, {unmapped, 1}, 0, 0, 0}});
    expect(mapped(f, in, 2, 0.5, "x").first, {5, 11, 6, 13});
    const auto jitted = jit(mapped);
    expect(jitted(f, in, 2, 0.5, "x").first, {5, 11, 6, 13});
    CHECK(jitted(f, in, 1, 2.0, "x").second == 1);
    expect(jitted(f, in, 1, 2.0, "x").first, {20, 24});
  }

  TEST_CASE("what no item changes is computed once, and is broadcast unless it is unmapped") {
    const Tensor shared = tensor({1.f, 2.f});
    const auto both = [&](const Tensor& x) { return pair{x + sum(shared), shared * 2}; };
    expect(vmap(both)(counted({3})).second, {2, 4, 2, 4, 2, 4});
    const auto [each, once] = vmap(both, {.out_axes = {0, unmapped}})(counted({3}));
    expect(each, {3, 4, 5});
    expect(once, {2, 4});
    const auto reads = [](const Tensor& x, const Tensor& known) { return x * known.item<float>(); };
    expect(vmap(reads, {.in_axes = {0, unmapped}})(counted({3}), tensor(2.f)), {0, 2, 4});
  }

  TEST_CASE("mistakes name the leaf and the line") {
    const auto gain = [](const Affine& f, const Tensor& x) { return pair{f.gain * x, f.offset}; };
    const Affine f{ones({2}), ones({3, 2})};
    const Tensor x = ones({2});
    // clang-format off
    expect_blame<ShapeError>([&] { vmap(gain)(f, x); }, "vmap", "arguments.0.1 is f32[3,2], with 3 items along axis 0, but arguments.0.0 has 2");
    expect_blame<ShapeError>([&] { vmap(gain, {.in_axes = 1})(f, x); }, "vmap", "arguments.0.0 is f32[2], so the items cannot lie along axis 1");
    expect_blame<ShapeError>([&] { vmap(product_of)(x, ones({})); }, "vmap", "arguments.1 is f32[], so the items cannot lie along axis 0");
    expect_blame<ShapeError>([&] { vmap(gain, {.in_axes = -1, .out_axes = -2})(f, x); }, "vmap", "result.0 is f32[], so the items cannot lie along axis -2");
    expect_blame<TypeError>([&] { vmap(gain, {.in_axes = {0}})(f, x); }, "vmap", "in_axes has a list of 1 where arguments is a tuple or struct of 2");
    expect_blame<TypeError>([&] { vmap(product_of, {.out_axes = {0, 0}})(x, x); }, "vmap", "out_axes has a list of 2 where result is a Tensor");
    expect_blame<ValueError>([&] { vmap(gain, {.in_axes = unmapped})(f, x); }, "vmap", "no tensor in the arguments is mapped");
    expect_blame<ValueError>([&] { vmap(gain, {.in_axes = -1, .out_axes = {0, unmapped}})(f, x); }, "vmap", "result.1 is unmapped in out_axes");
    expect_blame<ValueError>([&] { vmap(product_of)(x, Tensor()); }, "vmap", "arguments.1 is an empty tensor");
    expect_blame<ShapeError>([&] { vmap([](const Tensor& a) { return matmul(a, ones({5})); })(f.offset); }, "matmul", "");
    // clang-format on
    CHECK_THROWS_AS(vmap([](const Tensor& a) { return a * a.item<float>(); })(x), TraceError);
  }

  TEST_CASE("one trace and one compile serve every number of items") {
    const auto f = jit(vmap([](const Tensor& xs, const Tensor& rate) {
      return fold([&](const Tensor& c, const Tensor& x) { return rate * c + x; }, zeros({}), xs);
    }));
    const auto evaluated = [](const Shape& shape, float value) {
      return dynamic(tensor(std::vector(shape[0].value() * (shape.size() > 1 ? 3 : 1), value), shape), 0,
                     "b");
    };
    reset_stats();
    for (const int count : {1, 0, 5, 37})
      expect(f(evaluated({count, 3}, 1), evaluated({count}, 2)), std::vector<double>(count, 7));
    CHECK(stats().traces == 1);
    CHECK_COUNT(stats().compiles == 1);
    CHECK_THROWS_AS(f(evaluated({2, 3}, 1), evaluated({1}, 2)), ShapeError);
  }

  TEST_CASE("an unmarked number of items may change, from 1 on") {
    const auto f = vmap([](const Tensor& x) { return x - sum(x) + ones({2, 1}); });
    const auto jitted = jit(f);
    for (const int count : {1, 2, 3, 0, 1}) {
      const Tensor x = tensor(std::vector(count, 4.f), {count, 1});
      expect(f(x), std::vector<double>(2 * count, 1));
      expect(jitted(x), std::vector<double>(2 * count, 1));
    }
  }

  TEST_CASE("it composes with itself, jit, programs and loops") {
    const auto outer = vmap(vmap(jit(product_of), {.in_axes = {unmapped, 0}}), {.in_axes = {0, unmapped}});
    expect(outer(tensor({1.f, 2.f}), counted({3})), {0, 1, 2, 0, 2, 4});
    const auto capturing = [](const Tensor& a) {
      return vmap([&](const Tensor& b) { return a * b; })(counted({3}));
    };
    expect(jit(vmap(capturing))(tensor({1.f, 2.f})), {0, 1, 2, 0, 2, 4});

    const auto in_step = [](const Tensor& c, const Tensor& x) { return vmap(product_of)(c, x); };
    expect(fold(in_step, ones({2}), counted({3, 2}) + 1), {15, 48});

    const Program program = Program::parse(R"(weft 1
program(x: f32[n], epsilon: f64[]) -> (y: f32[n]) {
  %gain = full 1 : f32[n]
  %y = rms_norm x, %gain, epsilon
  return %y
})");
    const auto normalise = [&](const Tensor& x, const Tensor& e) {
      return program({{"x", x}, {"epsilon", e}}).at("y");
    };
    expect(vmap(normalise, {.in_axes = {unmapped, 0}})(ones({2}), tensor({3., 15.})), {0.5, 0.5, 0.25, 0.25},
           1e-6);
  }

  TEST_CASE("it composes with derivatives in any order") {
    const auto cube = [](const Tensor& x) { return x * x * x; };
    const Tensor x = tensor({1.f, 2.f});
    const auto total = [](const auto& f) { return [f](const Tensor& all) { return sum(f(all)); }; };
    expect(vmap(grad(cube))(x), {3, 12});
    expect(grad(total(vmap(cube)))(x), {3, 12});
    expect(jit(grad(total(vmap(jit(grad(cube))))))(x), {6, 12});
    expect(jvp(vmap(grad(cube)), x, x).second, {6, 24});
    expect(vjp(vmap(cube), x).second(x), {3, 24});

    const auto mix = [](const Tensor& v) { return v * v[0]; };
    const auto pullback = vjp(mix, x).second;
    expect(vmap([&](const Tensor& row) { return pullback(row); })(eye(2)), {2, 0, 2, 1});
    expect(vmap([&](const Tensor& column) { return jvp(mix, x, column).second; }, {.out_axes = 1})(eye(2)),
           {2, 0, 2, 1});
  }

  TEST_CASE("a gradient of one's own is mapped with its function") {
    const auto backward = [](const Tensor& dy, const Tensor&, const Tensor&, const Tensor& limit) {
      return clip(dy, -limit, limit);
    };
    const auto clipped = custom_gradient([](const Tensor& x, const Tensor&) { return x; }, backward);
    const Tensor limits = tensor({1.f, 5.f});
    const auto loss = [&](const Tensor& x, const Tensor& limit) { return 3 * clipped(x, limit); };
    const VmapOptions shared{.in_axes = {unmapped, 0}};
    expect(vmap(grad(loss), shared)(tensor(2.f), limits), {1, 3});
    expect(grad([&](const Tensor& x) { return sum(vmap(loss)(x, limits)); })(ones({2})), {1, 3});
    expect(grad([&](const Tensor& x) { return sum(vmap(loss, shared)(x, limits)); })(tensor(2.f)), {4});
  }

  TEST_CASE("each key draws what it would alone") {
    const rng::Key keys = rng::split(rng::key(7), 3);
    const auto draw = [](const rng::Key& key) { return rng::uniform(rng::split(key).second, {4}); };
    const Tensor alone = stack({draw({keys.bits[0]}), draw({keys.bits[1]}), draw({keys.bits[2]})});
    expect(vmap(draw)(keys), alone.to_vector<double>());
  }

  TEST_CASE("a bad index or divisor of any item is an error, at the line of its op") {
    const Tensor x = counted({4});
    // clang-format off
    expect_blame<IndexError>([&] { eval(vmap([&](const Tensor& i) { return take(x, i); })(tensor({0, 4}))); }, "take", "4");
    expect_blame<IndexError>([&] { eval(vmap([&](const Tensor& i) { return dynamic_slice(x, 0, i, 2)[1]; })(tensor({0, -1}))); }, "dynamic_slice", "-1");
    expect_blame<IndexError>([&] { eval(vmap([&](const Tensor& i) { return dynamic_slice(x, 0, i, 2)[0]; })(tensor({0, 3}))); }, "dynamic_slice", "4");
    expect_blame<IndexError>([&] { eval(vmap([&](const Tensor& i) { return update_slice(x, 0, i, ones({2})); })(tensor({3, 0}))); }, "update_slice", "4");
    expect_blame<ValueError>([&] { eval(vmap([&](const Tensor& i) { return floor_divide(i, i); })(tensor({1, 0}))); }, "floor_divide", "");
    // clang-format on
  }
}
