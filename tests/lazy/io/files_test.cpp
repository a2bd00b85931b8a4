// What holds for every format.
#include "check.h"
#include "tests/lazy/blame.h"
#include "tests/lazy/io/scratch_file.h"

using namespace weft;
namespace fs = std::filesystem;

TEST_SUITE("files") {
  TEST_CASE("what is loaded does not change with its file, even if that is cut short") {
    const ScratchFile index("model.index.json");
    const fs::path& folder = index.folder;
    const Tensor w = tensor(std::vector<float>(40'960, 1));
    save(folder / "w.npy", w);
    save(folder / "w.npz", {{"w", w}});
    save(folder / "w.safetensors", {{"w", w}});
    Program::trace([&](const Program::Named& in) { return Program::Named{{"y", in.at("x") * w}}; },
                   {{"x", w}})
        .save(folder / "p.weft");
    const std::vector loaded{load(folder / "w.npy"), load_all(folder / "w.npz").at("w"),
                             load_all(folder / "w.safetensors").at("w"),
                             load_all(index.with_bytes(R"({"weight_map":{"w":"w.safetensors"}})")).at("w"),
                             Program::load(folder / "p.weft")({{"x", w}}).at("y")};
    for (const fs::path& file : fs::directory_iterator(folder)) {
      std::fstream(file, std::ios::in | std::ios::out | std::ios::binary).seekp(8192)
          << std::string(4096, '\0');
      fs::resize_file(file, 16'384);
    }
    for (const Tensor& x : loaded) expect(sum(x), {40'960});
  }

  TEST_CASE("save writes through links whose target is not there yet") {
    const ScratchFile link("link.npy");
    fs::create_directory(link.folder / "inner");
    fs::create_symlink("inner/next", link.file);
    fs::create_symlink("../target.npy", link.folder / "inner/next");
    save(link.file, arange(2));
    CHECK(fs::is_symlink(link.file));
    expect(load(link.folder / "target.npy"), {0, 1});

    fs::create_symlink(link.folder / "arrays", link.folder / "link.npz");
    save(link.folder / "link.npz", {{"x", arange(2)}});
    expect(load_all(link.folder / "arrays").at("x"), {0, 1});

    fs::create_symlink("circle", link.folder / "circle");
    expect_blame<FormatError>([&] { save(link.folder / "circle", arange(2)); }, "save", "Too many levels");
    fs::create_symlink("nowhere/x", link.folder / "lost");
    expect_blame<FormatError>([&] { save(link.folder / "lost", arange(2)); }, "save", "No such file");
  }

  TEST_CASE("a program's constants lie beside the target of a link") {
    const ScratchFile link("latest.weft");
    fs::create_directory(link.folder / "run");
    fs::create_symlink("run/model.weft", link.file);
    const Tensor weights = tensor(ramp(100));
    const Program::Named zero{{"x", tensor(0.0)}};
    Program::trace([&](const Program::Named& in) { return Program::Named{{"y", in.at("x") + weights}}; },
                   zero)
        .save(link.file);
    for (const fs::path& path : {link.file, link.folder / "run/model.weft"})
      expect(Program::load(path)(zero).at("y"), ramp(100));
  }

  TEST_CASE("one tensor is not saved under a name that promises many") {
    const ScratchFile file("x.npz");
    expect_blame<ValueError>([&] { save(file.file, arange(2)); }, "save", "promises named tensors");
  }

  TEST_CASE("an extension is read in any letter case") {
    const ScratchFile index("INDEX.Json");
    const Program::Named named{{"x", arange(100)}};
    save(index.folder / "a.NPZ", named, Compression::deflate);
    CHECK(contents(index.folder / "a.NPZ").starts_with("PK"));
    save(index.folder / "a.SafeTensors", named);
    expect(load_all(index.with_bytes(R"({"weight_map":{"x":"a.SafeTensors"}})")).at("x"), ramp(100));
    CHECK_THROWS_AS(save(index.folder / "a.NPY", named), ValueError);
    CHECK_THROWS_AS(save(index.file, named), ValueError);
  }

  TEST_CASE("a program's extension is read in any letter case") {
    const ScratchFile program("P.WEFT");
    Program::trace([](const Program::Named& in) { return in; }, {{"x", arange(3)}}).save(program.file);
    expect(Program::load(program.file)({{"x", arange(3)}}).at("x"), ramp(3));
  }

  TEST_CASE("odd names and shapes come back, or are not saved") {
    const ScratchFile scratch("x");
    for (const char* name : {"x.npz", "x.safetensors"}) {
      Program::Named named{{"deep", ones(std::vector<int>(32, 1))}};
      for (const char* key : {"", "a/", "/a", "../a", "a.npy", "a\\b", "line\nbreak", "größe", "A", "a"})
        named[key] = tensor({static_cast<int>(named.size())});
      save(scratch.folder / name, named);
      const Program::Named loaded = load_all(scratch.folder / name);
      CHECK(loaded.size() == named.size());
      for (const auto& [key, x] : named) expect(loaded.at(key), x.to_vector<double>());
      constexpr std::int64_t huge = std::int64_t{1} << 40;
      CHECK_THROWS_AS(save(scratch.folder / name, {{"x", zeros({0, huge, huge})}}), LimitError);
    }
  }

  TEST_CASE("a .npz file holds more than 65,535 arrays") {
    const ScratchFile many("x.npz");
    const Tensor x = tensor({7});
    Program::Named named;
    for (int i = 0; i < 65'600; ++i) named.emplace(std::to_string(i), x);
    save(many.file, named);
    const Program::Named loaded = load_all(many.file);
    CHECK(loaded.size() == named.size());
    expect(loaded.at("65599"), {7});
  }

  TEST_CASE("only memory limits how far a .npz file expands") {
    // It claims 1.5 GiB, of which it has 2 MB. That its array is found to end early shows that it was let in.
    const ScratchFile big("x.npz");
    save(big.file, {{"x", zeros({2'000'000}, u8)}});
    std::string bytes = contents(big.file);
    bytes.replace(bytes.rfind("PK\1\2") + 24, 4, std::string("\0\0\0\x60", 4));
    const std::int64_t limit = memory_limit();
    set_memory_limit(std::int64_t{2} << 30);
    expect_blame<FormatError>([&] { load_all(big.with_bytes(bytes)); }, "load_all", "bytes after its array");
    set_memory_limit(std::int64_t{1} << 30);
    expect_blame<LimitError>([&] { load_all(big.file); }, "load_all", "the memory limit allows");
    set_memory_limit(limit);
  }

  TEST_CASE("a checkpoint that exceeds the memory limit is refused at once, and can be mapped") {
    const ScratchFile big("x.safetensors");
    const std::string header = R"({"x":{"dtype":"U8","shape":[2000000000],"data_offsets":[0,2000000000]}})";
    const std::string start = static_cast<char>(header.size()) + std::string(7, '\0') + header;
    fs::resize_file(big.with_bytes(start), start.size() + 2'000'000'000);  // It is sparse.
    const std::int64_t limit = memory_limit();
    set_memory_limit(std::int64_t{1} << 30);
    expect_blame<LimitError>([&] { load_all(big.file); }, "load_all", "Loading::map");
    CHECK(load_all(big.file, Loading::map).at("x").data<std::uint8_t>().back() == 0);
    set_memory_limit(limit);
  }
}
