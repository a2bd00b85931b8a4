#include <fstream>
#include <nlohmann/json.hpp>
#include <thread>

#include "tests/jit/plan_support.h"
#include "tests/jit/watch/checking.h"
#include "tests/support/process.h"

namespace weft::watched {
namespace {

KernelProfile kernel_named(const Profiler& profiler, const std::string& name) {
  for (const KernelProfile& kernel : profiler.kernels()) {
    if (kernel.name.starts_with(name)) return kernel;
  }
  FAIL("no ", name, " in\n", profiler.table());
  return {};
}

TEST_SUITE("profiler") {
  TEST_CASE("it counts calls, bytes and flops, at the lines of each call") {
    const Tensor x = planned::data({1000});
    eval(exp(x) + x);
    Profiler profiler;
    for (int i = 0; i < 3; ++i) eval(exp(x) + x);
    const std::string line = line_at(-1);
    profiler.stop();
    eval(exp(x) + x);
    CHECK(!jit::is_watched());

    REQUIRE(profiler.kernels().size() == 1);
    const KernelProfile kernel = profiler.kernels().front();
    CHECK(kernel.name == "exp_add");
    CHECK(kernel.device == "cpu");
    CHECK(kernel.lines == line);
    CHECK(kernel.calls == 3);
    CHECK(kernel.bytes == 3 * 8000);
    CHECK(kernel.flops == 3 * 2000);
    expect_part(profiler.table(), "GFLOP/s  lines\nexp_add ");
  }

  TEST_CASE("an op in a call keeps its name, and its line if it has one") {
    const Tensor x = planned::data({9});
    const auto jitted = transforms::jit([](const Tensor& y) {
      return atan(y);  // Not the line of jit.
    });
    const std::string inner = line_at(-2);
    const Program parsed =
        Program::parse("weft 1\nprogram(x: f32[n]) -> (y: f32[n]) {\n%y = erf x\nreturn %y\n}");
    eval(parsed({{"x", x}}));
    const Profiler profiler;
    eval(jitted(x));
    eval(parsed({{"x", x}}));
    CHECK(kernel_named(profiler, "erf").lines == line_at(-1));
    CHECK(kernel_named(profiler, "atan").lines == inner);
  }

  TEST_CASE("products, library calls and packing") {
    const Tensor x = planned::data({16, 64});
    const Tensor weights = planned::data({64, 32});
    const Profiler profiler;
    for (int i = 0; i < 2; ++i) eval(matmul(x, weights));
    eval(conv2d(planned::data({1, 8, 12, 12}), planned::data({16, 8, 3, 3})));
    CHECK(kernel_named(profiler, "matmul").flops == 2 * (2 * 16 * 64 * 32));
    CHECK(kernel_named(profiler, "pack_for_matmul").calls == 1);
    CHECK(kernel_named(profiler, "conv2d").flops == 2 * (16 * 10 * 10) * (8 * 3 * 3));
  }

  TEST_CASE(
      "a lookup is charged for its rows, a scan for its steps, and a while_loop for none that are known") {
    const Tensor table = planned::data({1000, 10});
    const Profiler profiler;
    eval(exp(table[Range{0, 2}]));
    CHECK(kernel_named(profiler, "exp").bytes == 2 * 80);
    eval(fold([](const Tensor& y, const Tensor& x) { return tanh(y + x); }, table[0],
              dynamic(table, 0, "steps")));
    CHECK(kernel_named(profiler, "fold").flops == 2 * 1000 * 10);
    eval(while_loop([](const Tensor& y) { return y < 9; }, [](const Tensor& y) { return y + 1; },
                    planned::data({})));
    CHECK_MESSAGE(std::isnan(kernel_named(profiler, "while_loop_add").flops), profiler.table());
  }

  TEST_CASE("profilers nest, and see every thread") {
    const Tensor x = planned::data({7});
    const Profiler outer;
    std::thread([&] { eval(sin(x)); }).join();
    const Profiler inner;
    eval(cos(x));
    CHECK(outer.kernels().size() == 2);
    CHECK(inner.kernels().size() == 1);
  }

  TEST_CASE("the trace has an event for each call, and any file name stays text") {
    const Tensor x = planned::data({7});
    const Profiler profiler;
    eval(sin({x, {"a \"b\"\\\n\xff.cpp", 3}}));
    std::thread([&] { eval(cos(x)); }).join();
    const testing::ScratchFolder folder;
    profiler.save_trace(folder / "trace.json");
    const nlohmann::json events =
        nlohmann::json::parse(std::ifstream(folder / "trace.json")).at("traceEvents");
    REQUIRE(events.size() == 2);
    CHECK(events[0].at("name") == "sin");
    CHECK(events[0].at("ph") == "X");
    CHECK(events[0].at("args").at("lines") == "a \"b\"\\\n\uFFFD.cpp:3");
    CHECK(events[0].at("tid") != events[1].at("tid"));
    CHECK_THROWS_AS(profiler.save_trace(folder / "missing" / "trace.json"), FormatError);
  }
}

}  // namespace
}  // namespace weft::watched
