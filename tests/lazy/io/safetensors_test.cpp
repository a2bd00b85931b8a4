#include <fmt/format.h>

#include <map>
#include <optional>

#include "check.h"
#include "ir/type.h"
#include "lazy/io/stored.h"
#include "lazy/record.h"
#include "tests/lazy/blame.h"
#include "tests/lazy/io/scratch_file.h"

using namespace weft;
using namespace std::string_literals;
namespace fs = std::filesystem;

namespace {

using Named = std::map<std::string, Tensor>;

fs::path stored_safetensors(std::string_view name) {
  return fmt::format("{}/safetensors/{}.safetensors", WEFT_TEST_DATA, name);
}

std::string member(std::string_view name, std::string_view dtype, std::string_view shape,
                   std::string_view offsets) {
  return fmt::format(R"("{}":{{"dtype":"{}","shape":{},"data_offsets":{}}})", name, dtype, shape, offsets);
}

struct SafetensorsScratch : ScratchFile {
  SafetensorsScratch() : ScratchFile("x.safetensors") {}

  [[nodiscard]] const fs::path& with_header(const std::string& json, const std::string& data = "") const {
    return with_bytes(lazy::to_little_endian(json.size(), 8) + json + data);
  }

  [[nodiscard]] const fs::path& with_members(const std::string& members, const std::string& data = "") const {
    return with_header('{' + members + '}', data);
  }

  [[nodiscard]] bool is_mapped() const {
    return contents("/proc/self/maps").find(fs::weakly_canonical(file).string()) != std::string::npos;
  }
};

// Checks that loading `path` is a FormatError that names the caller's line, the file and `cause`.
void expect_refused(const fs::path& path, const std::string& cause, SourceLine line = SourceLine::current()) {
  expect_blame<FormatError>([&] { load_all(path, line); }, "load_all",
                            fmt::format("cannot read '{}': {}", path.string(), cause), line);
}

}  // namespace

TEST_SUITE("safetensors") {
  TEST_CASE_FIXTURE(SafetensorsScratch, "every type loads, and saves to the bytes that the library writes") {
    const Named loaded = load_all(stored_safetensors("dtypes"));
    CHECK(loaded.size() == 12);
    Named made;
    for (const DType dtype : {bool_, u8, i8, i16, i32, u32, i64, u64, f16, bf16, f32, f64}) {
      INFO(dtype);
      const std::string name(ir::name(dtype));
      const Tensor& x = loaded.at(name);
      const std::vector<double> values = dtype == bool_ ? std::vector<double>{0, 1, 1, 1, 1, 1} : ramp(6);
      CHECK(x.dtype() == dtype);
      CHECK(x.shape() == Shape{2, 3});
      expect(x, values);
      expect(sum(x.to(f32)), {dtype == bool_ ? 5.0 : 15.0});
      made.emplace(name, dynamic(reshape(arange(6, dtype), {2, 3}), 0, "n"));
    }
    save(file, made);
    CHECK(contents(file) == contents(stored_safetensors("dtypes")));
  }

  TEST_CASE_FIXTURE(SafetensorsScratch, "scalars, empty tensors and files without tensors") {
    const Named loaded = load_all(stored_safetensors("shapes"));
    CHECK(loaded.at("scalar").shape() == Shape{});
    expect(loaded.at("scalar"), {2.5});
    CHECK(loaded.at("empty").shape() == Shape{0, 3});
    expect(sum(loaded.at("empty"), 0), {0, 0, 0});
    expect(loaded.at("vector"), {1, 2, 3});
    save(file, {{"empty", zeros({0, 3})}, {"scalar", tensor(2.5F)}, {"vector", arange(1, 4, f32)}});
    CHECK(contents(file) == contents(stored_safetensors("shapes")));

    CHECK(load_all(stored_safetensors("nothing")).empty());
    save(file, Named{});
    CHECK(contents(file) == contents(stored_safetensors("nothing")));
  }

  TEST_CASE_FIXTURE(SafetensorsScratch, "any text is a name") {
    const Named loaded = load_all(stored_safetensors("names"));
    const std::vector<std::string> names{"",       "a.b/c", "say \"x\"", "back\\slash", "line\nfeed\x01",
                                         "nul\0"s, "größe", "重み😀"};
    REQUIRE(loaded.size() == names.size());
    for (std::size_t i = 0; i < names.size(); ++i) expect(loaded.at(names[i]), {static_cast<double>(i)});
    save(file, loaded);
    CHECK(contents(file) == contents(stored_safetensors("names")));
    expect(load_all(with_members(member(R"(\ud83d\ude00)", "U8", "[]", "[0,1]"), "\7")).at("😀"), {7});
  }

  TEST_CASE_FIXTURE(SafetensorsScratch, "every half keeps its bits") {
    std::string patterns;
    for (int bits = 0; bits < 65536; ++bits) patterns += lazy::to_little_endian(bits, 2);
    for (const char* dtype : {"F16", "BF16"}) {
      const Named loaded = load_all(with_members(member("x", dtype, "[65536]", "[0,131072]"), patterns));
      expect(slice(loaded.at("x"), 0, 0x3f80, 0x3f81), {dtype == "F16"s ? 1.875 : 1});
      save(file, loaded);
      CHECK(contents(file).ends_with(patterns));
    }
  }

  TEST_CASE_FIXTURE(SafetensorsScratch, "metadata and unknown fields are passed over") {
    const Named loaded = load_all(stored_safetensors("metadata"));
    CHECK(loaded.size() == 1);
    expect(loaded.at("x"), ramp(6));
    CHECK(load_all(with_members(R"("__metadata__":null)")).empty());
    const std::string spelled = R"( "x" : {"data_offsets":[0, 1], "note":[{}], "shape":[], "dtype":"I8"} )";
    expect(load_all(with_members(spelled, "\xff")).at("x"), {-1});
  }

  TEST_CASE_FIXTURE(SafetensorsScratch, "metadata is read, and written as the library writes it") {
    const fs::path stored = stored_safetensors("metadata");
    CHECK(load_metadata(stored).at("format") == "pt");
    const Metadata odd{{"", "\"\n\0größe"s}, {"__metadata__", "{}"}};
    save(file, {{"x", arange(2)}}, odd);
    CHECK(load_metadata(file) == odd);
    expect(load_all(file).at("x"), {0, 1});
    save(file, {}, {{"format", "pt"}});
    CHECK(contents(file).substr(8) == R"({"__metadata__":{"format":"pt"}})");
    CHECK(load_metadata(stored_safetensors("dtypes")).empty());
    expect_blame<ValueError>([&] { save(file, {}, {{"key", "\xff"}}); }, "save", "not valid UTF-8");
    expect_blame<ValueError>([&] { save(folder / "x.npz", {}, odd); }, "save", "only a .safetensors");
  }

  TEST_CASE_FIXTURE(SafetensorsScratch, "data may lie in any order and at any alignment") {
    const std::string members = member("a", "F64", "[2]", "[1,17]") + ',' +
                                member("b", "F32", "[0]", "[1,1]") + ',' + member("c", "U8", "[]", "[0,1]");
    const std::string data =
        '\5' + lazy::to_little_endian(0x3ff0ULL << 48, 8) + lazy::to_little_endian(0xc000ULL << 48, 8);
    for (int padding = 0; padding < 16; ++padding) {
      const Named loaded = load_all(with_members(members + std::string(padding, ' '), data),
                                    padding < 8 ? Loading::copy : Loading::map);
      expect(loaded.at("a") * 2, {2, -4});
      expect(matmul(loaded.at("a"), loaded.at("a")), {5});
      expect(loaded.at("b"), {});
      expect(loaded.at("c"), {5});
    }
  }

  TEST_CASE_FIXTURE(SafetensorsScratch, "any byte but 0 is true") {
    for (const Loading loading : {Loading::copy, Loading::map})
      expect(sum(load_all(with_members(member("x", "BOOL", "[3]", "[0,3]"), "\0\2\xff"s), loading).at("x")),
             {2});
  }

  TEST_CASE_FIXTURE(SafetensorsScratch, "mapping copies nothing, and the last tensor unmaps the file") {
    save(file, {{"a", ones({1 << 16})}, {"b", arange(4)}});
    reset_stats();
    std::optional<Tensor> kept = load_all(file, Loading::map).at("b");
    CHECK(stats().peak_bytes == 0);
    CHECK(is_mapped());
    // Otherwise a product would pack its weights again on every call.
    CHECK(lazy::host_buffer(*kept).packed != nullptr);
    expect(*kept + 1, {1, 2, 3, 4});
    kept.reset();
    CHECK_FALSE(is_mapped());
  }

  TEST_CASE_FIXTURE(SafetensorsScratch, "a file that is still mapped can be saved over and removed") {
    constexpr int count = 5000;  // Several pages, which a shorter file would take away.
    save(file, {{"x", arange(count)}});
    const Tensor first = load_all(file, Loading::map).at("x");
    save(file, {{"x", slice(first, 0, 0, 2) + 10}});
    const Tensor second = load_all(file).at("x");
    fs::remove(file);
    expect(first, ramp(count));
    expect(second, {10, 11});
    CHECK(entries() == 0);
  }

  TEST_CASE_FIXTURE(SafetensorsScratch, "views and borrowed memory are saved in row-major order") {
    const std::vector<float> values{0, 1, 2, 3, 4, 5};
    const Tensor x = borrow(values.data(), {2, 3});
    save(file, {{"same", x}, {"turned", transpose(x)}, {"twice", x}});
    const Named loaded = load_all(file);
    expect(loaded.at("same"), ramp(6));
    expect(loaded.at("turned"), {0, 3, 1, 4, 2, 5});
    expect(loaded.at("twice"), ramp(6));
  }

  TEST_CASE_FIXTURE(SafetensorsScratch, "what is not a .safetensors file is refused") {
    expect_refused(file, "No such file");
    expect_refused(folder, "it is a directory");
    expect_refused(WEFT_TEST_DATA "/numpy/f32.npy", "it is a .npy file");
    expect_refused(with_bytes("PK\3\4 and so on"), "it is a zip archive");
    expect_refused(with_bytes("version https://git-lfs.github.com/spec/v1\n"),
                   "it looks like a Git LFS pointer");
    expect_refused(with_bytes("<!DOCTYPE html>"), "it is not a .safetensors file");
    expect_refused(with_bytes(lazy::to_little_endian(100'000'001, 8)), "it is not a .safetensors file");
  }

  TEST_CASE_FIXTURE(SafetensorsScratch, "a .safetensors file that is cut off anywhere is refused") {
    const std::string whole = contents(stored_safetensors("shapes"));
    REQUIRE(whole.size() == 200);
    for (std::size_t length = 0; length < whole.size(); ++length) {
      expect_refused(with_bytes(whole.substr(0, length)), "it is truncated");
    }
    expect_refused(with_bytes(whole + "abc"), "it has 3 bytes after its last tensor");
  }

  TEST_CASE_FIXTURE(SafetensorsScratch, "a header that is not the format's JSON is refused") {
    for (const std::string& text : {""s, "{"s, "{} x"s, "{}\0x"s, "{'x':1}"s, "{\"\xff\":1}"s, "[1e999]"s}) {
      expect_refused(with_header(text), "its header is not JSON");
    }
    expect_refused(with_header("[]"), "its header is not a JSON object");
    expect_refused(with_header(std::string(100'000, '[')), "its header nests more than 16 deep");
    const std::string x = member("x", "U8", "[0]", "[0,0]");
    expect_refused(with_members(x + ',' + x), R"(its header repeats the key "x")");
    for (const char* metadata : {"1", "[]", R"({"epoch":3})"}) {
      expect_refused(with_members(R"("__metadata__":)"s + metadata),
                     "its __metadata__ is not a map of strings");
    }
  }

  TEST_CASE_FIXTURE(SafetensorsScratch, "a bad entry is refused by name") {
    expect_refused(stored_safetensors("float8"), R"("scale" has the dtype "F8_E4M3", which weft lacks)");
    expect_refused(with_members(R"("a\nb":3)"), R"("a\nb" has no dtype)");
    expect_refused(with_members(R"("x":{"dtype":4})"), R"("x" has a dtype that is not a string)");
    expect_refused(with_members(R"("x":{"dtype":"U8"})"), R"("x" has no shape)");
    expect_refused(with_members(R"("x":{"dtype":"U8","shape":[]})"), R"("x" has no data_offsets)");
    const std::string needs = R"("x" needs a list of integers from 0 to 2^63 - 1 as its )";
    for (const char* list : {"2", "null", "[-1]", "[1.0]", "[\"1\"]", "[[1]]", "[9223372036854775808]"}) {
      expect_refused(with_members(member("x", "U8", list, "[0,1]")), needs + "shape");
      expect_refused(with_members(member("x", "U8", "[]", list)), needs + "data_offsets");
    }
    expect_refused(with_members(member("x", "U8", "[]", "[0,1,2]")), R"("x" has 3 data_offsets, not 2)");
    for (const char* offsets : {"[0,7]", "[8,0]"}) {
      expect_refused(with_members(member("x", "F32", "[2]", offsets)),
                     R"("x" is f32[2], which takes 8 bytes)");
    }
  }

  TEST_CASE_FIXTURE(SafetensorsScratch, "the tensors must tile the data") {
    const std::string first = member("a", "U8", "[2]", "[0,2]") + ',';
    expect_refused(with_members(first + member("b", "U8", "[2]", "[1,3]"), "123"),
                   R"(its tensors overlap: "b")");
    expect_refused(with_members(first + member("b", "U8", "[2]", "[0,2]"), "12"),
                   R"(its tensors overlap: "b")");
    expect_refused(with_members(first + member("b", "U8", "[]", "[3,4]"), "1234"), "its tensors leave a gap");
    expect_refused(with_members(member("a", "U8", "[0]", "[9,9]")), "its tensors leave a gap");
  }

  TEST_CASE_FIXTURE(SafetensorsScratch, "absurd sizes are refused before anything is mapped") {
    expect_refused(with_members(member("x", "U8", "[1000000000000000]", "[0,1000000000000000]")),
                   "it is truncated");
    for (const char* shape : {"[4294967296,4294967296]", "[0,4294967296,4294967296]"}) {
      expect_refused(with_members(member("x", "F32", shape, "[0,0]")), R"("x" is said to be f32[)");
    }
    std::string shape = "[1";
    for (int axis = 1; axis < 33; ++axis) shape += ",1";
    const fs::path& deep = with_members(member("x", "U8", shape + ']', "[0,1]"), "1");
    expect_blame<LimitError>([&] { load_all(deep); }, "load_all", "x.safetensors' has rank 33");
  }

  TEST_CASE_FIXTURE(SafetensorsScratch, "whichever byte of a header is wrong, the file loads or is refused") {
    const std::string whole = contents(stored_safetensors("shapes"));
    int refused = 0;
    for (std::size_t position = 0; position < whole.size(); ++position) {
      for (const char wrong : {'9', '"', '\xff'}) {
        std::string damaged = whole;
        damaged[position] = wrong;
        try {
          const Named loaded = load_all(with_bytes(damaged));
          CHECK(loaded.size() == 3);
        } catch (const FormatError& error) {
          CHECK(std::string_view(error.what()).find("x.safetensors") != std::string_view::npos);
          ++refused;
        }
      }
    }
    CHECK(refused > 400);
  }

  TEST_CASE_FIXTURE(SafetensorsScratch, "named tensors that cannot be saved leave the old file") {
    const Named good{{"x", arange(3)}};
    save(file, good);
    expect_blame<ValueError>([&] { save(file, {{"__metadata__", ones({1})}}); }, "save", "reserves the name");
    expect_blame<ValueError>([&] { save(file, {{"\xff", ones({1})}}); }, "save", "not valid UTF-8");
    expect_blame<ValueError>([&] { save(folder / "x.npy", good); }, "save", "x.npy' promises one array");
    expect_blame<FormatError>([&] { save(folder / "no" / "y", good); }, "save", "y': No such");
    CHECK_THROWS_AS(save(file, {{"x", floor_divide(tensor({1}), tensor({0}))}}), ValueError);
    CHECK_THROWS_AS(save(file, {{"x", Tensor()}}), ValueError);
    expect(load_all(file).at("x"), ramp(3));
    CHECK(entries() == 1);
  }
}
