#include "tests/support/check.h"
#include "tests/support/process.h"

using namespace weft::testing;

TEST_SUITE("state space") {
  TEST_CASE("the three forms agree, also when the last chunk is one step") {
    const Outcome outcome = run_program({STATE_SPACE, "--steps", "301", "--chunk", "100"});
    expect_outcome(outcome, 0, "associative_scan agrees with scan");
    expect_outcome(outcome, 0, "streaming agrees with scan");
  }

  TEST_CASE("an empty chunk is refused") { CHECK(run_program({STATE_SPACE, "--chunk", "0"}).status != 0); }
}
