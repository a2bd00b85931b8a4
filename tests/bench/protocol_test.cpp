// weft_bench against the protocol in bench/README.md. The race itself checks each case's mathematics.

#include <cstdio>
#include <map>

#include "tests/support/check.h"
#include "tests/support/process.h"

using namespace weft;
using namespace weft::testing;

namespace {

void save_each(const std::filesystem::path& folder, const std::map<std::string, Tensor>& arrays) {
  std::filesystem::create_directories(folder);
  for (const auto& [name, array] : arrays) save(folder / (name + ".npy"), array);
}

Outcome run_case(const std::string& name, const ScratchFolder& folder) {
  return run_program({WEFT_BENCH, name, folder / "in", folder / "out"});
}

}  // namespace

TEST_CASE("a case writes its results for both sets of inputs, and prints its times") {
  const ScratchFolder folder;
  save_each(folder / "in", {{"xs", tensor({{4.f, 4.f}, {8.f, 5.f}})}, {"alpha", tensor({0.5f, 0.25f})}});
  save_each(folder / "in/again", {{"xs", tensor({{2.f, 8.f}, {3.f, 2.f}})}});

  const Outcome outcome = run_case("scan_ema", folder);
  INFO(outcome.output);
  REQUIRE(outcome.status == 0);
  expect(load(folder / "out/0.npy"), {2, 1, 5, 2});
  expect(load(folder / "out/again/0.npy"), {1, 2, 2, 2});
  double first = 0, warm = 0;
  CHECK(std::sscanf(outcome.output.c_str(), R"({"first_ms": %lf, "warm_ms": %lf})", &first, &warm) == 2);
  CHECK(outcome.output.ends_with("}\n"));
}

TEST_CASE("each length of a sweep is an output") {
  // With no layers, the encoder returns its input.
  const ScratchFolder folder;
  save_each(folder / "in", {{"x", tensor({1.f, 2.f, 3.f, 4.f}, {2, 2, 1})}});
  save_each(folder / "in/again", {{"x", tensor({5.f, 6.f, 7.f, 8.f}, {2, 2, 1})}});

  const Outcome outcome = run_case("length_sweep", folder);
  REQUIRE_MESSAGE(outcome.status == 0, outcome.output);
  expect(load(folder / "out/0.npy"), {1, 3});
  expect(load(folder / "out/1.npy"), {1, 2, 3, 4});
  expect(load(folder / "out/again/0.npy"), {5, 7});
  CHECK_FALSE(std::filesystem::exists(folder / "out/2.npy"));
}

TEST_CASE("an unknown case exits with 3, and missing inputs with 1") {
  const ScratchFolder folder;
  CHECK(run_case("no_such_case", folder).status == 3);
  CHECK(run_case("scan_ema", folder).status == 1);
  save_each(folder / "in", {{"xs", tensor({{1.f}})}});
  CHECK(run_case("scan_ema", folder).status == 1);
}

TEST_CASE("the cases are listed one to a line") {
  const Outcome outcome = run_program({WEFT_BENCH, "--list"});
  CHECK(outcome.status == 0);
  CHECK(outcome.output.find("\nscan_ema\n") != std::string::npos);
}
