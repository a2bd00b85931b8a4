#include <csignal>

#include "check.h"
#include "tests/host/fresh_process.h"
#include "tests/host/process_state.h"

using namespace weft;

namespace {

// Has a kernel read `count` floats from `offset` in a buffer of 5. Says whether that ended its process.
bool read_faults(int offset, int count) {
  const int status = status_of_child([&] {
    const ResourceCap no_dump(RLIMIT_CORE, 0);
    std::signal(SIGSEGV, SIG_DFL);
    const Tensor x = tensor({1.F, 2.F, 3.F, 4.F, 5.F});
    return sum(borrow(x.data<float>().data() + offset, {count})).item<float>() == 15;
  });
  return WIFSIGNALED(status) && WTERMSIG(status) == SIGSEGV;
}

}  // namespace

TEST_SUITE("guard pages") {
  TEST_CASE("one element past the end faults, and one before the start is NaN") {
    if (!is_fresh_process({"WEFT_GUARD_PAGES=end"})) return;
    CHECK(!read_faults(0, 5));
    CHECK(read_faults(0, 6));
    const Tensor x = tensor({1.F});
    expect(sum(borrow(x.data<float>().data() - 1, {2})), {not_a_number});
  }

  TEST_CASE("one element before the start faults") {
    if (!is_fresh_process({"WEFT_GUARD_PAGES=start"})) return;
    CHECK(!read_faults(0, 5));
    CHECK(read_faults(-1, 5));
  }
}
