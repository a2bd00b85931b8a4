// What every op does with arguments that are borrowed or weak, and under a jit whose captures change. All of
// that happens while recording, so the interpreter evaluates.
#include <doctest/doctest.h>
#include <weft/weft.h>

#include <deque>
#include <set>

#include "tests/backends/ops/cases.h"

namespace weft::testing {
namespace {

// Their results are for the type that their float input shows. A draw and the parts of a float differ with
// the type, and a user's rule for derivatives is traced in one.
const std::set<std::string> of_one_type{
    "uniform",     "normal",      "exponential",       "multivariate_normal",
    "float_parts", "custom_root", "custom_fixed_point"};

void for_each_case(const std::function<void(const OpCase&)>& check) {
  const OnDevice interpreter(Device::reference());
  for (const OpCase& op : op_cases()) {
    INFO(op.name);
    check(op);
  }
}

Tensors inputs_of(const OpCase& op, DType dtype, std::int64_t size = 3) {
  return make_inputs(op, dtype, 'n', size, false);
}

void expect_same(const Tensors& got, const Tensors& want, Accuracy accuracy) {
  REQUIRE(got.size() == want.size());
  for (std::size_t i = 0; i < got.size(); ++i) {
    const std::string problem =
        difference(HostTensor::read(got[i]), HostTensor::read(want[i]), tolerance_for(accuracy));
    CHECK_MESSAGE(problem.empty(), "output ", i, ": ", problem);
  }
}

// Numbers near those of `x` that need all the digits of an f64, computed in the type of `one`.
Tensor with_digits(const Tensor& x, const Tensor& one) {
  return ir::is_float(x.dtype()) ? (clip(x, -1e6, 1e6) * 64).to(i64) * one / 64 * 1.0001 : x;
}

}  // namespace

TEST_SUITE("arguments") {
  TEST_CASE("no op reads borrowed memory after it has been called") {
    for_each_case([](const OpCase& op) {
      for (const DType dtype : op.dtypes) {
        for (const std::int64_t size : {1, 3}) {
          const Tensors inputs = inputs_of(op, dtype, size);
          std::deque<std::vector<std::byte>> memory;
          Tensors borrowed;
          for (const Tensor& input : inputs) {
            const std::int64_t width = ir::byte_width(input.dtype());
            auto& copy = memory.emplace_back(input.size().value() * width);
            const HostTensor host = HostTensor::read(input);
            for (int i = 0; const ir::Literal element : host.elements) element.store(&copy[width * i++]);
            borrowed.push_back(
                detail::borrow_from(copy.data(), input.dtype(), input.shape(), nullptr, nullptr, {}));
          }
          const Tensors got = op(borrowed);
          for (auto& bytes : memory)
            std::ranges::transform(bytes, bytes.begin(), [](std::byte b) { return b ^ std::byte{1}; });
          expect_same(got, op(inputs), Accuracy::bits);
        }
      }
    });
  }

  TEST_CASE("every op keeps weak operands weak, and others not") {
    for_each_case([](const OpCase& op) {
      if (std::ranges::count(op.dtypes, f64) == 0) return;
      if (of_one_type.contains(op.name)) return;
      const Tensors inputs = inputs_of(op, f64);
      if (std::ranges::none_of(inputs, [](const Tensor& input) { return input.dtype() == f64; })) return;
      Tensors weak;
      Tensors wide;
      for (const Tensor& input : inputs) {
        weak.push_back(with_digits(input, ones({})));
        wide.push_back(with_digits(input, tensor(1.0)));
      }
      Tensors got = op(weak);
      const Tensors want = op(wide);
      eval(got);
      for (std::size_t i = 0; i < got.size(); ++i) {
        // Integers and bools are decided in f32.
        got[i] = want[i].dtype() == f64 ? got[i].to(f64) : want[i];
        if (want[i].dtype() == f64) CHECK((want[i] * tensor(1.F)).dtype() == f64);
      }
      expect_same(got, want, Accuracy::factorised);
    });
  }

  TEST_CASE("every op follows its trace when its captures are replaced") {
    for_each_case([](const OpCase& op) {
      Tensors captured = inputs_of(op, op.dtypes.front());
      const auto jitted = jit([&] { return op(captured); });
      static_cast<void>(jitted());
      for (Tensor& input : captured) {
        HostTensor reversed = HostTensor::read(input);
        std::ranges::reverse(reversed.elements);
        input = reversed.upload();
      }
      reset_stats();
      const Tensors got = jitted();
      CHECK(stats().traces == 0);
      expect_same(got, op(captured), Accuracy::bits);
    });
  }
}

}  // namespace weft::testing
