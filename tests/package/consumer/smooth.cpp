// A user's program, which knows weft only by its target.
#include <weft/weft.h>

#include <cstdlib>
#include <iostream>
#include <utility>
#include <vector>

namespace {

bool smooths() {
  const auto step = [](weft::Tensor level, weft::Tensor x) {
    level = level * 0.5 + x;
    return std::pair{level, level};
  };
  const weft::Tensor levels = weft::scan(step, weft::zeros({}), weft::ones({3})).second;
  std::cout << levels << '\n';
  return levels.to_vector<float>() == std::vector<float>{1, 1.5, 1.75};
}

bool catches_errors_by_type() {
  try {
    weft::eval(weft::ones({2, 3}) + weft::ones({4}));
  } catch (const weft::ShapeError& error) {
    std::cout << error.what() << '\n';
    return true;
  }
  return false;
}

}  // namespace

int main() { return smooths() && catches_errors_by_type() ? EXIT_SUCCESS : EXIT_FAILURE; }
