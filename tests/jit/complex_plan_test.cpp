// What complex values cost in a plan.
#include <complex>

#include "tests/jit/plan_support.h"

namespace weft::planned {
namespace {

Tensor whole_complex(const Shape& shape, Device device = Device::cpu(), DType part = f32) {
  const Tensor x = whole_numbers(shape, device, part);
  Tensor z = make_complex(x, 1 - flip(x));
  eval(z);
  return z;
}

// Compares complex results part by part.
void check_complex(const std::function<Tensor(Device)>& program) {
  check_against_reference([&](Device device) {
    const Tensor z = program(device);
    return std::vector{bitcast(z, real(z).dtype())};
  });
}

}  // namespace

TEST_SUITE("complex plans") {
  TEST_CASE("an elementwise formula is one kernel that moves whole vectors") {
    const Tensor a = whole_complex({4096});
    const Tensor b = dynamic(whole_complex({4096}), 0, "n");
    for (const Tensor& result : {a * conj(a) + a, exp(b) / b, tanh(sqrt(a)), abs(a)}) {
      const std::string code = dump(result, Stage::code);
      CHECK(occurrences(code, "masked.gather") + occurrences(code, "masked.scatter") == 0);
      CHECK(cost_of(result).launches == 1);
    }
    const std::string product = dump(a * flip(conj(a)) + a * a, Stage::kernels);
    CHECK(occurrences(product, "local") == 0);
    const std::string code = dump(a * a, Stage::code);
    CHECK(occurrences(code, "load float") + occurrences(code, "store float") == 0);
  }

  TEST_CASE("a long sum reads its terms once for both parts") {
    const Tensor a = whole_complex({1 << 20});
    CHECK(cost_of(sum(conj(a) * exp(a))).launches == cost_of(sum(exp(data({1 << 20})))).launches);
    check_complex([](Device device) { return sum(square(whole_complex({100'003}, device))); });
    check_complex([](Device device) { return sum(whole_complex({20'011, 3}, device, f64), 0); });
  }

  TEST_CASE("pairs and reshapes of them are not copied") {
    const Tensor z = whole_complex({64, 8});
    const Tensor pairs = whole_numbers({64, 2});
    const std::int64_t of_real = cost_of(reshape(pairs, {128})).launches;
    CHECK(cost_of(bitcast(z, f32)).launches == of_real);
    CHECK(cost_of(bitcast(pairs, c64)).launches == of_real);
    CHECK(cost_of(flatten(z)).launches == of_real);
  }

  TEST_CASE("a large matmul is one real product in register tiles") {
    const Tensor a = whole_complex({96, 80});
    CHECK(occurrences(dump(matmul(a, transpose(a)), Stage::optimized), "tiled_matmul") == 1);
    for (const int rows : {1, 9, 70}) {
      check_complex([&](Device device) {
        return matmul(whole_complex({rows, 33}, device), whole_complex({33, 21}, device));
      });
      check_complex([&](Device device) {
        const Tensor batch = dynamic(whole_complex({2, rows, 19}, device, f64), 1, "n");
        return matmul(conj(batch), transpose(batch, {0, 2, 1}));
      });
    }
  }

  TEST_CASE("a convolution runs in register tiles") {
    const auto convolved = [](Device device) {
      return conv2d(whole_complex({1, 16, 12, 12}, device), whole_complex({16, 16, 3, 3}, device));
    };
    CHECK(occurrences(dump(convolved(Device::cpu()), Stage::optimized), "tiled_conv") == 4);
    check_complex(convolved);
  }

  TEST_CASE("a loop on each element is one kernel") {
    const auto escape = [](const Tensor& c) {
      return fold([&](const Tensor& z, const Tensor&) { return where(abs(z) < 9, z * z + c, z); },
                  zeros_like(c), arange(6));
    };
    CHECK(occurrences(dump(escape(whole_complex({5000})), Stage::plan), "loop in one kernel") == 1);
    check_complex([&](Device device) { return escape(whole_complex({5000}, device)); });
  }

  TEST_CASE("an update of a dead input copies nothing") {
    Tensor z = whole_complex({1000, 64});
    z = z.at(tensor(3)).set(std::complex(0., 7.));
    CHECK(cost_of(z).peak_bytes < 4096);
    CHECK(z[{3, 5}].item<std::complex<float>>() == std::complex(0.F, 7.F));
  }
}

}  // namespace weft::planned
