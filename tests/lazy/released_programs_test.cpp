// Commit 7efd90e wrote these files, and its interpreter gave the results. Between them they hold every op and
// every attribute of format version 1. Users have stored such files, so never edit or regenerate them.
#include "check.h"

using namespace weft;

namespace {

Program::Named with_prefix(const Program::Named& tensors, const std::string& prefix) {
  Program::Named found;
  for (const auto& [name, tensor] : tensors) {
    if (name.starts_with(prefix)) found.emplace(name.substr(prefix.size()), tensor);
  }
  return found;
}

// `stored` has the inputs and the outputs of a call in which the program's symbol is `size`.
void expect_stored_results(const Program& program, const Program::Named& stored, const std::string& size) {
  const Program::Named want = with_prefix(stored, size + "/out/");
  const Program::Named got = program(with_prefix(stored, size + "/in/"));
  eval(got);
  REQUIRE(got.size() == want.size());
  for (const auto& output : want) {
    INFO(output.first, " at size ", size);
    const Tensor& result = got.at(output.first);
    CHECK(result.dtype() == output.second.dtype());
    CHECK(result.shape() == output.second.shape());
    expect(result, output.second.to_vector<double>(), 1e-5);
  }
}

}  // namespace

TEST_SUITE("released programs") {
  TEST_CASE("files of format version 1 give the results that they gave, also when printed anew") {
    const std::filesystem::path folder = std::filesystem::path(WEFT_TEST_DATA) / "programs/released";
    for (const std::string name :
         {"elementwise", "gradients", "loops", "matrices", "moves", "network", "parsed"}) {
      INFO(name);
      const Program::Named stored = load_all(folder / (name + ".results.safetensors"));
      const Program program = Program::load(folder / (name + ".weft"));
      for (const char* size : {"4", "7"}) expect_stored_results(program, stored, size);
      expect_stored_results(Program::parse(program.text()), stored, "4");
    }
  }
}
