#pragma once

#include <doctest/doctest.h>
#include <weft/weft.h>

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

namespace weft::planned {

/// An evaluated tensor on the CPU, of halves.
inline Tensor data(const Shape& shape) {
  std::int64_t count = 1;
  for (int axis = 0; axis < static_cast<int>(shape.size()); ++axis) count *= shape[axis].value();
  return tensor(std::vector<float>(count, 0.5F), shape).to(Device::cpu());
}

/// What evaluating `result` takes.
inline Stats cost_of(const Tensor& result) {
  reset_stats();
  eval(result);
  return stats();
}

/// How often `word` is in `text`.
inline int occurrences(const std::string& text, const std::string& word) {
  int count = 0;
  for (auto at = text.find(word); at != std::string::npos; at = text.find(word, at + 1)) ++count;
  return count;
}

/// An evaluated tensor of whole numbers from -2 to 2 in no pattern, on which sums and products are exact.
inline Tensor whole_numbers(const Shape& shape, Device device = Device::cpu(), DType dtype = f32) {
  std::int64_t count = 1;
  for (int axis = 0; axis < static_cast<int>(shape.size()); ++axis) count *= shape[axis].value();
  std::vector<double> values(count);
  auto state = static_cast<std::uint32_t>(count);
  for (double& value : values)
    value = static_cast<double>(((state = state * 1664525 + 1013904223) >> 16) % 5) - 2;
  Tensor made = tensor(values, shape, dtype).to(device);
  eval(made);
  return made;
}

/// Checks that `program(device)`, a vector of tensors, has the same elements on the CPU as in the
/// interpreter.
template <class Program>
void check_against_reference(const Program& program) {
  const std::vector<Tensor> actual = program(Device::cpu());
  const std::vector<Tensor> wanted = program(Device::reference());
  eval(actual, wanted);
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    CAPTURE(i);
    REQUIRE(actual[i].shape() == wanted[i].shape());
    CHECK(std::ranges::equal(actual[i].to_vector<double>(), wanted[i].to_vector<double>()));
  }
}

}  // namespace weft::planned
