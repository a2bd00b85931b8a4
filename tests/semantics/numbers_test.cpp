// One test for each rule of docs/semantics.md on floats and integers. backends_tests sweeps the functions.
#include <cfenv>
#include <locale>
#include <sstream>

#include "check.h"

#ifdef __x86_64__
#include <pmmintrin.h>
#endif

using namespace weft;

namespace {

// Enough for several threads, where that is quick.
int long_length() { return default_device() == Device::reference() ? 20'000 : 2'000'000; }

Tensor noise(int length) {
  std::vector<float> values(length);
  for (int i = 0; i < length; ++i) values[i] = static_cast<float>(i * std::int64_t{7919} % 1009) / 1013;
  return tensor(values);
}

// Rounds upward, traps and, as audio programs do, flushes subnormals to zero.
class OddFloatMode {
 public:
  OddFloatMode() {
    std::fegetenv(&usual_);
    std::feclearexcept(FE_ALL_EXCEPT);
    std::fesetround(FE_UPWARD);
    feenableexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW);
#ifdef __x86_64__
    _mm_setcsr(_mm_getcsr() | _MM_FLUSH_ZERO_ON | _MM_DENORMALS_ZERO_ON);
#endif
  }
  ~OddFloatMode() { std::fesetenv(&usual_); }
  OddFloatMode(const OddFloatMode&) = delete;
  OddFloatMode& operator=(const OddFloatMode&) = delete;

  static std::array<int, 3> current() {
    volatile float tiny = 1e-38F;
    return {std::fegetround(), fegetexcept(), tiny / 8 == 0 ? 1 : 0};
  }

 private:
  std::fenv_t usual_{};
};

struct GermanNumbers : std::numpunct<char> {
  [[nodiscard]] char do_decimal_point() const override { return ','; }
  [[nodiscard]] char do_thousands_sep() const override { return '.'; }
  [[nodiscard]] std::string do_grouping() const override { return "\3"; }
};

}  // namespace

TEST_SUITE("numbers") {
  TEST_CASE("floats are IEEE's, and no rewrite changes one") {
    expect(tensor({inf, not_a_number, 1.F}) * 0, {not_a_number, not_a_number, 0});
    expect(1 / (tensor({-1.F, 1.F}) * 0), {-inf, inf});
    expect(1 / (tensor({-0.F}) + 0), {inf});
    expect(tensor({0x1p-126F}) / 4, {0x1p-128});
    expect(tensor({1 + 0x1p-30}).to(f32).to(f64), {1});
    expect(tensor({1.F}) + 1e8F - 1e8F, {0});
  }

  TEST_CASE("a value rounds the same way at every use") {
    const Tensor x = noise(100);
    const Tensor product = x * (x + 1);
    expect(max(abs((product + 1) - (1 + product)) + abs(product - product)), {0});
  }

  TEST_CASE("extremes propagate NaN, and argmax picks the first") {
    const Tensor x = tensor({1.F, not_a_number, 3.F, not_a_number});
    expect(stack({max(x), min(x), maximum(x, 2)[1], minimum(2, x)[1], cummax(x, 0)[2], cummin(x, 0)[2]}),
           std::vector<double>(6, not_a_number));
    for (const Reduce how : {Reduce::amax, Reduce::amin})
      expect(scatter_reduce(zeros({1}), 0, zeros({3}, i32), x, how), {not_a_number});
    expect(argmax(x), {1});
    expect(argmax(transpose(tensor({{0, 7}, {7, 0}, {0, 0}}))), {1});
    expect(argmax(transpose(tensor({{0, 7}, {0, 0}, {7, 0}}))), {2});
  }

  TEST_CASE("long sums and large means keep their accuracy") {
    const Tensor tenths = tensor(std::vector<float>(long_length(), 0.1F));
    expect(stack({sum(tenths), cumsum(tenths, 0)[-1]}), std::vector(2, long_length() * double{0.1F}), 1e-6);
    const Tensor x = tensor({1e6F - 1, 1e6F + 1});
    expect(var(x), {1}, 1e-6);
    expect(layer_norm(x, ones({2}), zeros({2}), 0), {-1, 1}, 1e-6);
  }

  TEST_CASE("the half types compute in f32") {
    for (const DType half : {f16, bf16}) expect(sum(tensor(std::vector<float>(4096, 1), half)), {4096});
  }

  TEST_CASE("a row with nothing in it gives NaN in softmax, and 0 in attention") {
    expect(softmax(tensor({-inf, -inf})), {not_a_number, not_a_number});
    const Tensor x = tensor({{2.F}, {2.F}});
    expect(attention(x, x, x, {.mask = tensor({{false, false}, {true, false}})}), {0, 2});
  }

  TEST_CASE("the host's floating-point mode changes nothing, and is left as it was") {
    const Tensor x = noise(long_length());
    const Tensor tiny = tensor({0x1p-140F});
    const auto compute = [&] {
      std::array<float, 1> bound{};
      jit([](const Tensor& y) { return y * 3; }).bind({bound}, tiny)();
      const Program program = Program::parse(dump(tiny * 1e-40 + 0.7));
      std::ostringstream text;
      text << tiny << tensor({0.7, 1e300}, f32) << tensor(1e-40, f32) << full({}, 1e300)
           << x[1] * (Scalar(1) / 3) << program.text() << gelu(x[2])
           << grad([](const Tensor& y) { return erf(y); })(x[2]);
      const Tensor results =
          concatenate({x / 3, x * 1e-39, log(x - 0.5F), 1 / x, nan_to_num(x - inf), tensor(bound)});
      const std::span bytes = std::as_bytes(results.data<float>());
      return text.str().append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
    };
    std::string odd;
    {
      const OddFloatMode mode;
      const std::array before = OddFloatMode::current();
      odd = compute();
      CHECK_THROWS_AS(eval(take(tiny, tensor({1}))), IndexError);
      CHECK(OddFloatMode::current() == before);
    }
    const bool is_same = odd == compute();
    CHECK(is_same);
  }

  TEST_CASE("the locale changes nothing") {
    const auto describe = [] {
      const Tensor x = tensor(std::vector<float>(1200, 1234.5F)) * 1000.25;
      std::ostringstream text;
      text << x.shape() << x.size() << Program::parse(dump(x)).text() << dump(x, Stage::plan) << x;
      return text.str();
    };
    const std::locale usual = std::locale::global(std::locale(std::locale::classic(), new GermanNumbers));
    const std::string german = describe();
    std::locale::global(usual);
    CHECK(german == describe());
  }

  TEST_CASE("integers wrap, divide as Python's do, and saturate from floats") {
    constexpr int least = std::numeric_limits<int>::min();
    expect(tensor({least}) - 1, {-(least + 1)});
    expect(floor_divide(tensor({-7, 7, least}), tensor({2, -2, -1})), {-4, -4, least});
    expect(remainder(tensor({-7, 7, least}), tensor({2, -2, -1})), {1, -1, 0});
    CHECK_THROWS_AS(eval(remainder(tensor({1}), tensor({0}))), ValueError);
    expect(tensor({-1.9F, 1e9F, -inf, not_a_number}).to(i8), {-1, 127, -128, 0});
    for (const DType dtype : {bool_, u8, i32}) CHECK(sum(ones({2}, dtype)).dtype() == i64);
  }

  TEST_CASE("the same calls give the same bits") {
    const Tensor x = noise(long_length());
    const auto compute = [&] {
      return concatenate({scatter_add(zeros({3}), 0, remainder(arange(x.size()), 3), x), unsqueeze(sum(x), 0),
                          slice(cumsum(x, 0), 0, -3)})
          .to_vector<float>();
    };
    const std::vector<float> first = compute();
    for (int i = 0; i < 3; ++i) CHECK(compute() == first);
  }
}
