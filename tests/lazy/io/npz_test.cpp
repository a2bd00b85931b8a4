#include "check.h"
#include "tests/lazy/blame.h"
#include "tests/lazy/io/scratch_file.h"

using namespace weft;
namespace fs = std::filesystem;

namespace {

using Arrays = std::map<std::string, Tensor>;

fs::path stored_npz(const std::string& name) { return WEFT_TEST_DATA "/numpy/" + name + ".npz"; }

struct NpzScratch : ScratchFile {
  NpzScratch() : ScratchFile("x.npz") {}

  [[nodiscard]] std::string bytes_of(const Arrays& arrays,
                                     Compression compression = Compression::none) const {
    save(file, arrays, compression);
    return contents(file);
  }
};

void expect_fixture(const Arrays& arrays) {
  REQUIRE(arrays.size() == 5);
  for (const char* name : {"ramp", "fortran"}) {
    CHECK(arrays.at(name).shape() == Shape{2, 3});
    expect(arrays.at(name), ramp(6));
  }
  CHECK(arrays.at("fortran").dtype() == i16);
  expect(arrays.at("scalar"), {2.5});
  CHECK(arrays.at("empty").shape() == Shape{0, 3});
  expect(arrays.at("layer/größe"), {0, 1});
}

std::string replace_all(std::string text, const std::string& from, const std::string& to) {
  for (auto at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size()))
    text.replace(at, from.size(), to);
  return text;
}

// With another size for what each member expands to, in the archive's directory.
std::string claiming(std::string archive, std::uint32_t bytes) {
  constexpr std::size_t size_field = 24;
  for (auto at = archive.find("PK\1\2"); at != std::string::npos; at = archive.find("PK\1\2", at + 1)) {
    for (int i = 0; i < 4; ++i) archive[at + size_field + i] = static_cast<char>(bytes >> (8 * i));
  }
  return archive;
}

}  // namespace

TEST_SUITE("npz") {
  TEST_CASE_FIXTURE(NpzScratch, "what NumPy writes loads, stored or deflated, and survives a save") {
    for (const char* name : {"stored", "deflated"}) {
      const Arrays arrays = load_all(stored_npz(name));
      expect_fixture(arrays);
      for (const Compression compression : {Compression::none, Compression::deflate}) {
        save(file, arrays, compression);
        expect_fixture(load_all(file));
      }
    }
    CHECK(load_all(stored_npz("nothing")).empty());
    CHECK(bytes_of({}) == contents(stored_npz("nothing")));
  }

  TEST_CASE_FIXTURE(NpzScratch, "a member is the .npy file that NumPy writes, and deflating shrinks it") {
    const std::string archive = bytes_of({{"x", dynamic(reshape(arange(6, f32), {2, 3}), 0, "n")}});
    CHECK(archive.find(contents(WEFT_TEST_DATA "/numpy/f32.npy")) != std::string::npos);
    const Arrays large{{"x", ones({100'000})}};
    CHECK(bytes_of(large).size() > 400'000);
    CHECK(bytes_of(large, Compression::deflate).size() < 1000);
    expect(sum(load_all(file).at("x")), {100'000});
  }

  TEST_CASE_FIXTURE(NpzScratch, "the contents of a file decide how it is read") {
    fs::copy_file(stored_npz("deflated"), folder / "arrays");
    expect_fixture(load_all(folder / "arrays"));
    expect_blame<FormatError>([&] { load(stored_npz("stored")); }, "load", "load_all reads a .npz");
  }

  TEST_CASE_FIXTURE(NpzScratch, "an archive that is no good .npz is refused, with the member's name") {
    const auto refused = [&](const fs::path& path, const std::string& cause) {
      expect_blame<FormatError>([&] { load_all(path); }, "load_all", cause);
    };
    refused(stored_npz("object"), "\"x.npy\" in '" + stored_npz("object").string() + "': it holds pickled");
    refused(stored_npz("bzip2"), "neither stored nor deflated");
    const std::string good = bytes_of({{"a", full({4}, 'x', u8)}, {"b", ones({2})}});
    refused(with_bytes(replace_all(good, "b.npy", "b.pkl")), "\"b.pkl\" is not a .npy file");
    refused(with_bytes(replace_all(good, "b.npy", "a.npy")), "has it twice");
    refused(with_bytes(replace_all(good, "xxxx", "xxxy")), "damaged: CRC error");
    refused(with_bytes(replace_all(good, "(4,)", "(3,)")), "bytes after its array");
    refused(with_bytes(replace_all(good, "(4,)", "(5,)")), "truncated");
    refused(with_bytes(good.substr(0, good.size() - 1)), "damaged or truncated");
  }

  TEST_CASE_FIXTURE(NpzScratch, "no damage to one byte gives other numbers") {
    for (const Compression compression : {Compression::none, Compression::deflate}) {
      const std::string good = bytes_of({{"x", arange(6, i32)}}, compression);
      int refused = 0;
      for (std::size_t at = 0; at < good.size(); ++at) {
        std::string bad = good;
        bad[at] = static_cast<char>(~bad[at]);
        try {
          for (const auto& [name, array] : load_all(with_bytes(bad))) expect(array, ramp(6));
        } catch (const FormatError&) {
          ++refused;
        } catch (const LimitError&) {
          ++refused;
        }
      }
      CHECK(refused > 100);
    }
  }

  TEST_CASE_FIXTURE(NpzScratch, "a small file cannot expand without limit") {
    const std::string one = bytes_of({{"a", zeros({1000})}}, Compression::deflate);
    const std::string two = bytes_of({{"a", zeros({1000})}, {"b", zeros({1000})}}, Compression::deflate);
    expect_blame<LimitError>([&] { load_all(with_bytes(claiming(one, 3U << 30))); }, "load_all",
                             "would expand");
    expect_blame<LimitError>([&] { load_all(with_bytes(claiming(two, 3U << 28))); }, "load_all",
                             "would expand");
    // One that hides its size is read only as far as it says.
    expect_blame<FormatError>([&] { load_all(with_bytes(claiming(one, 200))); }, "load_all", "truncated");
  }

  TEST_CASE_FIXTURE(NpzScratch,
                    "a save that fails leaves the old file, and one that works its mode and link") {
    const Arrays good{{"x", arange(3)}};
    const std::string before = bytes_of(good);
    expect_blame<TypeError>([&] { save(file, {{"x", ones({1}, bf16)}}); }, "save", "no type for");
    expect_blame<ValueError>([&] { save(file, {{"\xff", ones({1})}}); }, "save", "not printable UTF-8");
    expect_blame<ValueError>([&] { save(file, {{std::string(1, 0), ones({1})}}); }, "save", "zero byte");
    expect_blame<FormatError>([&] { save(folder / "no" / "y.npz", good); }, "save", "y.npz': No such");
    expect_blame<ValueError>([&] { save(folder / "y", good, Compression::deflate); }, "save", "only a .npz");
    CHECK_THROWS_AS(save(file, {{"x", floor_divide(tensor({1}), tensor({0}))}}), ValueError);
    CHECK(contents(file) == before);
    CHECK(entries() == 1);

    const fs::perms mode = fs::perms::owner_read | fs::perms::owner_write | fs::perms::group_read;
    fs::permissions(file, mode);
    fs::create_symlink(file, folder / "link.npz");
    save(folder / "link.npz", {{"y", arange(2)}});
    CHECK(fs::is_symlink(folder / "link.npz"));
    CHECK(fs::status(file).permissions() == mode);
    expect(load_all(file).at("y"), ramp(2));
  }
}
