// A jitted function must give what the plain one does at every size, from few traces.
#include <functional>

#include "check.h"

using namespace weft;

namespace {

struct Guarded {
  const char* name;
  int traces;  // For the sizes below, marked.
  std::function<Tensor(const Tensor&, const Tensor&)> function;
};

#define GUARDED(...) \
  []([[maybe_unused]] const Tensor& x, [[maybe_unused]] const Tensor& y) { return __VA_ARGS__; }

// The shape and the elements, or the kind of error.
std::string outcome_of(const std::function<Tensor()>& compute) {
  try {
    const Tensor result = compute();
    std::string text;
    for (const Dim& extent : result.shape()) text += std::to_string(extent.value()) + " by ";
    for (const int element : result.to_vector<int>()) text += std::to_string(element) + ' ';
    return text;
  } catch (const Error& error) {
    return typeid(error).name();
  }
}

Tensor counting(int count) {
  std::vector<float> values(count);
  for (int i = 0; i < count; ++i) values[i] = static_cast<float>(i + 1);
  return tensor(values);
}

}  // namespace

TEST_CASE("every question about a size is guarded") {
  const std::vector<Guarded> table{
      {"comparing two sizes", 2, GUARDED(x.shape(0) < y.shape(0) ? x : -y)},
      {"parity", 2, GUARDED(x.shape(0) % 2 == 0 ? x : -x)},
      {"reading a derived size", 2, GUARDED(x * (x.shape(0) / 8).value())},
      {"broadcasting two symbols", 3, GUARDED(x + y)},
      {"broadcasting n + 1", 3, GUARDED(concatenate({x, ones({1})}) * y)},
      {"a reshape that must divide", 1, GUARDED(reshape(x, {-1, 3}))},
      {"a reshape by the other's size", 1, GUARDED(reshape(x, {y.shape(0), -1}))},
      {"a slice that clamps", 1, GUARDED(slice(x, 0, -4, 7))},
      {"a slice up to the other's size", 1, GUARDED(slice(x, 0, 1, y.shape(0)))},
      {"an index that must exist", 1, GUARDED(x[3] + x[-2])},
      {"a maximum that needs an element", 1, GUARDED(max(slice(x, 0, 2)))},
      {"the output of a convolution", 1,
       GUARDED(conv1d(reshape(x, {1, 1, -1}), ones({1, 1, 3}), {.stride = 2}))},
      {"that output against the other", 3,
       GUARDED(flatten(conv1d(reshape(x, {1, 1, -1}), ones({1, 1, 3}), {.stride = 2})) + y)},
      {"n + 1 as a count", 1, GUARDED(arange(x.shape(0) + 1) * y.shape(0))},
  };
  const std::vector<std::pair<int, int>> sizes{{1, 1}, {6, 6}, {6, 2}, {0, 1}, {9, 4}, {3, 4}, {12, 1},
                                               {1, 5}, {0, 0}, {7, 3}, {4, 5}, {2, 2}, {3, 1}};
  for (const Guarded& row : table) {
    INFO(std::string(row.name));
    const auto live = jit(row.function);
    int finished = 0;  // A trace that throws is not kept.
    const auto jitted = [&](const Tensor& x, const Tensor& y) {
      reset_stats();
      Tensor result = live(x, y);
      finished += static_cast<int>(stats().traces);
      return result;
    };
    for (const std::pair<int, int>& size : sizes) {
      INFO(size.first, " and ", size.second);
      const Tensor x = counting(size.first);
      const Tensor y = counting(size.second);
      CHECK(outcome_of([&] { return jitted(dynamic(x, 0, "n"), dynamic(y, 0, "m")); }) ==
            outcome_of([&] { return row.function(x.to(Device::reference()), y.to(Device::reference())); }));
    }
    CHECK(finished <= row.traces);
  }
}
