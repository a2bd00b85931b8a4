#include "backends/cpu/machine.h"

#include <doctest/doctest.h>
#include <weft/weft.h>

#include <fstream>

#include "described_machine.h"

namespace weft::testing {
namespace {

TEST_CASE("a machine's record reads back from its text") {
  const std::string text =
      "cores=96,vector_bytes=64,vector_registers=32,line_bytes=128,l1_bytes=49152,l2_bytes=2097152,"
      "last_level_bytes=8589934592,launch_cost=5000";
  CHECK(cpu::to_text(cpu::with_fields({}, text)) == text);
  const jit::Machine pasted = cpu::with_fields({.l1_bytes = 8192}, " cores=3, l2_bytes=65536,\r\n");
  CHECK(pasted.cores == 3);
  CHECK(pasted.l1_bytes == 8192);
  CHECK(pasted.l2_bytes == 65536);
}

TEST_CASE("a wrong field of a machine is named") {
  for (const char* text :
       {"cores", "cores=", "cores=0", "cores=-1", "cores=2x", "cores=99999999999999999999"})
    CHECK_THROWS_WITH_AS(cpu::with_fields({}, text), doctest::Contains("cores in WEFT_MACHINE"), ValueError);
  CHECK_THROWS_WITH_AS(cpu::with_fields({}, "vector_bytes=48"), doctest::Contains("power of two"),
                       ValueError);
  CHECK_THROWS_WITH_AS(cpu::with_fields({}, "l2=1"), doctest::Contains("no field \"l2\""), ValueError);
}

TEST_CASE("the caches of the record are the host's") {
  std::int64_t kilobytes = 0;
  const bool is_reported =
      !(std::ifstream("/sys/devices/system/cpu/cpu0/cache/index2/size") >> kilobytes).fail();
  CHECK(cpu::planned_machine().l2_bytes == (is_reported ? kilobytes << 10 : jit::Machine().l2_bytes));
}

TEST_CASE("fusion follows the size of the cache") {
  const auto launches = [](const char* fields) {
    const Tensor x = rng::normal(rng::key(1), {4, 16384}).to(planned_for(fields));
    eval(x);
    reset_stats();
    const Tensor y = softmax(x, -1);
    eval(y);
    const std::int64_t count = stats().launches;
    CHECK(sum(y).item<float>() == doctest::Approx(4));
    return count;
  };
  CHECK(launches("l2_bytes=1048576") == 1);
  CHECK(launches("l2_bytes=65536") > 1);
}

}  // namespace
}  // namespace weft::testing
