#include <any>
#include <complex>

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

class Dense {
 public:
  explicit Dense(float weight, int width = 1) : weight_(tensor(weight)), width_(width) {}
  [[nodiscard]] const Tensor& weight() const { return weight_; }
  auto tree_members() { return std::tie(weight_, width_); }

 private:
  Tensor weight_;
  int width_;
};

struct Biased : Dense {
  Tensor bias;
  auto tree_members() { return std::tuple_cat(Dense::tree_members(), std::tie(bias)); }
};

struct Unlisted : Dense {
  Tensor bias;
};
struct Extended : Branch {
  Tensor more;
};
struct Settings {
  std::string name;
  const Settings* parent;
};
struct Nested {
  Branch first;
  std::optional<Tensor> second;
};
struct Optional {
  std::optional<Tensor> first;
};

// Without an ==.
class Rate {
 public:
  explicit Rate(double rate) : rate_(rate) {}
  [[nodiscard]] double get() const { return rate_; }

 private:
  double rate_;
};
class Label {
 public:
  explicit Label(std::string text) : text_(std::move(text)) {}

 private:
  std::string text_;
};

enum class Side : std::uint8_t { left, right };

template <class... T>
constexpr bool are_refused =
    ((detail::part_of<T> == detail::Part::plain && detail::may_hold_tensor<T>()) && ...);
template <class... T>
constexpr bool are_plain =
    ((detail::part_of<T> == detail::Part::plain && !detail::may_hold_tensor<T>()) && ...);

}  // namespace

template <>
inline constexpr bool weft::is_plain<Label> = true;

static_assert(
    are_refused<Unlisted, Extended, Tensor*, const Dense*, const Branch*, std::shared_ptr<Tensor>,
                std::unique_ptr<Layer>, std::span<const Tensor>, std::reference_wrapper<Tensor>, TensorRef,
                std::vector<Tensor>::iterator, std::multimap<int, Tensor>, std::map<double, Tensor>, std::any,
                std::function<Tensor()>, decltype([x = Tensor()] { return x; })>);
static_assert(
    are_plain<int, Side, std::string, std::string_view, const char*, Device, DType, Shape, Rate, Label,
              std::complex<double>, std::set<std::string>, std::vector<bool>, std::map<double, int>,
              std::filesystem::path, std::span<const float>, std::shared_ptr<const Settings>, std::FILE*,
              Tensor (*)(const Tensor&), decltype([](const Tensor& x) { return x; })>);
static_assert(detail::PlainStruct<Nested> && detail::PlainStruct<Optional> && detail::PlainStruct<Nothing>);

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

  TEST_CASE("a class that lists its members is a tree") {
    Dense one(1);
    Dense two(2);
    expect(cond(tensor(false), [&] { return one; }, [&] { return two; }).weight(), {2});
    const Biased layer{Dense(3), tensor(0.f)};
    const auto output = [](const Biased& b) { return b.weight() * 10 + b.bias; };
    expect(grad(output)(layer).weight(), {10});
    expect(grad(output)(layer).bias, {1});
    const auto doubled = [](const Biased& b, const Tensor&) { return tree_map(twice, b); };
    expect(fold(doubled, layer, arange(3)).weight(), {24});
    const auto jitted = jit(doubled);
    for (const float weight : {1.f, 2.f})
      expect(jitted(Biased{Dense(weight), layer.bias}, layer.bias).weight(), {2 * weight});
    expect(vmap(output)(tree_map([](const Tensor& x) { return x + arange(2); }, layer)), {30, 41});
  }

  TEST_CASE("the other standard containers are trees") {
    using Either = std::variant<int, Tensor>;
    using Tree = std::tuple<std::deque<Tensor>, std::list<Tensor>, std::map<Side, Tensor>, Either>;
    const auto filled = [](float value) {
      const Tensor x = tensor(value);
      return Tree{{x}, {x}, {{Side::right, x}}, x};
    };
    const auto [deque, list, map, either] =
        cond(tensor(false), [&] { return filled(1); }, [&] { return filled(2); });
    expect(stack({deque[0], list.front(), map.at(Side::right), std::get<Tensor>(either)}), {2, 2, 2, 2});
    const auto add = [](const Tensor& a, const Tensor& b) { return a + b; };
    expect_blame<TypeError>([&] { tree_map(add, Either(1), Either(tensor(1))); }, "tree_map",
                            "alternative 1");

    std::unordered_map<int, Tensor> up;
    std::unordered_map<int, Tensor> down(1000);
    for (int i = 0; i < 20; ++i) {
      up[i] = tensor(i);
      down[19 - i] = tensor(19 - i);
    }
    expect(tree_map(add, up, down).at(7), {14});
  }

  TEST_CASE("a plain value is never taken from one side") {
    const Tensor no = tensor(false);
    const auto choose = [&](auto a, auto b) { return cond(no, [&] { return a; }, [&] { return b; }); };
    CHECK(choose(Rate(1), Rate(1)).get() == 1);
    CHECK_THROWS_WITH_AS(choose(Rate(1), Rate(2)), doctest::Contains("result differs"), TypeError);
    CHECK_THROWS_WITH_AS(choose(Dense(1, 3), Dense(1, 4)), doctest::Contains("result.1 differs"), TypeError);
    CHECK_THROWS_WITH_AS(choose(Label("a"), Label("b")), doctest::Contains("has no =="), TypeError);
    const auto decay = [](const std::pair<Tensor, Rate>& c, const Tensor&) {
      return std::pair{c.first, Rate(c.second.get() / 2)};
    };
    CHECK_THROWS_WITH_AS(fold(decay, std::pair{no, Rate(1)}, arange(2)), doctest::Contains("carry.1 changes"),
                         TypeError);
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

  TEST_CASE("a listed member that copies would share is refused, and left as it was") {
    struct Shared {
      std::shared_ptr<Tensor> weight = std::make_shared<Tensor>(tensor(3.f));
      auto tree_members() { return std::tie(*weight); }  // NOLINT(readability-make-member-function-const)
    };
    const Shared layer;
    CHECK_THROWS_AS(grad([](const Shared& s) { return square(*s.weight); })(layer), TypeError);
    expect(*layer.weight, {3});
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
