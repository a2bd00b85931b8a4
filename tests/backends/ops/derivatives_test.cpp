// Differentiates every case of the table, so that no op can lack a rule. Each is a subcase: `-sc=softmax`.
#include <doctest/doctest.h>
#include <fmt/format.h>
#include <weft/weft.h>

#include <cmath>
#include <complex>
#include <set>

#include "tests/backends/ops/cases.h"

namespace weft::testing {
namespace {

// Their derivatives are by design not those of their values. tests/lazy/transforms checks them.
const std::set<std::string> unlike_differences{"stop_gradient", "to_f16", "to_bf16", "to_f32",
                                               "there_and_back"};
// Their loops have no bound on the steps, which leaves them forward mode alone.
const std::set<std::string> forward_only{"while_loop", "while_rows", "cond_nested"};

// `precision`, or its complex type for a case on complex numbers.
DType in_precision(const OpCase& op, DType precision) {
  return ir::is_complex(op.dtypes.front()) ? ir::complex_type(precision) : precision;
}

bool takes_floats(const OpCase& op) {
  return std::ranges::any_of(op.dtypes, ir::is_inexact) &&
         std::ranges::any_of(make_inputs(op, in_precision(op, f64), 'n', 5, false),
                             [](const Tensor& x) { return ir::is_inexact(x.dtype()); });
}

// Floats from `low` to `high`, which are never equal or whole, and so lie at no kink.
Tensor irregular_like(const Tensor& x, Random& random, double low = -1, double high = 1) {
  const auto part = [&] {
    return low + (high - low) * (std::ldexp(static_cast<double>(random.bits()), -64) + 0.5);
  };
  const auto draw = [&] {
    const double first = part();
    return ir::Literal::from_parts(first, ir::is_complex(x.dtype()) ? part() : 0);
  };
  return HostTensor::generate(x.dtype(), sizes_of(x), draw).upload();
}

Tensors irregular_like(const Tensors& all, Random& random, double low = -1, double high = 1) {
  Tensors drawn;
  for (const Tensor& x : all) drawn.push_back(irregular_like(x, random, low, high));
  return drawn;
}

// A case as a function from its floating inputs to its floating outputs.
struct OnFloats {
  const OpCase* op;
  Tensors inputs;

  [[nodiscard]] Tensors floats() const { return floats_among(inputs); }

  Tensors operator()(const Tensors& x) const {
    Tensors all = inputs;
    auto next = x.begin();
    for (Tensor& input : all) input = ir::is_inexact(input.dtype()) ? *next++ : input;
    return floats_among((*op)(all));
  }

  static Tensors floats_among(Tensors all) {
    std::erase_if(all, [](const Tensor& x) { return !ir::is_inexact(x.dtype()); });
    return all;
  }
};

Tensor inner_product(const Tensors& a, const Tensors& b) {
  Tensor total = zeros({}, f64);
  for (std::size_t i = 0; i < a.size(); ++i) total += real(sum(a[i] * b[i]));
  return total;
}

Tensors central_differences(const Function& f, const Tensors& x, const Tensors& direction) {
  constexpr double step = 1e-6;
  const auto moved = [&](double by) {
    return f(tree_map([&](const Tensor& at, const Tensor& along) { return at + by * along; }, x, direction));
  };
  return tree_map([](const Tensor& a, const Tensor& b) { return (a - b) / (2 * step); }, moved(step),
                  moved(-step));
}

Tolerance within(double bound) {
  return [bound](ir::Literal got, ir::Literal want) {
    const std::complex a(got.to_double(), got.imaginary());
    const std::complex b(want.to_double(), want.imaginary());
    return std::isnan(b.real()) ? std::isnan(a.real())
                                : std::abs(a - b) <= bound * std::max(1.0, std::abs(b));
  };
}

void check_near(const HostTensors& got, const HostTensors& want, double bound, std::string_view what) {
  REQUIRE(got.size() == want.size());
  for (std::size_t i = 0; i < got.size(); ++i) {
    const std::string problem = difference(got[i], want[i], within(bound));
    CHECK_MESSAGE(problem.empty(), fmt::format("{}, tensor {}: {}", what, i, problem));
  }
}

void check_near(const Tensors& got, const Tensors& want, double bound, std::string_view what) {
  check_near(FreshCache().evaluate(got), FreshCache().evaluate(want), bound, what);
}

// Forward mode against differences, and reverse mode against forward mode.
void check_first_order(const Function& f, const Tensors& x, bool reverses, Random& random) {
  const Tensors direction = irregular_like(x, random);
  const auto [y, tangent] = jvp(f, x, direction);
  check_near(tangent, central_differences(f, x, direction), 1e-6, "jvp");
  if (!reverses) {
    CHECK_THROWS_AS(vjp(f, x), ValueError);
    return;
  }
  const Tensors cotangent = irregular_like(y, random);
  check_near({inner_product(vjp(f, x).second(cotangent), direction)}, {inner_product(cotangent, tangent)},
             1e-10, "vjp");
}

// The gradient of a loss that is not linear in the outputs, and reads a different weight for each element.
Function gradient_of(const Function& f) {
  return grad([f](const Tensors& x) {
    Tensor loss = zeros({}, f64);
    for (const Tensor& y : f(x))
      loss += sum(real(y * (y + 1)) * cos(reshape(arange(y.size(), ir::real_type(y.dtype())), y.shape())));
    return loss;
  });
}

bool all_finite(const Tensors& outputs) {
  return std::ranges::all_of(outputs, [](const Tensor& y) { return all(isfinite(y)).item<bool>(); });
}

// The case's gradient on a device, with `letter` at `size`.
HostTensors run_gradient(const OpCase& op, Device device, DType dtype, char letter, std::int64_t size,
                         bool marked, const FreshCache& cache) {
  const OnDevice scope(device);
  Random random(size);
  const OnFloats f{&op, make_inputs(op, in_precision(op, dtype), letter, size, marked)};
  Tensors x = f.floats();
  for (Tensor& input : x) {
    const Shape shape = input.shape();
    input = irregular_like(input, random, 0.2, 0.9);
    for (int axis = 0; axis < input.rank(); ++axis)
      input = shape[axis].is_static() ? input : dynamic(input, axis, "n");
  }
  return cache.evaluate(gradient_of(f)(x));
}

}  // namespace

TEST_SUITE("derivatives") {
  TEST_CASE("every rule agrees with finite differences, to second order") {
    const OnDevice scope(Device::reference());
    for (const OpCase& op : op_cases()) {
      if (!takes_floats(op) || unlike_differences.contains(op.name)) continue;
      SUBCASE(op.name.c_str()) {
        const OnFloats f{&op, make_inputs(op, in_precision(op, f64), 'n', 5, false)};
        const bool reverses = !forward_only.contains(op.name);
        Random random(op.name.size());
        int checked = 0;
        for (const auto& [low, high] : {std::pair{0.2, 0.9}, std::pair{-2.0, 2.0}}) {
          const Tensors x = irregular_like(f.floats(), random, low, high);
          if (!all_finite(f(x))) continue;  // The second range leaves the domain of some.
          ++checked;
          check_first_order(f, x, reverses, random);
          INFO("of the gradient");
          if (reverses) check_first_order(gradient_of(f), x, true, random);
        }
        CHECK(checked > 0);
      }
    }
  }

  TEST_CASE("the default device gives every gradient as reference does, and compiles once for all sizes") {
    for (const OpCase& op : op_cases()) {
      if (!takes_floats(op) || forward_only.contains(op.name) || op.name.starts_with("to_")) continue;
      SUBCASE(op.name.c_str()) {
        const auto compare = [&](DType dtype, char letter, std::int64_t size, bool marked,
                                 const FreshCache& cache) {
          INFO(fmt::format("{}={} in {}", letter, size, op.inputs));
          check_near(run_gradient(op, default_device(), dtype, letter, size, marked, cache),
                     run_gradient(op, Device::reference(), dtype, letter, size, false, cache),
                     dtype == f64 ? 1e-9 : 2e-3, "gradient");
        };
        compare(f32, 'n', 5, false, FreshCache());
        for (const char letter : letters_of(op)) {
          const FreshCache cache;
          reset_stats();
          for (const std::int64_t size : {1, 0, 9}) {
            if (size > 0 || !op.refuses_empty) compare(f64, letter, size, true, cache);
          }
          CHECK_MESSAGE(stats().compiles == (op.guard.empty() ? 1 : 2), "sweeping ", std::string{letter});
        }
      }
    }
  }
}

}  // namespace weft::testing
