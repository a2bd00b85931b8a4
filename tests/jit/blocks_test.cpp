// Chains of products that run a block of rows at a time: their values, launches and memory.
#include "check.h"
#include "tests/jit/plan_support.h"

namespace weft::planned {
namespace {

// Checks that `program(device)` runs in blocks on the CPU, and has the interpreter's values.
template <class Program>
void check_in_blocks(const Program& program) {
  const Tensor actual = program(Device::cpu());
  CHECK(occurrences(dump(actual, Stage::optimized), "= map") == 1);
  const Tensor wanted = program(Device::reference());
  REQUIRE(actual.shape() == wanted.shape());
  expect(actual, wanted.to_vector<double>(), 1e-5);
}

Tensor spelt_attention(const Tensor& q, const Tensor& k, const Tensor& v) {
  return matmul(softmax(matmul(q, matrix_transpose(k)) * 0.25, -1), v);
}

Tensor joint_scores(const Tensor& frames, const Tensor& labels, const Tensor& w) {
  return log_softmax(matmul(tanh(unsqueeze(frames, 2) + unsqueeze(labels, 1)), w), -1);
}

TEST_CASE("attention in blocks is right at every edge of a block") {
  for (const bool marked : {false, true}) {
    for (const int length : marked ? std::vector{0, 1, 23, 24, 25, 50} : std::vector{130, 197}) {
      CAPTURE(length);
      const auto heads = [&](int count, Device device) {
        const Tensor x = whole_numbers({2, length, count, 16}, device);
        return swapaxes(marked ? dynamic(x, 1, "length") : x, 1, 2);
      };
      check_in_blocks([&](Device device) {
        const Tensor x = heads(3, device);
        return swapaxes(spelt_attention(x, flip(x, {3}), flip(x, {2})), 1, 2);
      });
      check_in_blocks([&](Device device) {
        const Tensor shared = heads(1, device);
        const Tensor mask = slice(shared, 3, 0, 1) > -2;
        return attention(heads(3, device), shared, shared, {.mask = matrix_transpose(mask), .causal = true});
      });
    }
  }
}

TEST_CASE("the memory of attention is linear in the length, however it is spelt") {
  const auto peak = [](int length, const auto& attend, int launches) {
    const Tensor x = data({2, length, 16});
    const Stats cost = cost_of(attend(x, x, x));
    CHECK(cost.launches == launches);  // Two of them pack the keys and the values.
    return cost.peak_bytes;
  };
  const auto causal = [](const Tensor& q, const Tensor& k, const Tensor& v) {
    return attention(q, k, v, {.causal = true});
  };
  set_threads(1);
  for (const int length : {2000, 9000}) {
    CHECK(peak(length, spelt_attention, 3) < 1500 * length);
    CHECK(peak(length, causal, 5) < 1500 * length);  // Two more look for values that are not finite.
  }
  set_threads(std::numeric_limits<int>::max());
}

TEST_CASE("a broadcast that a product reads is made a block at a time") {
  for (const bool marked : {false, true}) {
    for (const auto& [frames, labels] : {std::pair{37, 19}, {40, 10}, {7, 300}}) {
      check_in_blocks([&, frames = frames, labels = labels](Device device) {
        const auto input = [&](int length, const char* name) {
          const Tensor x = whole_numbers({2, length, 24}, device);
          return marked ? dynamic(x, 1, name) : x;
        };
        return joint_scores(input(frames, "frames"), input(labels, "labels"), whole_numbers({24, 9}, device));
      });
    }
  }
  const Tensor scores = joint_scores(data({4, 100, 512}), data({4, 20, 512}), data({512, 16}));
  CHECK(cost_of(scores).peak_bytes < 4 * 100 * 20 * 512);
}

TEST_CASE("symbolic blocks take any sizes in one compile") {
  const auto scores = [](int frames, int labels, Device device) {
    return joint_scores(dynamic(whole_numbers({1, frames, 32}, device), 1, "frames"),
                        dynamic(whole_numbers({1, labels, 32}, device), 1, "labels"),
                        whole_numbers({32, 8}, device));
  };
  eval(scores(5, 7, Device::cpu()));
  for (const auto& [frames, labels] : {std::pair{300, 1}, {1, 300}, {0, 3}, {3, 0}, {25, 241}}) {
    const Tensor actual = scores(frames, labels, Device::cpu());
    CHECK(cost_of(actual).compiles == 0);
    expect(actual, scores(frames, labels, Device::reference()).to_vector<double>(), 1e-5);
  }
}

TEST_CASE("a product that is only reduced is never stored") {
  check_in_blocks([](Device device) {
    return max(matmul(whole_numbers({700, 8}, device), whole_numbers({8, 300}, device)), 1);
  });
}

TEST_CASE("layers of large weights stay whole, and threads share their columns") {
  const Tensor hidden = gelu(matmul(dynamic(data({50, 256}), 0, "rows"), data({256, 1024})));
  CHECK(occurrences(dump(matmul(hidden, data({1024, 256})), Stage::optimized), "= map") == 0);
}

TEST_CASE("few rows by large weights stay whole, however large their scores") {
  const Tensor scores = log_softmax(matmul(dynamic(data({4, 64}), 0, "rows"), data({64, 20000})), 1);
  CHECK(occurrences(dump(scores, Stage::optimized), "= map") == 0);
}

TEST_CASE("a block reads the packed keys and values of its head where they lie") {
  const Tensor x = data({2, 3, 512, 64});
  CHECK(occurrences(dump(attention(x, x, x), Stage::kernels), "f32[32768]") == 0);
}

TEST_CASE("scores that have another reader are still right") {
  check_against_reference([](Device device) {
    const Tensor x = whole_numbers({2, 200, 8}, device);
    const Tensor scores = matmul(x, matrix_transpose(x));
    return std::vector{matmul(relu(scores), x), max(scores, 1),
                       matmul(scores - matrix_transpose(abs(scores)), x)};
  });
}

}  // namespace
}  // namespace weft::planned
