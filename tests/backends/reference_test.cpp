#include <doctest/doctest.h>
#include <weft/weft.h>

#include "tests/support/check.h"
#include "tests/support/harness.h"

namespace weft::testing {

TEST_SUITE("reference") {
  TEST_CASE("the interpreter compiles and launches nothing") {
    const OnDevice scope(Device::reference());
    reset_stats();
    const Tensor y = tensor({1.f, 2.f}) * 1 + 1;
    CHECK(dump(y, Stage::optimized).find(" = mul ") != std::string::npos);
    CHECK(dump(y, Stage::kernels).find("no plan, kernels or code") != std::string::npos);
    expect(y, {2, 3});
    CHECK(stats().compiles == 0);
    CHECK(stats().launches == 0);
  }

  TEST_CASE("a value is freed after its last use") {
    const OnDevice scope(Device::reference());
    constexpr int size = 10'000;
    Tensor x = tensor(std::vector<float>(size, 0));
    reset_stats();
    for (int i = 0; i < 20; ++i) x += 1;
    expect(x, std::vector<double>(size, 20));
    CHECK(stats().peak_bytes < 3 * size * std::int64_t{sizeof(float)});
  }

  TEST_CASE("a view of borrowed memory is a copy of it") {
    const OnDevice scope(Device::reference());
    std::vector<float> host{1, 2, 3};
    const Tensor part = slice(borrow(host.data(), {3}), 0, 0, 2);
    eval(part);
    host[0] = -1;
    expect(part, {1, 2});
  }
}

}  // namespace weft::testing
