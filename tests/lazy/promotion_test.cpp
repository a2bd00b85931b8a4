#include <fstream>

#include "check.h"
#include "ir/type.h"
#include "tests/lazy/blame.h"

using namespace weft;

namespace {

constexpr std::array dtypes{bool_, u8, i8, i16, i32, u32, i64, u64, f16, bf16, f32, f64};

Tensor of(DType dtype) { return ones({2}, dtype); }

std::string type_of_sum(const Tensor& a, const Tensor& b) {
  try {
    return std::string(ir::name((a + b).dtype()));
  } catch (const TypeError&) {
    return "error";
  }
}

}  // namespace

TEST_SUITE("promotion") {
  TEST_CASE("two tensors promote by the stored table, whatever their rank") {
    std::ifstream table(WEFT_TEST_DATA "/numpy/promotions.txt");
    for (const DType a : dtypes) {
      for (const DType b : dtypes) {
        std::string want;
        table >> want;
        INFO(a, " with ", b);
        CHECK(type_of_sum(of(a), of(b)) == want);
        CHECK(type_of_sum(ones({}, a), of(b)) == want);
      }
    }
  }

  TEST_CASE("a number takes the tensor's type unless its kind is higher") {
    for (const DType dtype : dtypes) {
      INFO(dtype);
      CHECK((of(dtype) * true).dtype() == dtype);
      CHECK((2 * of(dtype)).dtype() == (dtype == bool_ ? i32 : dtype));
      CHECK((of(dtype) * Dim(2)).dtype() == (dtype == bool_ ? i64 : dtype));
      CHECK((of(dtype) * 0.5f).dtype() == (ir::is_float(dtype) ? dtype : f32));
      CHECK((of(dtype) * Scalar(0.5)).dtype() == (ir::is_float(dtype) ? dtype : f64));
    }
  }

  TEST_CASE("numbers without a tensor keep their own types") {
    CHECK(where(of(bool_), 1, 0).dtype() == i32);
    CHECK(where(of(f64), 1, 0.5f).dtype() == f32);
    CHECK(where(of(bool_), 1.0, 0.5f).dtype() == f64);
  }

  TEST_CASE("all the operands of an op promote together") {
    CHECK(clip(of(u8), 0, 0.5f).dtype() == f32);
    CHECK(clip(of(i8), 0.5, of(f16)).dtype() == f16);
    CHECK(concatenate({of(u8), of(i8), of(bool_)}).dtype() == i16);
    CHECK(matmul(of(i32), of(f64)).dtype() == f64);
    CHECK(update_slice(of(i32), 0, 0, of(f32)).dtype() == f32);
    CHECK(layer_norm(of(f16), of(f32), of(f16)).dtype() == f32);
  }

  TEST_CASE("an integer that does not fit is refused") {
    expect_blame<ValueError>([] { of(u8) + 256; }, "add", "256");
    expect_blame<ValueError>([] { std::ignore = of(u32) > -1; }, "greater", "-1");
    expect_blame<ValueError>([] { of(i8) * Dim(128); }, "multiply", "128");
    expect_blame<ValueError>([] { full({2}, 300, u8); }, "full", "300");
    expect_blame<ValueError>([] { pad(of(u8), 0, 1, 1, -1); }, "pad", "-1");
    expect(of(u8) + 255, {0, 0});
    expect(of(u8) / 256, {1.0 / 256, 1.0 / 256});
  }

  TEST_CASE("integers of mixed signs compare by value") {
    expect(tensor({-1, 1}, i8) < tensor({255, 0}, u8), {1, 0});
    expect(tensor({-1}) == tensor({4'294'967'295U}), {0});
    expect_blame<TypeError>([] { std::ignore = of(u64) < of(i8); }, "less", "u64 and i8");
  }

  TEST_CASE("each family of ops has its result type") {
    for (const DType dtype : dtypes) {
      INFO(dtype);
      const Tensor x = of(dtype);
      const bool is_float = ir::is_float(dtype);
      for (const Tensor& real :
           {x / x, exp(x), rsqrt(x), atan2(x, x), logaddexp(x, x), mean(x), var(x), stddev(x), logsumexp(x),
            softmax(x), gelu(x), gelu_tanh(x), sigmoid(x), layer_norm(x, x, x)}) {
        CHECK(real.dtype() == (is_float ? dtype : f32));
      }
      for (const Tensor& same : {abs(x), sign(x), floor(x), round(x), relu(x), max(x), nan_to_num(x), diag(x),
                                 tril(diag(x)), pad(x, 0, 1, 1), zeros_like(x)}) {
        CHECK(same.dtype() == dtype);
      }
      for (const Tensor& truth :
           {x >= x, isnan(x), isinf(x), isfinite(x), any(x), logical_not(x), allclose(x, x)}) {
        CHECK(truth.dtype() == bool_);
      }
      CHECK(sum(x).dtype() == (is_float || dtype == u64 ? dtype : i64));
      CHECK(prod(x).dtype() == (is_float || dtype == u64 ? dtype : i64));
      CHECK(argmin(x).dtype() == i64);
    }
  }

  TEST_CASE("bools add as or and multiply as and, and have no other arithmetic") {
    const Tensor a = tensor({false, true, true});
    const Tensor b = tensor({false, false, true});
    expect(a + b, {0, 1, 1});
    expect(a * b, {0, 0, 1});
    expect(1 - a, {1, 0, 0});
    expect_blame<TypeError>([&] { a - b; }, "subtract", "bool[3]");
    expect_blame<TypeError>([&] { -a; }, "negative", "bool[3]");
    expect_blame<TypeError>([&] { pow(a, true); }, "pow", "bool[3]");
    expect_blame<TypeError>([&] { matmul(a, b); }, "matmul", "bool");
  }

  TEST_CASE("compound assignment rebinds and promotes, and copies keep their value") {
    Tensor x = tensor({6, 12});
    const Tensor copy = x;
    expect(x += 2, {8, 14});
    expect(x -= 1, {7, 13});
    expect(x *= x, {49, 169});
    expect(x &= 15, {1, 9});
    expect(x |= 3, {3, 11});
    expect(x ^= 6, {5, 13});
    expect(x /= 2, {2.5, 6.5});
    expect(copy, {6, 12});
  }
}
