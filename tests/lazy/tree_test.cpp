#include "check.h"
#include "tests/lazy/blame.h"

using namespace weft;

namespace {

struct Nothing {};

struct Layer {
  Tensor weight;
  std::optional<Tensor> bias;
  Device device;  // Has no default, unlike the members around it.
  std::array<Tensor, 2> moments;
  std::string name;
  Dim width;
  Scalar rate;
  Nothing nothing;
};

struct Branch {
  Tensor value;
  std::vector<Branch> children;
};

struct Wide {
  Tensor a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, v, w, x;
};

Tensor twice(const Tensor& x) { return x * 2; }

}  // namespace

TEST_SUITE("trees") {
  TEST_CASE("tree_map reaches every tensor of a struct and copies the rest") {
    const Layer layer{tensor(1), tensor(2), default_device(), {tensor(3), tensor(4)}, "first", 5, 0.5, {}};
    const Layer mapped = tree_map(twice, layer);
    expect(stack({mapped.weight, mapped.bias.value(), mapped.moments[0], mapped.moments[1]}), {2, 4, 6, 8});
    CHECK(mapped.name == "first");
    CHECK(mapped.width == 5);
    expect(tensor(mapped.rate), {0.5});
    expect(layer.weight, {1});
  }

  TEST_CASE("containers nest") {
    using Tree =
        std::map<std::string, std::tuple<std::vector<Tensor>, std::optional<Tensor>, std::pair<int, Tensor>>>;
    const Tree tree{{"b", {{tensor(1), tensor(2)}, std::nullopt, {7, tensor(3)}}},
                    {"a", {{}, tensor(4), {8, tensor(5)}}}};
    std::vector<int> order;
    const Tree same =
        tree_map([&](const Tensor& x) { return tensor(order.emplace_back(x.item<int>())); }, tree);
    CHECK(order == std::vector{4, 5, 1, 2, 3});
    CHECK(std::get<2>(same.at("b")).first == 7);
    CHECK_FALSE(std::get<1>(same.at("b")).has_value());
  }

  TEST_CASE("a struct may be recursive, or have 24 members") {
    const Branch tree{tensor(1), {{tensor(2), {{tensor(3), {}}}}}};
    expect(tree_map(twice, tree).children[0].children[0].value, {6});
    int count = 0;
    expect(tree_map([&](const Tensor&) { return tensor(++count); }, Wide{}).x, {24});
  }

  TEST_CASE("several trees are mapped together") {
    const std::vector a{tensor(1), tensor(2)};
    const std::vector b{tensor(10), tensor(20)};
    expect(stack(tree_map([](Tensor x, Tensor y) { return x - y; }, a, b)), {-9, -18});
    expect(stack(tree_map([](Tensor x, Tensor y, Tensor z) { return x * y + z; }, a, b, a)), {11, 42});
  }

  TEST_CASE("trees that differ are named by the path") {
    using Tree = std::map<std::string, std::pair<Tensor, std::vector<Tensor>>>;
    const Tensor x = tensor(1);
    const Tree one{{"p", {x, {x}}}};
    const Tree two{{"p", {x, {x, x}}}};
    const Tree other{{"q", {x, {x}}}};
    const auto add = [](Tensor a, Tensor b) { return a + b; };
    expect_blame<TypeError>([&] { tree_map(add, one, two); }, "tree_map", "tree[\"p\"].1 is a list of 1");
    expect_blame<TypeError>([&] { tree_map(add, one, other); }, "tree_map", "the key \"q\"");
  }

  TEST_CASE("eval takes any trees, and makes one graph of them") {
    const Tensor x = tensor({1, 2});
    const std::pair first{x + 1, std::optional(x * 31)};
    const std::vector second{x - 5, first.first, x};
    reset_stats();
    eval(first, 3, second);
    CHECK_COUNT(stats().compiles + stats().cache_hits == 1);
    CHECK((first.first.is_evaluated() && first.second->is_evaluated() && second[0].is_evaluated()));
    expect(second[0], {-4, -3});
  }

  TEST_CASE("dynamic gives each tensor a symbol of its own") {
    const auto [a, b] = dynamic(std::pair{ones({2}), ones({2})}, 0, "n");
    CHECK_FALSE((a.shape(0) - b.shape(0)).is_static());
  }

  TEST_CASE("dump shows the whole tree at every stage, and evaluates nothing") {
    const std::pair tree{exp(tensor({1.f, 2.f})), sum(tensor({1, 2}))};
    reset_stats();
    const std::string text = dump(tree);
    CHECK(text.find("exp") != std::string::npos);
    CHECK(text.find("reduce_sum") != std::string::npos);
    CHECK(text.find("tree_test.cpp:") != std::string::npos);
    for (const Stage stage : {Stage::optimized, Stage::plan, Stage::kernels, Stage::code, Stage::assembly}) {
      CHECK_FALSE(dump(tree, stage).empty());
    }
    CHECK_FALSE(tree.first.is_evaluated());
    CHECK(stats().compiles + stats().launches == 0);
  }
}
