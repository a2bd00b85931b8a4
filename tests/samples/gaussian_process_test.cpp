#include "tests/support/check.h"
#include "tests/support/process.h"

using namespace weft::testing;

TEST_SUITE("gaussian process") {
  // The figures are those of the same model in NumPy, fitted by SciPy's L-BFGS with finite differences.
  TEST_CASE("the fit to the CO2 finds SciPy's optimum and forecast") {
    const Outcome outcome = run_program({GAUSSIAN_PROCESS, "--every", "8"});
    for (const char* line :
         {"249 to fit, and 28 to forecast", "at the start: -214.6596", "at the end: -184.740", "noise: 0.342",
          "last forecast: 367.7", "+- 1.09", "root mean square error: 2.0"})
      expect_outcome(outcome, 0, line);
  }

  TEST_CASE("a series that cannot be fitted is refused") {
    const ScratchFolder folder;
    const auto run = [&](const weft::Tensor& series) {
      weft::save(folder / "series.npy", series);
      return run_program({GAUSSIAN_PROCESS, folder / "series.npy", "--period", "7", "--every", "1"});
    };
    expect_outcome(run(weft::ones({5})), 1, "a fit needs 20 readings, but this has 5");
    expect_outcome(run(weft::ones({5, 5})), 1, "a series has 1 axis");
    expect_outcome(run(weft::ones({30})), 1, "do they vary?");
  }
}
