#include "tests/support/check.h"
#include "tests/support/process.h"

using namespace weft::testing;

TEST_SUITE("train_gru") {
  TEST_CASE("it learns to add, in one compile for all lengths and rates") {
    const Outcome outcome = run_program({TRAIN_GRU, "--steps", "600", "--longest", "12"});
    expect_outcome(outcome, 0, "compiles while training: 1\n");
    expect_outcome(outcome, 0, "new sequences of 12: 0.00");
    expect_outcome(outcome, 0, "####] 600/600");
  }

  TEST_CASE("a length without room for two marks is refused") {
    CHECK(run_program({TRAIN_GRU, "--longest", "1"}).status != 0);
  }
}
