#include "check.h"
#include "ir/type.h"
#include "tests/lazy/blame.h"
#include "tests/lazy/io/scratch_file.h"

using namespace weft;
using namespace std::string_literals;
namespace fs = std::filesystem;

namespace {

fs::path stored_npy(std::string_view name) { return WEFT_TEST_DATA "/numpy/" + std::string(name) + ".npy"; }

struct NpyScratch : ScratchFile {
  NpyScratch() : ScratchFile("x.npy") {}

  [[nodiscard]] const fs::path& with_header(const std::string& dictionary,
                                            const std::string& data = "") const {
    return with_bytes("\x93NUMPY\1\0"s + static_cast<char>(dictionary.size()) + '\0' + dictionary + data);
  }

  [[nodiscard]] const fs::path& with_shape(const std::string& shape) const {
    return with_header("{'descr': '<f4', 'fortran_order': False, 'shape': " + shape + "}");
  }
};

}  // namespace

TEST_SUITE("npy") {
  TEST_CASE_FIXTURE(NpyScratch, "every type loads, and saves to the bytes that NumPy writes") {
    for (const DType dtype : {bool_, u8, i8, i16, u16, i32, u32, i64, u64, f16, f32, f64}) {
      INFO(dtype);
      const Tensor x = load(stored_npy(ir::name(dtype)));
      CHECK(x.dtype() == dtype);
      CHECK(x.shape() == Shape{2, 3});
      expect(x, dtype == bool_ ? std::vector<double>{0, 1, 1, 1, 1, 1} : ramp(6));
      save(file, dynamic(reshape(arange(6, dtype), {2, 3}), 0, "n"));
      CHECK(contents(file) == contents(stored_npy(ir::name(dtype))));
    }
  }

  TEST_CASE_FIXTURE(NpyScratch,
                    "so do complex types, and .safetensors takes the one that it has a code for") {
    const Tensor whole = reshape(arange(6, f64), {2, 3});
    const Tensor z = make_complex(whole, 2 * whole);
    for (const DType dtype : {c64, c128}) {
      CHECK(load(stored_npy(ir::name(dtype))).dtype() == dtype);
      expect(all(load(stored_npy(ir::name(dtype))) == z), {1});
      save(file, z.to(dtype));
      CHECK(contents(file) == contents(stored_npy(ir::name(dtype))));
    }
    expect(all(load(stored_npy("complex_big_endian")) == z), {1});
    for (const char* name : {"z.npz", "z.safetensors"}) {
      save(folder / name, {{"z", z.to(c64)}});
      expect(all(load_all(folder / name).at("z") == z), {1});
    }
    expect_blame<TypeError>([&] { save(folder / "z.safetensors", {{"z", z}}); }, "save", "no type for c128");
  }

  TEST_CASE_FIXTURE(NpyScratch, "scalars, vectors and empty tensors") {
    const std::pair<const char*, Tensor> cases[]{
        {"scalar", tensor(2.5)}, {"vector", arange(1, 4, f32)}, {"empty", zeros({0, 3})}};
    for (const auto& [name, x] : cases) {
      CHECK(load(stored_npy(name)).shape() == x.shape());
      expect(load(stored_npy(name)), x.to_vector<double>());
      save(file, x);
      CHECK(contents(file) == contents(stored_npy(name)));
    }
  }

  TEST_CASE("later versions, the other byte order and the other axis order") {
    for (const char* name : {"version_2", "version_3", "big_endian"}) expect(load(stored_npy(name)), ramp(6));
    const Tensor x = load(stored_npy("fortran_big_endian"));
    CHECK(x.shape() == Shape{2, 3, 4});
    expect(x, ramp(24));
  }

  TEST_CASE_FIXTURE(NpyScratch, "headers as other writers spell them") {
    expect(load(with_header("{'shape':(1L,2L),'fortran_order':False,'descr':'u1'}", "\1\2")), {1, 2});
    expect(load(with_header(R"( { "descr" : "=i1" , "shape" : ( 1 , ) , "fortran_order" : True } )", "\xff")),
           {-1});
    const Tensor truths =
        load(with_header("{'descr':'|b1','fortran_order':False,'shape':(3,)}", "\0\2\xff"s));
    expect(sum(truths), {2});
  }

  TEST_CASE("types that weft lacks are refused") {
    expect_blame<FormatError>([] { load(stored_npy("object")); }, "load", "Python objects");
    expect_blame<FormatError>([] { load(stored_npy("structured")); }, "load", "structured array");
    expect_blame<FormatError>([] { load(stored_npy("dates")); }, "load", "'<M8[s]'");
  }

  TEST_CASE_FIXTURE(NpyScratch, "what is not a .npy file is refused") {
    expect_blame<FormatError>([&] { load(file); }, "load", "x.npy': No such file");
    expect_blame<FormatError>([&] { load(folder); }, "load", "it is a directory");
    expect_blame<FormatError>([&] { load(with_bytes("1.0,2.0,3.0\n")); }, "load", "not a .npy file");
    expect_blame<FormatError>([&] { load(with_bytes("\x93NUMPY\4\0"s)); }, "load", "version 4.0");
  }

  TEST_CASE_FIXTURE(NpyScratch, "a file that is cut off anywhere is refused") {
    const std::string whole = contents(stored_npy("f32"));
    REQUIRE(whole.size() == 152);
    for (std::size_t length = 0; length < whole.size(); ++length) {
      expect_blame<FormatError>([&] { load(with_bytes(whole.substr(0, length))); }, "load", "truncated");
    }
  }

  TEST_CASE_FIXTURE(NpyScratch, "a malformed header is refused") {
    for (const char* shape :
         {"(-1,)", "(2.5,)", "(2 3)", "(,)", "(2,", "3", "(99999999999999999999,)", "()} x"}) {
      expect_blame<FormatError>([&] { load(with_shape(shape)); }, "load", "malformed");
    }
    for (const char* header : {"", "{", "{'descr", "{'descr': ", "{'fortran_order': 0}"}) {
      expect_blame<FormatError>([&] { load(with_header(header)); }, "load", "malformed");
    }
    expect_blame<FormatError>([&] { load(with_header("{'descr': '<f4'}")); }, "load", "lacks");
    expect_blame<FormatError>([&] { load(with_shape("(), 'shape': ()")); }, "load", "repeated key 'shape'");
    expect_blame<FormatError>([&] { load(with_shape("(), 'extra': 1")); }, "load", "key 'extra'");
  }

  TEST_CASE_FIXTURE(NpyScratch, "sizes are checked before anything is allocated for them") {
    expect_blame<FormatError>([&] { load(with_shape("(1000000000000000,)")); }, "load", "truncated");
    expect_blame<FormatError>([&] { load(with_shape("(4294967296, 4294967296)")); }, "load", "no file can");
    expect_blame<FormatError>([&] { load(with_bytes("\x93NUMPY\2\0\xff\xff\xff\xff"s)); }, "load", "limit");
    std::string ones;
    for (int axis = 0; axis < 33; ++axis) ones += "1,";
    expect_blame<LimitError>([&] { load(with_shape('(' + ones + ')')); }, "load", "rank 33");
  }

  TEST_CASE_FIXTURE(NpyScratch, "a save that fails leaves the old file, and nothing else") {
    save(file, arange(3));
    expect_blame<TypeError>([&] { save(file, ones({2}, bf16)); }, "save", "bf16[2]");
    CHECK_THROWS_AS(save(file, floor_divide(tensor({1}), tensor({0}))), ValueError);
    expect_blame<FormatError>([&] { save(folder, ones({2})); }, "save", "it is a directory");
    expect_blame<FormatError>([&] { save(folder / "no" / "y.npy", ones({2})); }, "save", "y.npy': No such");
    expect_blame<FormatError>([&] { save(folder / std::string(300, 'y'), ones({2})); }, "save", "too long");
    expect(load(file), ramp(3));
    CHECK(entries() == 1);
  }

  TEST_CASE_FIXTURE(NpyScratch, "saving writes through a link and keeps permissions") {
    save(file, arange(3));
    fs::permissions(file, fs::perms::owner_read | fs::perms::owner_write);
    fs::create_symlink(file, folder / "link.npy");
    save(folder / "link.npy", arange(5));
    expect(load(file), ramp(5));
    CHECK(fs::status(file).permissions() == (fs::perms::owner_read | fs::perms::owner_write));
    CHECK(entries() == 2);
  }
}
