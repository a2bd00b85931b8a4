// What the compiler makes of a program: its launches, its memory and its loops. Values are tested elsewhere.
#include <doctest/doctest.h>
#include <weft/weft.h>

#include "check.h"

namespace weft {
namespace {

Tensor data(const Shape& shape) {
  std::int64_t count = 1;
  for (int axis = 0; axis < static_cast<int>(shape.size()); ++axis) count *= shape[axis].value();
  return tensor(std::vector<float>(count, 0.5F), shape).to(Device::cpu());
}

Stats cost_of(const Tensor& result) {
  reset_stats();
  eval(result);
  return stats();
}

int occurrences(const std::string& text, const std::string& word) {
  int count = 0;
  for (auto at = text.find(word); at != std::string::npos; at = text.find(word, at + 1)) ++count;
  return count;
}

TEST_CASE("elementwise ops, views, broadcasts and row reductions are one launch") {
  const Tensor row = data({96});
  for (const Tensor& x : {data({200, 96}), dynamic(data({200, 96}), 0, "rows")}) {
    CHECK(cost_of(gelu(x + row) * sum(x, 1, keepdims)).launches == 1);
    CHECK(cost_of(softmax(x * 3)).launches == 1);
    CHECK(cost_of(layer_norm(x + x, row, row)).launches == 1);
    CHECK(cost_of(argmax(x, 1)).launches == 1);
    CHECK(cost_of(transpose(concatenate({flip(x, 0), exp(slice(x, 0, 1))})) + 1).launches == 1);
  }
  CHECK(cost_of(softmax(dynamic(data({200, 96}), 1, "columns"))).launches == 1);
}

TEST_CASE("a lookup fuses, and gathers only where the position differs between lanes") {
  const Tensor table = data({50, 96});
  const Tensor tokens = dynamic(tensor(std::vector(200, 7)), 0, "tokens");
  const Tensor embedded = rms_norm(table[tokens] * 2, data({96}));
  CHECK(occurrences(dump(embedded, Stage::code), "masked.gather") == 0);
  CHECK(cost_of(embedded).launches == 1);
  const Tensor looked_up = exp(data({50})[tokens + 1]);
  CHECK(occurrences(dump(looked_up, Stage::code), "masked.gather") > 0);
  CHECK(cost_of(looked_up).launches == 1);
}

TEST_CASE("beside its library calls, attention is one launch and linear is none") {
  const Tensor x = dynamic(data({2, 4, 100, 64}), 2, "length");
  CHECK(cost_of(attention(x, x, x)).launches == 1);
  CHECK(cost_of(attention(x, x, x, {.mask = data({1, 1}), .causal = true})).launches == 1);
  CHECK(cost_of(linear(x, data({48, 64}))).launches == 0);
}

TEST_CASE("nothing of the size of a row reduction's input is stored") {
  const Tensor x = data({512, 1024});
  CHECK(cost_of(logsumexp(tanh(x) * x, 1)).peak_bytes < 64 << 10);
}

TEST_CASE("a dear value is computed once, and a cheap one is not stored") {
  const Tensor x = data({64, 64});
  const Tensor dear = exp(x);
  CHECK(occurrences(dump(dear + transpose(dear), Stage::kernels), "= exp") == 1);
  CHECK(occurrences(dump(softmax(x), Stage::kernels), "= exp") == 1);
  const Tensor cheap = x + 1;
  CHECK(occurrences(dump(cheap + transpose(cheap), Stage::plan), "launch") == 1);
}

TEST_CASE("a dear value is stored for windows that overlap, and only for those") {
  const Tensor dear = exp(data({1, 512, 512}));
  CHECK(occurrences(dump(max_pool2d(dear, 2, {.stride = 1}), Stage::plan), "launch") == 2);
  CHECK(occurrences(dump(max_pool2d(dear, 2), Stage::plan), "launch") == 1);
}

TEST_CASE("a broadcast of any type stays in lanes and needs no gather") {
  for (const DType dtype : {bool_, u8, i8, i16, i32, u32, i64, u64, f16, bf16, f32, f64}) {
    const Tensor column = dynamic(data({5, 1, 1}), 0, "n").to(dtype);
    const Tensor sum = maximum(column, dynamic(data({3, 70}), 1, "m").to(dtype));
    CHECK(occurrences(dump(sum, Stage::kernels), "lanes(") > 0);
    CHECK(occurrences(dump(sum, Stage::code), "gather") == 0);
    CHECK(occurrences(dump(sum), "broadcast") == 0);
  }
}

TEST_CASE("contiguous axes become one loop, with no division") {
  const Tensor x = dynamic(dynamic(data({5, 3, 2}), 0, "n"), 1, "m");
  const Tensor y = reshape(x * 2, {x.shape(0), x.shape(1) * 2}) + 1;
  CHECK(occurrences(dump(y, Stage::kernels), "lanes(") == 1);
  CHECK(occurrences(dump(y, Stage::kernels), "grid") == 1);
  CHECK(occurrences(dump(y, Stage::code), "div") == 0);
}

TEST_CASE("a large matmul goes to the library, which reads views in place") {
  const Tensor a = data({4, 64, 96});
  const Stats large = cost_of(matmul(slice(a, 2, 16, 80), matrix_transpose(data({48, 64}))));
  CHECK(large.library_calls == 1);
  CHECK(large.launches == 0);
  CHECK(cost_of(matmul(data({4, 4}), data({4, 4}))).library_calls == 0);
}

TEST_CASE("equal layers share kernels, and temporaries share memory") {
  const Tensor w = data({72, 72});
  Tensor x = data({1000, 72});
  for (int layer = 0; layer < 12; ++layer) x = softmax(matmul(x, w) * 0.375);
  const Stats cost = cost_of(x);
  CHECK(cost.launches == 12);
  CHECK(cost.kernels_built == 1);
  CHECK(cost.peak_bytes < 4 * 1000 * 72 * 4);
}

TEST_CASE("a small scan is one kernel with its carry in registers") {
  const Tensor f = data({4, 4});
  const auto step = [&](const Tensor& p, const Tensor& z) {
    const Tensor next = matmul(matmul(f, p), transpose(f)) + z;
    return std::pair{next, sum(next)};
  };
  const Tensor ys = scan(step, data({4, 4}), dynamic(data({50, 4}), 0, "steps")).second;
  CHECK(occurrences(dump(ys, Stage::code), "alloca") == 0);
  CHECK(cost_of(ys).launches == 1);
}

TEST_CASE("a counted loop stores no counter") {
  const Tensor total = fold([](const Tensor& c, const Tensor& t) { return c + t; }, tensor(std::int64_t{0}),
                            arange(1'000'000));
  CHECK(cost_of(total).peak_bytes < 1024);
  expect(total, {499'999'500'000});
}

TEST_CASE("a scan over a large matmul is a loop in the plan") {
  const Tensor w = data({64, 64}) / 32;
  const Tensor last =
      fold([&](const Tensor& h, const Tensor&) { return matmul(h, w); }, data({16, 64}), arange(5));
  CHECK(occurrences(dump(last, Stage::plan), "repeat") == 1);
  CHECK(cost_of(last).library_calls == 5);
  expect(last, std::vector<double>(std::size_t{16} * 64, 0.5));
}

TEST_CASE("threads change no bit of a long sum") {
  const Tensor x = sin(arange(1'000'003, f32));
  eval(x);
  set_threads(1);
  const auto alone = sum(x).item<float>();
  set_threads(2);
  CHECK(sum(x).item<float>() == alone);
  CHECK(occurrences(dump(sum(x), Stage::optimized), "block=") == 1);
}

TEST_CASE("every stage can be dumped, which runs and counts nothing") {
  const Tensor y = softmax(dynamic(data({3, 40}), 0, "batch"));
  reset_stats();
  CHECK(occurrences(dump(y, Stage::traced), "softmax %0 axis=1 : f32[batch,40]") == 1);
  CHECK(occurrences(dump(y, Stage::optimized), "reduce_max") == 1);
  CHECK(occurrences(dump(y, Stage::plan), "tiles=") == 1);
  CHECK(occurrences(dump(y, Stage::kernels), "batch: size") == 1);
  CHECK(occurrences(dump(y, Stage::code), " x float>") > 0);
  CHECK(occurrences(dump(y, Stage::assembly), "kernel0:") == 1);
  CHECK(stats().compiles + stats().kernels_built + stats().launches == 0);
  CHECK_FALSE(y.is_evaluated());
}

}  // namespace
}  // namespace weft
