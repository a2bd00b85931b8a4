#include <array>
#include <numeric>
#include <sstream>

#include "check.h"
#include "tests/lazy/blame.h"

using namespace weft;

namespace {

template <class T>
std::string streamed(const T& value) {
  std::ostringstream out;
  out << value;
  return out.str();
}

// What borrow() must give for `strides`, by the definition of a stride.
std::vector<double> strided(const float* first, const std::array<int, 3>& shape,
                            const std::vector<std::int64_t>& strides) {
  std::vector<double> elements;
  for (int i = 0; i < shape[0]; ++i) {
    for (int j = 0; j < shape[1]; ++j) {
      for (int k = 0; k < shape[2]; ++k)
        elements.push_back(first[i * strides[0] + j * strides[1] + k * strides[2]]);
    }
  }
  return elements;
}

}  // namespace

TEST_SUITE("tensors from the host") {
  TEST_CASE("the C++ type gives the dtype") {
    CHECK(tensor(1.f).dtype() == f32);
    CHECK(tensor(1.0).dtype() == f64);
    CHECK(tensor(1).dtype() == i32);
    CHECK(tensor({1LL, 2LL}).dtype() == i64);
    CHECK(tensor(std::vector<bool>{true}).dtype() == bool_);
    CHECK(tensor(std::array<std::uint8_t, 1>{1}).dtype() == u8);
    CHECK(tensor(std::vector<std::uint16_t>{65535}).item<int>() == 65535);
    CHECK(tensor(Dim(3)).dtype() == i64);
    CHECK(tensor<float>({1, 2}).dtype() == f32);
  }

  TEST_CASE("nesting or a shape gives the shape") {
    const std::vector<int> none;
    const std::vector<int> six{1, 2, 3, 4, 5, 6};
    CHECK(tensor({7}).shape() == Shape{1});
    CHECK(tensor({{1.0}, {2.0}}, f32).shape() == Shape{2, 1});
    CHECK(tensor({{{1, 2}}, {{3, 4}}}).shape() == Shape{2, 1, 2});
    CHECK(tensor(std::span(six), {3, 2}).shape() == Shape{3, 2});
    CHECK(tensor(none, {0, 3}).shape() == Shape{0, 3});
    CHECK(tensor(std::vector{5}, {}).shape() == Shape{});
    expect(tensor({{1, 0.5}, {-1, 2}}, f32), {1, 0.5, -1, 2});
  }

  TEST_CASE("a dtype converts as a cast does") {
    expect(tensor({-1.9, 127.9}, i8), {-1, 127});
    expect(tensor({0.1f, 70000.f}, f16), {0.0999755859375, inf});
    expect(tensor({257, 0}, {2, 1}, bool_), {1, 0});
  }

  TEST_CASE("reading converts on the host") {
    const Tensor x = tensor({-1.5f, 300.f, 0.f, not_a_number});
    reset_stats();
    CHECK(tensor({-1.5f, 300.f}).to_vector<std::int16_t>() == std::vector<std::int16_t>{-1, 300});
    CHECK(x.to_vector<bool>() == std::vector<bool>{true, true, false, true});
    CHECK(tensor({7}).to_vector<std::uint64_t>().front() == 7);
    CHECK(tensor(~std::uint64_t{0}).item<double>() == 0x1p64);
    CHECK(tensor(0.5f, bf16).item<long double>() == 0.5L);
    const Tensor half = tensor(0.5f);
    CHECK(half.data<float>()[0] == 0.5f);
    CHECK(half.data<float>().data() == half.data<float>().data());
    CHECK(stats().compiles + stats().cache_hits + stats().launches == 0);
  }

  TEST_CASE("tensor copies, and borrow does not") {
    std::vector<float> host{1, 2};
    const Tensor copy = tensor(host);
    const Tensor view = borrow(host.data(), {2});
    const Tensor result = reshape(view, {2, 1});
    const Tensor returned = jit([](Tensor x) { return x; })(view);
    CHECK(view.data<float>().data() == host.data());
    eval(result, returned);
    host[0] = -1;
    for (const Tensor& kept : {copy, result, returned}) expect(kept, {1, 2});
  }

  TEST_CASE("an owner lives until all that needs its memory is evaluated") {
    auto owner = std::make_shared<std::vector<int>>(3, 5);
    const std::weak_ptr<std::vector<int>> watch = owner;
    const Tensor total = sum(borrow(owner->data(), {3}, owner));
    owner.reset();
    CHECK_FALSE(watch.expired());
    expect(total, {15});
    CHECK(watch.expired());
  }

  TEST_CASE("strides may be in any order, padded, negative, zero or overlapping") {
    std::vector<float> memory(400);
    std::iota(memory.begin(), memory.end(), 0.f);
    const float* first = &memory[200];
    const std::array shape{2, 3, 4};
    const std::vector<std::vector<std::int64_t>> cases{{12, 4, 1}, {1, 2, 6}, {50, 10, 2}, {-13, 4, -1},
                                                       {0, 1, 5},  {0, 0, 0}, {2, 1, 1},   {3, -40, 7}};
    for (const auto& strides : cases) expect(borrow(first, shape, strides), strided(first, shape, strides));
    CHECK(borrow(first, {2, 0}, {5, 1}).shape() == Shape{2, 0});
  }

  TEST_CASE("bad input names the line") {
    const std::vector<float> host{1, 2, 3};
    const float* null = nullptr;
    const Tensor x = tensor(host);
    expect_blame<ShapeError>([&] { tensor(host, {2, 2}); }, "tensor", "f32[2,2] takes 4 values, not 3");
    expect_blame<ShapeError>([&] { tensor(host, {-1, -3}); }, "tensor", "negative");
    expect_blame<ShapeError>([] { tensor({{1, 2}, {3}}); }, "tensor", "2 and 1");
    expect_blame<ValueError>([] { tensor(300, u8); }, "tensor", "300 does not fit u8");
    expect_blame<ValueError>([&] { borrow(null, {1}); }, "borrow", "null");
    expect_blame<ShapeError>([&] { borrow(host.data(), {3}, {1, 1}); }, "borrow", "strides");
    expect_blame<ShapeError>([&] { std::ignore = x.item<float>(); }, "item", "f32[3]");
    expect_blame<TypeError>([&] { std::ignore = x.data<double>(); }, "data", "f32[3] does not hold f64");
    expect_blame<ShapeError>([&] { std::ignore = x.shape(1); }, "shape", "axis 1");
    expect_blame<ShapeError>([&] { x.shape()[-2]; }, "shape", "axis -2");
    expect_blame<ValueError>([] { set_threads(0); }, "set_threads", "not 0");
  }

  TEST_CASE("an empty tensor can only be assigned to") {
    Tensor x;
    expect_blame<ValueError>([&] { std::ignore = x.rank(); }, "rank", "empty");
    expect_blame<ValueError>([&] { std::ignore = x.to_vector<int>(); }, "to_vector", "empty");
    expect_blame<ValueError>([&] { x + 1; }, "add", "empty");
    expect_blame<ValueError>([&] { eval(x); }, "eval", "empty");
    expect_blame<ValueError>([&] { dump(x); }, "dump", "empty");
    x = tensor(2);
    expect(x, {2});
  }
}

TEST_SUITE("sizes and scalars") {
  TEST_CASE("a Dim is an expression with a current value") {
    const Dim n = dynamic(ones({7}), 0, "n").shape(0);
    CHECK_FALSE((n * 2).is_static());
    CHECK((n + 1 - n).is_static());
    CHECK((-n / 2).value() == -4);
    CHECK((-n % 3).value() == 2);
    CHECK((15 / n).value() == 2);
    CHECK(minimum(n, 4) == 4);
    CHECK(maximum(n, 4) > 6);
    CHECK(std::is_lt(n <=> 8));
    CHECK(streamed(Shape{2 * n + 1, 128}) == "[2*n+1,128]");
    expect_blame<ValueError>([&] { n / (n - 7); }, "operator/", "7 by zero");
    expect_blame<ValueError>([&] { n % 0; }, "operator%", "by zero");
    CHECK_THROWS_AS(Dim(std::int64_t{1} << 62) * 4, LimitError);
  }

  TEST_CASE("a Scalar computes as a number and follows the tensor") {
    const Scalar half = 0.5;
    CHECK((ones({1}, f16) * (half * 3 - 1)).dtype() == f16);
    CHECK((Scalar(1.f) + 2).dtype() == f32);
    CHECK((Scalar(1) + 2).dtype() == i32);
    expect(tensor(Scalar(1) / 4), {0.25});
    expect(tensor(Scalar(0.1f) + 0.2f), {0.1f + 0.2f});
    expect(1 / tensor(-Scalar(0.0)), {-inf});
    expect(tensor({1}, u8) + (Scalar(300) - 100), {201});
    CHECK_THROWS_AS(Scalar(~std::uint64_t{0}) + 1, LimitError);
  }

  TEST_CASE("dynamic marks data, sources and pending values alike") {
    const Tensor data = tensor({{1, 2, 3}, {4, 5, 6}});
    for (const Tensor& x : {data, data * 1, full({2, 3}, 7, i32)}) {
      const bool was_evaluated = x.is_evaluated();
      const Tensor marked = dynamic(dynamic(x, -1, "width"), 0, "batch");
      CHECK(streamed(marked.shape()) == "[batch,width]");
      CHECK(dump(-marked).find("i32[batch,width]") != std::string::npos);
      CHECK(x.is_evaluated() == was_evaluated);
      CHECK(marked.to_vector<int>() == x.to_vector<int>());
    }
    const Tensor alias = dynamic(data, 0, "n");
    CHECK(alias.data<int>().data() == data.data<int>().data());
    expect_blame<ShapeError>([&] { dynamic(data, 2, "n"); }, "dynamic", "axis 2");
  }

  TEST_CASE("a size that grows in a loop stays a short expression") {
    Tensor x = dynamic(arange(3), 0, "n");
    for (int i = 0; i < 40; ++i) x = concatenate({x, dynamic(arange(1), 0, "m")});
    CHECK(streamed(x.shape(0)).size() < 60);
    CHECK(x.shape(0) == 43);
    expect(sum(x), {3});
  }
}
