#include <complex>
#include <numbers>
#include <sstream>

#include "tests/lazy/blame.h"
#include "tests/support/check.h"

namespace weft::complex_types {
namespace {

using namespace std::complex_literals;
using Single = std::complex<float>;
using Double = std::complex<double>;

std::string printed(const Tensor& x) { return (std::ostringstream() << x).str(); }

}  // namespace

TEST_SUITE("complex") {
  TEST_CASE("std::complex goes in and comes out") {
    const std::vector<Single> values{{1, 2}, {3, -4}};
    const Tensor z = tensor(values);
    CHECK(z.dtype() == c64);
    CHECK(z.data<Single>()[1] == values[1]);
    CHECK((z * z).to_vector<Double>() == std::vector{-3. + 4i, -7. - 24i});
    CHECK(sum(borrow(values.data(), {2})).item<Single>() == 4.F - 2if);
    CHECK(borrow(values.data() + 1, {2}, {-1}).to_vector<Single>() == std::vector{values[1], values[0]});
    CHECK(tensor(2).item<Double>() == 2.);
    CHECK(tensor(0.1i).item<Double>() == 0.1i);
    CHECK(tensor({{0, -1i}, {1i, 0}}, c64).to_vector<Double>() == std::vector{0i, -1i, 1i, 0i});
    CHECK(from_dlpack(to_dlpack(z)).to_vector<Single>() == values);
    CHECK(from_dlpack(to_dlpack(z.to(c128))).dtype() == c128);
  }

  TEST_CASE("tensors promote as their parts do") {
    const auto sum_type = [](DType a, DType b) { return (ones({2}, a) + ones({2}, b)).dtype(); };
    for (const DType narrow : {bool_, u8, u16, i64, f16, bf16, f32, c64}) CHECK(sum_type(narrow, c64) == c64);
    for (const DType wide : {u32, u64, f64, c128}) CHECK(sum_type(c64, wide) == c128);
    CHECK(sum_type(f16, c128) == c128);
    CHECK(sum_type(u16, i8) == i32);
    CHECK(sum_type(u16, u8) == u16);
    CHECK(sum_type(u16, i64) == i64);
    CHECK(abs(ones({2}, c64)).dtype() == f32);
    CHECK(var(ones({2}, c128)).dtype() == f64);
    CHECK(make_complex(ones({2}, f16), 1).dtype() == c64);
  }

  TEST_CASE("a number keeps the tensor's precision") {
    CHECK((ones({2}, f32) * 2i).dtype() == c64);
    CHECK((ones({2}, bf16) * 2i).dtype() == c64);
    CHECK((ones({2}, c64) * 0.5).dtype() == c64);
    CHECK((ones({2}, i32) * 2if).dtype() == c64);
    CHECK((ones({}, f64) * 0.1i).item<Double>() == 0.1i);
    CHECK((ones({}, c128) * 0.1).item<Double>() == 0.1);
    CHECK(full({}, 2i).item<Double>() == 2i);
    CHECK(tensor(Scalar(2i) * 3 + 1).item<Double>() == 1. + 6i);
    CHECK(linspace(0, 2. + 4i, 3).to_vector<Double>() == std::vector{0i, 1. + 2i, 2. + 4i});
  }

  TEST_CASE("a weak complex tensor is computed in c128 beside f64") {
    const Tensor wave = exp(linspace(0, 1, 4) * 0.1i);
    CHECK(wave.dtype() == c64);
    CHECK((wave * ones({}, f32)).dtype() == c64);
    const Double want = std::exp(0.1i / 3.);
    for (const Tensor& wide : {wave * ones({}, f64), wave * ones({}, c128), wave.to(c128)})
      CHECK(std::abs(wide[1].item<Double>() - want) < 1e-15);
    CHECK(std::abs((imag(wave) * ones({}, f64))[1].item<double>() - want.imag()) < 1e-16);
    CHECK(std::abs((mean(wave[Range{1, 2}]) * ones({}, f64)).item<Double>() - want) < 1e-15);
    CHECK((linspace(0, 0.1, 2) * ones({}, c128))[1].item<Double>() == 0.1);
  }

  TEST_CASE("a weak carry or branch becomes complex") {
    const Tensor terms = tensor({0.1i, 1. + 0i});
    const auto add = [](const Tensor& total, const Tensor& term) { return total + term; };
    CHECK(fold(add, zeros({}), terms).item<Double>() == 1. + 0.1i);
    const auto turn = [](const Tensor& z, const Tensor&) { return z * 1i; };
    CHECK(fold(turn, ones({}), arange(3)).item<Double>() == -1i);
    CHECK(cond(tensor(false), [&] { return terms[0]; }, [] { return ones({}); }).item<Double>() == 1.);
  }

  TEST_CASE("jit passes complex numbers at run time") {
    const auto scaled = jit([](const Tensor& x, const Scalar& by) { return x * by; });
    Double captured = 0;
    const auto shifted = jit([&](const Tensor& x) { return x + captured; });
    const Tensor x = tensor({1., 2.});
    for (int i = 0; i < 6; ++i) {
      if (i == 3) reset_stats();
      captured = {0.1 * i, -1. * i};
      CHECK(scaled(x, captured)[1].item<Double>() == 2. * captured);
      CHECK(shifted(x)[1].item<Double>() == 2. + captured);
    }
    CHECK_COUNT(stats().compiles == 0);
  }

  TEST_CASE("what needs an order or would drop a part is refused") {
    const Tensor z = ones({2, 2}, c64);
    expect_blame<TypeError>([&] { (void)(z < 1); }, "less", "c64[2,2]");
    expect_blame<TypeError>([&] { (void)z.to(f32); }, "to", "imaginary part");
    expect_blame<TypeError>([&] { (void)z.to_vector<double>(); }, "to_vector", "imaginary part");
    expect_blame<TypeError>([&] { (void)tensor({1, 2i}, f32); }, "tensor", "imaginary part");
    expect_blame<TypeError>([&] { (void)make_complex(z, 1); }, "make_complex", "real operands");
    int number = 0;
    using Unary = Tensor (*)(const Tensor&);
    for (const Unary refused : std::initializer_list<Unary>{
             [](const Tensor& x) { return max(x); }, [](const Tensor& x) { return argmin(x); },
             [](const Tensor& x) { return sort(x); }, [](const Tensor& x) { return floor(x); },
             [](const Tensor& x) { return remainder(x, 2); }, [](const Tensor& x) { return clip(x, 0, 1); },
             [](const Tensor& x) { return cummax(x, 0); }, [](const Tensor& x) { return relu(x); },
             [](const Tensor& x) { return softmax(x); }, [](const Tensor& x) { return erf(x); },
             [](const Tensor& x) { return atan2(x, 1); }, [](const Tensor& x) { return ~x; },
             [](const Tensor& x) { return logcumsumexp(x, 0); }, [](const Tensor& x) { return x[x]; },
             [](const Tensor& x) { return x.at(0).max(1); },
             [](const Tensor& x) { return x.at(tensor({0})).min(1); },
             [](const Tensor& x) { return max_pool2d(unsqueeze(x, 0), 2); },
             [](const Tensor& x) { return rng::bernoulli(rng::key(0), x); },
             [](const Tensor& x) { return rng::categorical(rng::key(0), x); }}) {
      CAPTURE(number);
      CHECK_THROWS_AS(refused(z), TypeError);
      ++number;
    }
  }

  TEST_CASE("the remaining elementwise ops take each part or the modulus") {
    const Tensor z = make_complex(tensor({2.5, 0., 1. * inf}), tensor({-0.6, 0., 1. * not_a_number}));
    expect(bitcast(round(z), f64), {2, -1, 0, 0, inf, not_a_number});
    expect(bitcast(nan_to_num(z, 7, 9), f64), {2.5, -0.6, 0, 0, 9, 7});
    expect(isclose(z, z + 1e-6i), {1, 0, 0});
    expect(logical_not(z), {0, 1, 0});
    expect(sign(z[1]) == 0, {1});
    expect(angle(tensor({-1, 1})), {std::numbers::pi, 0}, 1e-7);
  }

  TEST_CASE("normal noise has independent parts and a power of 1") {
    const Tensor z = rng::normal(rng::key(0), {40'000}, c64);
    CHECK(z.dtype() == c64);
    expect(stack({mean(square(abs(z))), abs(mean(z)), abs(mean(z * z))}), {1, 0, 0}, 0.02);
  }

  TEST_CASE("it prints as NumPy does") {
    CHECK(printed(tensor({1. + 2i, -3.5 - 40.25i})) == "[ 1.  +2.j   -3.5-40.25j]");
    CHECK(printed(tensor({Single(not_a_number, 1), Single(1, -inf)})) == "[nan +1.j  1.-infj]");
    CHECK(printed(tensor(1.5 - 2i)) == "(1.5-2j)");
    CHECK(printed(tensor(1e-7if)) == "1e-07j");
  }

  TEST_CASE("constants read back from text, bit for bit") {
    const Tensor bits = tensor<std::uint32_t>(
        {0x7fc0000e, 0x3f800000, 0x80000000, 0xff800000, 0x0da24260, 0x7fc00000}, {3, 2});
    const Tensor constant = bitcast(bitcast(bits, f32), c64);
    eval(constant);
    const auto select_constant = [&](const Program::Named& in) {
      return Program::Named{{"y", where(in.at("x") == 0, constant, 2i)}};
    };
    const std::string text = Program::trace(select_constant, {{"x", zeros({3}, c64)}}).text();
    CHECK(text.find("[0x7fc0000e+1j, -0-infj, 1e-30+nanj]") != std::string::npos);
    expect(bitcast(Program::parse(text)({{"x", zeros({3}, c64)}}).at("y"), u32), bits.to_vector<double>());
  }
}

TEST_SUITE("bitcast") {
  TEST_CASE("it keeps every bit, and the lowest bytes come first") {
    expect(bitcast(tensor({1.F, -0.F}), u32), {0x3f800000, 0x80000000});
    expect(bitcast(tensor(1, f16), u16), {0x3c00});
    expect(bitcast(tensor(0x01020304), u8), {4, 3, 2, 1});
    expect(bitcast(tensor({{-1, 1}}, i8), i16), {0x01ff});
    expect(bitcast(bitcast(tensor({0x7c01}, u16), f16), u16), {0x7c01});
    expect(bitcast(linspace(0, 1, 2), i32) * ones({}, f64), {0, 0x3f800000});
  }

  TEST_CASE("any two types but bool give the shapes of JAX, and lead back") {
    const std::vector all{u8, i16, bf16, f32, u64, f64, c64, c128};
    const Tensor bytes = reshape(arange(32, u8), {2, 16});
    const auto width = [&](DType dtype) { return bitcast(zeros({}, dtype), u8).size().value(); };
    for (const DType from : all) {
      const Tensor x =
          reshape(bitcast(from == u8 ? bytes : reshape(bytes, {-1, width(from)}), from), {2, -1});
      for (const DType to : all) {
        if (width(to) > width(from)) continue;
        INFO(from, " as ", to);
        const Tensor y = bitcast(x, to);
        CHECK(y.shape() ==
              (width(to) == width(from) ? x.shape() : Shape{2, x.shape(1), width(from) / width(to)}));
        CHECK(bitcast(y, from).shape() == x.shape());
        expect(concatenate({flatten(bitcast(y, u8)), flatten(bitcast(bitcast(y, from), u8))}),
               concatenate({bytes, bytes}).to_vector<double>());
      }
    }
  }

  TEST_CASE("bool and a last axis of the wrong length are refused") {
    expect_blame<TypeError>([] { (void)bitcast(ones({2}, u8), bool_); }, "bitcast", "only 0 or 1");
    expect_blame<ShapeError>([] { (void)bitcast(ones({3}, u8), i32); }, "bitcast", "last axis of 4");
    expect_blame<ShapeError>([] { (void)bitcast(ones({}, f32), c64); }, "bitcast", "last axis of 2");
  }
}

}  // namespace weft::complex_types
