// Drives the real binary.
#include <doctest/doctest.h>
#include <fmt/format.h>

#include <fstream>
#include <nlohmann/json.hpp>
#include <regex>

#include "tests/support/check.h"
#include "tests/support/process.h"

namespace weft::testing {
namespace {

constexpr const char* roots = R"(weft 1
program(x: f32[batch,2], at: i64[1,1]) -> (y: f32[batch,2], picked: f32[1,2]) {
  %y = sqrt x                  // roots.cpp:7
  %picked = gather x, at axis=0  // roots.cpp:8
  return %y, %picked
}
)";

// A folder with roots.weft and its inputs, in which shell commands find `weft`.
class Workplace {
 public:
  Workplace() {
    std::ofstream(folder / "roots.weft") << roots;
    for (const char* name : {"in.npz", "in.safetensors"})
      save_inputs(name, tensor({{1.F, 4.F}, {9.F, 16.F}}));
    std::filesystem::create_symlink(WEFT_COMMAND, folder / "weft");
  }

  void save_inputs(const char* name, const Tensor& x, std::int64_t at = 1) const {
    save(folder / name, {{"x", x}, {"at", tensor({at}, {1, 1})}});
  }

  [[nodiscard]] Outcome shell(const std::string& command) const { return folder.shell(command); }

  void expect(const std::string& command, int status, const std::string& text) const {
    INFO(command);
    expect_outcome(shell(command), status, text);
  }

  ScratchFolder folder;
};

TEST_CASE("help, the version, and bad command lines") {
  const Workplace here;
  here.expect("weft --help", 0, "Exit codes");
  here.expect("weft profile --help", 0, "--size NAME=NUMBER");
  here.expect("weft --version", 0, "weft 0.");
  for (const char* arguments :
       {"", "walk", "run", "info extra", "cache drop", "run roots.weft roots.weft",
        "run roots.weft --inputs in.txt", "run roots.weft --inputs in.npz --output out.npy",
        "show roots.weft --stage last", "show roots.weft --size batch", "show roots.weft --size batch=-1",
        "show roots.weft --size batch=1e3", "show roots.weft --size batch=1,batch=2",
        "show roots.weft --size batch=99999999999999999999", "check roots.weft --inputs in.npz --seed 1",
        "check roots.weft --seed -1", "check roots.weft --range 2,1", "check roots.weft --range 0,inf",
        "profile roots.weft --runs 0"})
    here.expect(fmt::format("weft {}", arguments), 2, "weft: error: ");
}

#ifdef WEFT_HAS_IMPORTER
TEST_CASE("every subcommand takes an ONNX model") {
  const Workplace here;
  std::filesystem::copy_file(WEFT_TEST_DATA "/onnx/regroup.onnx", here.folder / "regroup.onnx");
  std::filesystem::copy_file(WEFT_TEST_DATA "/onnx/negate.onnx", here.folder / "negate.onnx");
  save(here.folder / "x.npz", {{"x", tensor({1.F, 2.F})}});
  here.expect("weft run negate.onnx --inputs x.npz", 0, "[-1. -2.]");
  here.expect("weft show negate.onnx", 0, "neg x : f32[n]");
  here.expect("weft check negate.onnx --size n=3", 0, "ok");
  here.expect("weft profile negate.onnx", 0, "negate.onnx:1");

  save(here.folder / "both.npz", {{"x", tensor({1.F, 2.F})}, {"shape", tensor({-1, 1}, i64)}});
  here.expect("weft show regroup.onnx", 3, R"(depend on the values of the input "shape")");
  here.expect("weft show regroup.onnx --inputs both.npz", 0, "f32[n,1]");
  here.expect("weft check regroup.onnx --inputs both.npz", 0, "ok");
}
#endif

TEST_CASE("run reads and writes both formats, or prints") {
  const Workplace here;
  for (const auto& [from, to] :
       {std::pair{"in.npz", "out.safetensors"}, std::pair{"in.safetensors", "out.npz"}}) {
    CHECK(here.shell(fmt::format("weft run roots.weft --inputs {} --output {}", from, to)).output.empty());
    const Program::Named outputs = load_all(here.folder / to);
    expect(outputs.at("y"), {1, 2, 3, 4});
    expect(outputs.at("picked"), {9, 16});
  }
  here.expect("weft run roots.weft --inputs in.npz --device reference", 0,
              "y: f32[2,2]\n[[1. 2.]\n [3. 4.]]\n");
}

TEST_CASE("what cannot be used ends with 3, and what cannot be done with 4") {
  const Workplace here;
  here.save_inputs("wide.npz", ones({2, 3}));
  here.save_inputs("double.npz", ones({2, 2}, f64));
  here.save_inputs("far.npz", ones({2, 2}), 5);
  here.expect("weft run missing.weft", 3, "missing.weft");
  here.expect("sed s/sqrt/root/ roots.weft > bad.weft && weft check bad.weft", 3,
              "'bad.weft', line 3, column 8");
  here.expect("weft run roots.weft", 3, R"(the input "x", of type f32[batch,2], is missing)");
  here.expect("head -c 99 in.npz > cut.npz && weft run roots.weft --inputs cut.npz", 3, "cut.npz");
  here.expect("weft run roots.weft --inputs wide.npz", 3, "must be f32[batch,2], but is f32[2,3]");
  here.expect("weft run roots.weft --inputs double.npz", 3, "but is f64[2,2]");
  here.expect("weft run roots.weft --inputs far.npz --output out.npz", 3,
              "roots.cpp:8: gather: index 5 is outside");
  CHECK(!std::filesystem::exists(here.folder / "out.npz"));
  here.expect("weft run roots.weft --inputs in.npz --output missing/out.npz", 3, "missing/out.npz");
  here.expect("weft show roots.weft --size rows=3", 3, R"(no symbol "rows"; it has "batch")");
  here.expect("weft check roots.weft --range 0.2,0.8", 3, "--range has none");
  here.expect("weft run roots.weft --device abacus", 4, "abacus");
  here.expect("weft profile roots.weft --device reference", 4, "no kernels to time");
  here.expect("weft check roots.weft --size batch=1000000000000000000", 4, "weft: error: ");
  here.expect("weft info > /dev/full", 4, "cannot write to the standard output");
}

TEST_CASE("show prints every stage") {
  const Workplace here;
  here.expect("weft show roots.weft", 0, "x: f32[batch,2]");
  here.expect("weft show --size batch=8 roots.weft --stage optimized", 0, "x: f32[8,2]");
  for (const auto& [stage, text] : std::map<std::string, std::string>{{"plan", "launch"},
                                                                      {"kernels", "sqrt"},
                                                                      {"code", "define"},
                                                                      {"assembly", ".text"},
                                                                      {"dot", "digraph"}})
    here.expect("weft show roots.weft --stage " + stage, 0, text);
}

TEST_CASE("check finds a NaN, with given or random inputs") {
  const Workplace here;
  here.expect("weft check roots.weft --inputs in.npz", 0, "cpu agrees with the interpreter");
  here.expect("weft check roots.weft --size batch=3", 0, "--size batch=3\nok");
  here.save_inputs("negative.npz", tensor({{1.F, 4.F}, {-9.F, 16.F}}));
  here.expect("weft check roots.weft --inputs negative.npz", 1,
              "roots.cpp:7: sqrt: sqrt(-9) gives NaN for element [1,0]");
  const auto finding = [&](int seed) {
    const Outcome outcome =
        here.shell(fmt::format("weft check roots.weft --range=-0.9,0.9 --seed {} 2>&1 >/dev/null", seed));
    CHECK(outcome.status == 1);
    return outcome.output;
  };
  CHECK(finding(1) == finding(1));
  CHECK(finding(1) != finding(2));
}

TEST_CASE("profile prints a table and writes a trace") {
  const Workplace here;
  const Outcome outcome = here.shell("weft profile roots.weft --size batch=1000 --runs 7 --trace trace.json");
  CHECK_MESSAGE(std::regex_search(outcome.output, std::regex(R"(\nsqrt +\S+ +\S+ +7 .* roots.cpp:7\n)")),
                outcome.output);
  CHECK(nlohmann::json::parse(std::ifstream(here.folder / "trace.json")).at("traceEvents").size() == 14);
}

TEST_CASE("a text without source lines is blamed by its own") {
  const Workplace here;
  here.expect("sed 's, *//.*,,' roots.weft > bare.weft", 0, "");
  here.expect("weft check bare.weft --range=-0.9,0.9", 1, "bare.weft:3: sqrt: sqrt(-");
  here.expect("weft check bare.weft --range=9,9", 3, "bare.weft:4: gather: index 9");
  here.expect("weft profile bare.weft", 0, " bare.weft:3\n");
  here.expect("weft show bare.weft --stage plan", 0, "| gather at bare.weft:4");
}

TEST_CASE("show prints the kernels of a call, or says that it does not") {
  const Workplace here;
  here.expect("WEFT_DUMP=dumps weft profile roots.weft --size batch=3", 0, "");
  const auto loops = [&](const std::string& listing) {
    return here.shell(listing + " 2>&1 | grep -E 'grid|lanes|serial|note'").output;
  };
  const std::string ran = loops("sed s/n0/batch/g dumps/*/kernels.txt");
  CHECK(ran.find("batch") != std::string::npos);
  CHECK(loops("weft show roots.weft --stage kernels") == ran);
  here.expect("weft show roots.weft --stage kernels --size batch=3", 0,
              "note: a call keeps every symbol open");
}

TEST_CASE("the environment turns on checks and a profile in any program") {
  const Workplace here;
  const std::string run = " weft run roots.weft --inputs in.npz --output out.npz";
  here.expect("WEFT_PROFILE=table" + run, 0, "roots.cpp:7");
  here.expect("WEFT_PROFILE=trace.json" + run, 0, "GFLOP/s");
  CHECK(nlohmann::json::parse(std::ifstream(here.folder / "trace.json")).at("traceEvents").size() == 2);
  here.expect("WEFT_PROFILE=yes" + run, 3, "WEFT_PROFILE must be");
  here.expect("WEFT_PROFILE=missing/trace.json" + run, 3, "cannot write 'missing/trace.json'");
  here.expect("WEFT_CHECK=nan,all" + run, 3, R"(but not "all")");
  here.save_inputs("in.npz", -ones({2, 2}));
  here.expect("WEFT_CHECK=" + run, 0, "");
  here.expect("WEFT_CHECK=retrace,nan" + run, 1, "gives NaN");
}

TEST_CASE("the perf map names kernels, also those from the disk cache") {
  const Workplace here;
  const std::string run =
      R"(WEFT_CACHE_DIR=cache weft run roots.weft --inputs in.npz --output out.npz & wait $!; )"
      R"(cat /tmp/perf-$!.map && rm /tmp/perf-$!.map)";
  for (int process = 0; process < 2; ++process)
    here.expect("export WEFT_PERF_MAP=1; " + run, 0, " weft_sqrt\n");
  CHECK(here.shell("export WEFT_PERF_MAP=0; " + run).status != 0);
}

TEST_CASE("info lists the devices") {
  const Workplace here;
  for (const char* text : {"cpu (the default)\n", "\nreference\n", "LLVM", "oneDNN"})
    here.expect("weft info", 0, text);
  here.expect("WEFT_VECTOR_BITS=128 weft info", 0, "128 bits");
  here.expect("WEFT_MACHINE=cores=7,l1_bytes=8192 WEFT_CORES=9 weft info", 0, "cores=9,");
  here.expect("WEFT_MACHINE=cores=7,l1_bytes=8192 weft info", 0, "l1_bytes=8192,");
  here.expect("WEFT_CORES=4097 weft info", 3, "WEFT_CORES must be a whole number from 1 to 4096");
}

TEST_CASE("cache shows its size, and clears only kernels") {
  const Workplace here;
  const std::string weft = "WEFT_CACHE_DIR=cache weft ";
  here.expect("WEFT_CACHE_DIR=off weft cache", 0, "off");
  here.expect(weft + "cache clear", 0, "/cache: 0 KB");
  here.expect(weft + "run roots.weft --inputs in.npz && touch cache/mine", 0, "");
  CHECK(std::regex_search(here.shell(weft + "cache size").output, std::regex("/cache: [1-9]")));
  CHECK(std::regex_search(here.shell(weft + "cache").output, std::regex("/cache: [1-9]")));
  here.expect(weft + "cache clear", 0, "/cache: 0 KB");
  CHECK(here.shell("ls cache").output == "mine\nweft-tally\n");
}

TEST_CASE("colour goes to a terminal alone") {
  const Workplace here;
  const auto has_colour = [&](const std::string& command) {
    return here.shell(command).output.find('\x1b') != std::string::npos;
  };
  for (const char* arguments : {"info", "show roots.weft", "run missing.weft"}) {
    const std::string on_terminal = fmt::format(" script -qc 'weft {}' /dev/null </dev/null", arguments);
    CHECK(has_colour("NO_COLOR= TERM=xterm" + on_terminal));
    CHECK(!has_colour("NO_COLOR=1 TERM=xterm" + on_terminal));
    CHECK(!has_colour("NO_COLOR= TERM=dumb" + on_terminal));
    CHECK(!has_colour(fmt::format("NO_COLOR= TERM=xterm weft {}", arguments)));
  }
}

}  // namespace
}  // namespace weft::testing
