#include <csignal>

#include "check.h"
#include "tests/host/fresh_process.h"
#include "tests/host/process_state.h"
#include "tests/lazy/blame.h"
#include "tests/lazy/io/scratch_file.h"

using namespace weft;

namespace {

constexpr std::int64_t megabyte = 1 << 20;

Tensor of_megabytes(std::int64_t count) { return dynamic(arange(count * megabyte, u8), 0, "bytes") + 1; }

std::string repeated(std::string_view text, int count) {
  std::string all;
  while (count-- > 0) all += text;
  return all;
}

// The start of a .safetensors file whose header takes `bytes`.
std::string length_of_header(std::uint64_t bytes) {
  return {reinterpret_cast<const char*>(&bytes), sizeof bytes};
}

Tensor nested_loops(const Tensor& x, int depth) {
  if (depth == 0) return x + 1;
  return fold([&](const Tensor& carry, const Tensor&) { return nested_loops(carry, depth - 1); }, x,
              arange(1));
}

}  // namespace

TEST_SUITE("memory") {
  TEST_CASE("tensors that together exceed the limit are refused, and fit once others are gone") {
    if (!is_fresh_process()) return;
    set_memory_limit(40 * megabyte);
    Tensor first = of_megabytes(24);
    const Tensor second = of_megabytes(20);
    eval(first);
    expect_blame<LimitError>([&] { eval(second); }, "eval", "the limit is 41943040");
    CHECK(first.data<std::uint8_t>()[5] == 6);
    first = {};
    CHECK(second.data<std::uint8_t>()[5] == 6);
    eval(of_megabytes(10));
    CHECK(cache_usage(Cache::pool_bytes) + 24 * megabyte <= memory_limit());
    expect_blame<ValueError>([] { set_memory_limit(-1); }, "set_memory_limit", "-1");
  }

  TEST_CASE("what the system refuses is a LimitError, and the engine works afterwards") {
    if (!is_fresh_process()) return;
    eval(of_megabytes(4));
    const Tensor large = of_megabytes(200);
    const Tensor uncompiled = cos(tensor({0.F}));
    {
      const ResourceCap cap = cap_memory(16 * megabyte);
      expect_blame<LimitError>([&] { eval(large); }, "eval", "the system refuses");
      expect_blame<LimitError>([&] { eval(uncompiled); }, "eval", "compiling may take");
      CHECK(of_megabytes(2).to_vector<std::uint8_t>()[5] == 6);
    }
    CHECK(large.data<std::uint8_t>()[5] == 6);
    expect(uncompiled, {1});
  }

  TEST_CASE("an error on a worker names the caller's line") {
    if (!is_fresh_process({"WEFT_CORES=2"})) return;
    const Tensor rows = tensor(std::vector<std::uint8_t>(2 * megabyte), {2, megabyte});
    set_memory_limit(24 * megabyte);  // The result fits, but not the scratch for a row.
    expect_blame<LimitError>([&] { eval(argsort(rows)); }, "eval", "cannot allocate");
  }

  TEST_CASE("what exceeds a stated limit is refused in little memory") {
    if (!is_fresh_process()) return;
    const ScratchFile safetensors("x.safetensors");
    const ScratchFile npy("x.npy");
    const std::string values = "{\"x\":[" + repeated("0,", 1 << 21) + "0]}";
    const ResourceCap cap = cap_memory(64 * megabyte);

    expect_blame<LimitError>([] { zeros(std::vector<int>(33, 1)); }, "zeros", "the limit of 32");
    CHECK_THROWS_WITH_AS(nested_loops(zeros({}), 100'000), doctest::Contains("64 bodies"), LimitError);
    const auto endless = jit([](const Tensor& x) -> Tensor {
      while (true) abs(x);
    });
    CHECK_THROWS_WITH_AS(endless(zeros({})), doctest::Contains("at most 1048576 ops"), LimitError);
    CHECK_THROWS_AS(Program::parse("weft 1\nprogram(x: f32[" + repeated("(", 1 << 20)), LimitError);
    const std::filesystem::path& countless = safetensors.with_bytes(length_of_header(values.size()) + values);
    expect_blame<LimitError>([&] { load_all(countless); }, "load_all", "the limit of 2097152 values");
    expect_blame<FormatError>([&] { load_all(safetensors.with_bytes(length_of_header(100'000'001))); },
                              "load_all", "the limit is 100000000");
    CHECK_THROWS_AS(load(npy.with_bytes(std::string("\x93NUMPY\2\0\xff\xff\xff\x7f", 12))), FormatError);

    // These are within the limits, and still too much here. The files are sparse.
    std::filesystem::resize_file(safetensors.with_bytes(length_of_header(99'000'000)), 99'000'008);
    expect_blame<LimitError>([&] { load_all(safetensors.file); }, "load_all", "not enough memory");
    const std::string header = R"({"x":{"dtype":"U8","shape":[99000000],"data_offsets":[0,99000000]}})";
    std::filesystem::resize_file(safetensors.with_bytes(length_of_header(header.size()) + header),
                                 8 + header.size() + 99'000'000);
    expect_blame<LimitError>([&] { load_all(safetensors.file); }, "load_all", "cannot allocate");
    expect_blame<LimitError>([&] { load_all(safetensors.file, Loading::map); }, "load_all", "cannot map");
  }

  TEST_CASE("an update in place that runs out of memory half way loses nothing") {
    // The weights are packed by a step of the plan, when the table has been handed on already.
    const Tensor weights = tensor(std::vector<float>(1024 * 1024, 1), {1024, 1024});
    const Tensor rows = tensor(std::vector<float>(8 * 1024, 1), {8, 1024});
    const Tensor table = update_slice(tensor(std::vector<float>(12 * 1024, 2), {12, 1024}), 0, tensor(1),
                                      matmul(rows, weights));
    const std::int64_t limit = memory_limit();
    set_memory_limit(0);
    CHECK_THROWS_AS(eval(table), LimitError);
    set_memory_limit(limit);
    reset_stats();
    eval(table);
    expect(sum(table), {8 * 1024 * 1024 + 4 * 1024 * 2});
    CHECK(stats().copied_bytes == 0);
  }

  TEST_CASE("loops nest as deep as the limit") { expect(nested_loops(zeros({}), 64), {1}); }

  TEST_CASE("thousands of pieces are joined by several kernels") {
    constexpr int count = 64 * 64 + 1;
    std::vector<Tensor> pieces;
    pieces.reserve(count);
    for (int i = 0; i < count; ++i) pieces.push_back(tensor({i}));
    reset_stats();
    expect(concatenate(pieces), ramp(count));
    CHECK(stats().kernels_built <= 2);
  }

  TEST_CASE("many pieces are joined along any axis, at any size, in a loop and under vmap") {
    const auto widen = [](const Tensor& x) {
      std::vector<Tensor> pieces{x};
      while (pieces.size() < 70) pieces.push_back(pieces.back() + 1);
      return concatenate(pieces, -1);
    };
    const auto looped = [&](const Tensor& x) {
      return fold([&](const Tensor& y, const Tensor&) { return slice(widen(y), -1, -2); }, x, arange(2));
    };
    for (const int rows : {3, 0, 20}) {
      const auto results = [&](Device device) {
        const Tensor x = dynamic(tensor(ramp(2 * rows), {rows, 2}).to(device), 0, "rows");
        return concatenate({widen(x) * 2, looped(x), vmap(looped)(x)}, 1).to_vector<double>();
      };
      CHECK(results(default_device()) == results(Device::reference()));
    }
  }

  TEST_CASE("a tensor may have more than 2^31 elements") {
    if (!is_fresh_process()) return;
    constexpr std::int64_t width = 1 << 16;
    constexpr std::int64_t count = (std::int64_t{1} << 31) + width;
    constexpr std::int64_t far = count - 3;
    const Tensor x = where(arange(count) == far, tensor(9, u8), tensor(1, u8));
    REQUIRE(x.data<std::uint8_t>().size() == count);
    CHECK(x.data<std::uint8_t>()[far] == 9);
    CHECK(sum(x).item<std::int64_t>() == count + 8);
    CHECK(argmax(x).item<std::int64_t>() == far);
    expect(take(x, tensor({far, far - (std::int64_t{1} << 31), std::int64_t{-3}})), {9, 1, 9});
    expect(dynamic_slice(x, 0, tensor(far), 2), {9, 1});
    expect(slice(flip(x), 0, 1, 3), {1, 9});
    expect(argmax(transpose(reshape(x, {-1, width}))[-3]), {32'768});
    expect_blame<IndexError>([&] { eval(take(x, tensor({count}))); }, "take", "2147549184 is outside");
  }

  TEST_CASE("a save that runs out of room, or is killed, leaves the old file whole") {
    if (!is_fresh_process()) return;
    const Tensor large = tensor(std::vector<float>(1 << 16));
    for (const std::string name : {"x.npy", "x.npz", "x.safetensors"}) {
      INFO(name);
      const ScratchFile scratch(name.c_str());
      const auto write = [&](const Tensor& x) {
        name == "x.npy" ? save(scratch.file, x) : save(scratch.file, {{"x", x}});
        return true;
      };
      write(tensor({1, 2, 3}));
      const std::string old = contents(scratch.file);
      // The room ends in the middle, or in the last bytes, which are written only on closing.
      for (const rlim_t room : {100'000, 4 << 16}) {
        const ResourceCap full(RLIMIT_FSIZE, room);
        std::signal(SIGXFSZ, SIG_IGN);
        CHECK_THROWS_WITH_AS(write(large), doctest::Contains("too large"), FormatError);
        CHECK(scratch.entries() == 1);
      }
      const int status = status_of_child([&] {
        const ResourceCap full(RLIMIT_FSIZE, 100'000);
        std::signal(SIGXFSZ, [](int) { std::raise(SIGKILL); });
        return write(large);
      });
      CHECK(WTERMSIG(status) == SIGKILL);
      CHECK(contents(scratch.file) == old);
    }
  }
}
