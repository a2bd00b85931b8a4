#include <regex>

#include "tests/jit/watch/checking.h"
#include "tests/support/check.h"
#include "tests/support/standard_error.h"

namespace weft::watched {
namespace {

TEST_SUITE("WEFT_CHECK=nan") {
  TEST_CASE("the words of WEFT_CHECK") {
    const jit::Checks two = jit::parse_checks("retrace,nan");
    CHECK((two.nan && two.retrace && !two.reference));
    CHECK(!jit::parse_checks("").nan);
    for (const char* bad : {"nans", "nan,", ",", "nan reference", "NAN"})
      CHECK_THROWS_AS(jit::parse_checks(bad), ValueError);
  }

  TEST_CASE("nothing watches once the checks are off") {
    {
      const Checking checking("nan,reference");
      CHECK(jit::is_watched());
    }
    CHECK(!jit::is_watched());
    CHECK(std::isnan(sqrt(tensor({-1.F})).item<float>()));
  }

  TEST_CASE("it names the op that made the NaN, at the line of this call") {
    const Checking checking("nan");
    const Tensor x = tensor({4.F, 1.F, -1.F});
    CHECK(finding_of(sum(sqrt(x) + 1)) ==
          line_at(0) + ": sqrt: sqrt(-1) gives NaN for element [2] of f32[3]");
    CHECK(finding_of(sum(sqrt(x) + 1)) ==
          line_at(0) + ": sqrt: sqrt(-1) gives NaN for element [2] of f32[3]");
    CHECK(finding_of(sum(sqrt(abs(x)))).empty());
    expect_part(finding_of(log(x.to(f16))), "log(-1) gives NaN for element [2] of f16[3]");
    expect_part(finding_of(softmax(x * inf)),
                "softmax gives NaN for element [0] of f32[3], from an infinity");
  }

  TEST_CASE("a NaN that is dropped is not blamed") {
    const Checking checking("nan");
    const Tensor x = tensor({4.F, 0.F, -1.F});
    const Tensor masked = where(x > 0, log(x), 0);
    CHECK(finding_of(masked * 2).empty());
    CHECK(finding_of(sqrt(x)[Range{0, 2}] * 2).empty());
    expect_part(finding_of(where(x > 0, log(x), 0) / x), "div(0, 0) gives NaN for element [1]");
  }

  TEST_CASE("it gives the step of every loop around the op") {
    const Checking checking("nan");
    const Tensor xs = tensor({{1.F, 1.F, 1.F}, {1.F, 1.F, -9.F}, {-9.F, 1.F, 1.F}});
    const auto inner = [](const Tensor& total, const Tensor& x) { return total + sqrt(x); };
    const auto outer = [&](const Tensor& carry, const Tensor& row) {
      return std::pair{carry, fold(inner, carry, row)};
    };
    const std::string forward = finding_of(scan(outer, zeros({}), xs).second);
    CHECK(std::regex_match(forward, std::regex(R"(\S+ sqrt: sqrt\(-9\) gives NaN for the f32\[\], )"
                                               R"(in step 2 of fold at \S+, in step 1 of scan at \S+)")));
    expect_part(finding_of(scan(outer, zeros({}), xs, {.reverse = true}).second), "in step 2 of scan");

    const auto down = [](const Tensor& x) {
      return cond(x > 2, [&] { return x - 1; }, [&] { return x + log(x - 3); });
    };
    expect_part(finding_of(while_loop([](const Tensor& x) { return x > 0; }, down, tensor(5.F))),
                "in step 3 of while_loop");
    const auto add = [](const Tensor& a, const Tensor& b) { return a + b; };
    expect_part(finding_of(associative_scan(add, tensor({1.F, inf, 1.F, -inf}))),
                "in step 3 of associative_scan");
  }

  TEST_CASE("a NaN that came with an input is a warning, and hides none that an op makes") {
    const Checking checking("nan");
    const Tensor x = tensor({1.F, not_a_number, -1.F});
    const std::string told = testing::standard_error_of([&] {
      for (int i = 0; i < 2; ++i) CHECK(finding_of(exp(x) + 1).empty());
    });
    expect_part(
        told, "no op made: it came in with an input, as element [1] of f32[3]; it first goes through exp at");
    CHECK(std::ranges::count(told, '\n') == 1);
    expect_part(finding_of(sum(sqrt(x + 0.5))), "sqrt(-0.5) gives NaN for element [2]");
    expect_part(testing::standard_error_of([&] { eval(where(tensor({true}), not_a_number, tensor({1.F}))); }),
                "was written as a number");
  }

  TEST_CASE("it sees an input that the run writes over as it was") {
    const Checking checking("nan,reference");
    Tensor table = tensor(std::vector<float>(4096, -4.F)) * 1;
    eval(table);
    table = update_slice(table, 0, tensor(7), sqrt(tensor({-1.F})));
    expect_part(finding_of(table), "sqrt(-1)");
  }

  TEST_CASE("jitted and bound calls are checked") {
    const Checking checking("nan");
    const auto root = transforms::jit([](const Tensor& x) { return sqrt(x); });
    expect_part(finding_of(root(tensor({-2.F}))), line_at(-1) + ": sqrt: sqrt(-2)");
    std::vector<float> in{9};
    std::vector<float> out{0};
    RealTimeCall call = root.bind({out}, borrow(in.data(), {1}));
    call();
    CHECK(out.front() == 3);
    in.front() = -3;
    expect_part(finding_of([&] { call(); }), "sqrt(-3)");
  }
}

}  // namespace
}  // namespace weft::watched
