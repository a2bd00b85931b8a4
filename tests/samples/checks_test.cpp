#include <doctest/doctest.h>

#include "tests/support/process.h"

namespace weft::testing {

TEST_CASE("the checks find nothing in the samples") {
  const std::vector<std::vector<std::string>> commands{{TRANSDUCER},
                                                       {STATE_SPACE, "--steps", "301", "--chunk", "100"}};
  for (std::vector<std::string> command : commands) {
    command.insert(command.begin(), {"env", "WEFT_CHECK=nan,reference,retrace"});
    const Outcome outcome = run_program(command);
    CHECK_MESSAGE(outcome.status == 0, outcome.output);
  }
}

}  // namespace weft::testing
