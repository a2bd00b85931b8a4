// Evaluates one kernel on the default device, and prints the result and what it cost, or else the error.
#include <fmt/core.h>
#include <weft/weft.h>

int main() {
  try {
    const auto total = weft::sum(weft::tensor({1.F, 2.F, 3.F}) * 2).item<int>();
    fmt::print("total {}, built {}\n", total, weft::stats().kernels_built);
    return 0;
  } catch (const weft::DeviceError& error) {
    fmt::print("{}\n", error.what());
    return 1;
  }
}
