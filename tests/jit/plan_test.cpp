// What the compiler makes of a program: its launches, its memory and its loops. Values are tested elsewhere.
#include <doctest/doctest.h>
#include <weft/weft.h>

#include "check.h"
#include "tests/jit/plan_support.h"

namespace weft::planned {
namespace {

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

TEST_CASE("a concatenation is right on both sides of every seam, wherever it falls among the lanes") {
  for (const std::int64_t shift : {0, 1, 15, 16, 17, 69}) {
    check_against_reference([&](Device device) {
      const Tensor x = dynamic(whole_numbers({70}, device), 0, "n");
      return std::vector{roll(x, shift, 0) * 2 + x, flip(pad(x, 0, shift, 3), 0) + 1,
                         slice(pad(x, 0, 5, shift), 0, 0, {}, 3)};
    });
  }
}

TEST_CASE("an output too large for the cache is streamed, aligned or not") {
  const Tensor rows = reshape(arange(1 << 18, f32), {-1, 1}) + arange(67, f32);
  CHECK(occurrences(dump(dynamic(data({3, 64}), 0, "n") + 1, Stage::kernels), "stream") == 1);
  const std::span<const float> elements = rows.data<float>();
  std::int64_t wrong = 0;
  for (std::size_t i = 0; i < elements.size(); ++i) {
    const std::size_t row = i / 67;
    wrong += elements[i] == static_cast<float>(row + i % 67) ? 0 : 1;
  }
  CHECK(wrong == 0);
}

TEST_CASE("contiguous axes become one loop, with no division") {
  const Tensor x = dynamic(dynamic(data({5, 3, 2}), 0, "n"), 1, "m");
  const Tensor y = reshape(x * 2, {x.shape(0), x.shape(1) * 2}) + 1;
  CHECK(occurrences(dump(y, Stage::kernels), "lanes(") == 1);
  CHECK(occurrences(dump(y, Stage::kernels), "grid") == 1);
  CHECK(occurrences(dump(y, Stage::code), "div") == 0);
}

TEST_CASE("equal layers share kernels, and temporaries share memory") {
  const Tensor w = data({72, 72});
  Tensor x = data({1000, 72});
  for (int layer = 0; layer < 12; ++layer) x = softmax(matmul(x, w) * 0.375);
  const Stats cost = cost_of(x);
  CHECK(cost.launches == 1 + 2 * 12);
  CHECK(cost.kernels_built == 3);
  CHECK(cost.peak_bytes < 4 * 1000 * 72 * 4);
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
}  // namespace weft::planned
