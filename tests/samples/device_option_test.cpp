#include <doctest/doctest.h>

#include "tests/support/process.h"

namespace weft::testing {

TEST_CASE("every sample takes a device, and says what is wrong with one") {
  for (const char* sample : {NILE_KALMAN, VIT, GPT2, CO2_SMOOTHER, TRANSDUCER, MESSAGE_PASSING, STATE_SPACE,
                             TRAIN_GRU, GAUSSIAN_PROCESS}) {
    const Outcome outcome = run_program({sample, "--device", "abacus"});
    INFO(outcome.output);
    CHECK(outcome.status > 0);
    CHECK(outcome.output.find("there is no device \"abacus\"") != std::string::npos);
  }
}

}  // namespace weft::testing
