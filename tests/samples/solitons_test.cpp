#include "tests/support/check.h"
#include "tests/support/process.h"

using namespace weft::testing;

TEST_SUITE("solitons") {
  TEST_CASE("the solver follows the exact solution, also on a prime number of points") {
    expect_outcome(run_program({SOLITONS}), 0, "agrees with the exact solution");
    expect_outcome(run_program({SOLITONS, "--points", "401"}), 0, "agrees with the exact solution");
  }

  TEST_CASE("a grid that is too coarse is noticed") {
    expect_outcome(run_program({SOLITONS, "--points", "64"}), 1, "differs from the exact solution");
  }
}
