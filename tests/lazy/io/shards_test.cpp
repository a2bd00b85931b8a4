#include "check.h"
#include "tests/lazy/blame.h"
#include "tests/lazy/io/scratch_file.h"

using namespace weft;

TEST_SUITE("shards") {
  TEST_CASE("a checkpoint loads as Hugging Face shards it") {
    const auto tensors = load_all(WEFT_TEST_DATA "/safetensors/sharded/model.safetensors.index.json");
    REQUIRE(tensors.size() == 3);
    for (const char* name : {"embed.weight", "layers.0.weight", "layers.0.bias"})
      expect(tensors.at(name), ramp(6));
    CHECK(tensors.at("layers.0.weight").dtype() == bf16);
  }

  TEST_CASE("an index that is wrong, or leads out of its folder, is refused") {
    const ScratchFile index("index.json");
    save(index.folder / "a.safetensors", {{"x", tensor({1})}, {"unlisted", tensor({2})}});
    const auto place_of = [&](const std::string& tensor, const std::string& place) {
      return index.with_bytes(R"({"weight_map":{")" + tensor + "\":" + place + "}}");
    };
    const auto expect_refused = [](const std::filesystem::path& path, const std::string& cause) {
      expect_blame<FormatError>([&] { load_all(path); }, "load_all", cause);
    };
    CHECK(load_all(place_of("x", R"("a.safetensors")")).size() == 1);
    expect_refused(place_of("y", R"("a.safetensors")"), R"(a.safetensors': it lacks "y")");
    expect_refused(place_of("x", R"("b.safetensors")"), "b.safetensors': No such file");
    expect_refused(place_of("x", R"("index.json")"), "it is not a .safetensors file");
    const std::string absolute = '"' + (index.folder / "a.safetensors").string() + '"';
    for (const char* place :
         {"1", R"("")", R"("b/../../a.safetensors")", R"("a.safetensors\u0000")", absolute.c_str()})
      expect_refused(place_of("x", place), R"(the place of "x" is not the name of a file in its folder)");
    expect_refused(index.with_bytes(R"({"hidden_size":768})"), "it has no weight_map");
    expect_refused(index.with_bytes(R"({"weight_map":)"), "its index is not JSON");
    expect_blame<ValueError>([&] { save(index.file, {{"x", tensor({1})}}); }, "save", "sharded");
  }
}
