#include "check.h"
#include "tests/lazy/blame.h"

using namespace weft;

namespace {

constexpr std::int64_t least_i64 = std::numeric_limits<std::int64_t>::min();
constexpr std::int64_t greatest_i64 = std::numeric_limits<std::int64_t>::max();

// On the host, in a kernel's lanes, and of a constant.
template <class T>
void expect_cast(const std::vector<T>& values, DType to, const std::vector<double>& want) {
  INFO("to ", to, " from ", tensor(values).dtype());
  expect(tensor(values, to), want);
  expect(tensor(values).to(to), want);
  expect(tensor(values.front()).to(to), {want.front()});
}

// Beside each tie between neighbours with `digits` bits, at every magnitude where f32 would lose the
// difference.
template <class T>
void expect_integers_round_once(DType to, int digits) {
  std::vector<T> values;
  std::vector<double> want;
  for (int bit = 25; bit < std::numeric_limits<T>::digits; ++bit) {
    const T base = T{1} << bit;
    const T half = base >> digits;
    const auto step = 2 * static_cast<double>(half);
    for (const int sign : {1, std::is_signed_v<T> ? -1 : 1}) {
      for (const auto& [offset, steps] :
           {std::pair<T, int>{half + 1, 1}, {half, 0}, {3 * half - 1, 1}, {3 * half, 2}}) {
        values.push_back((base + offset) * static_cast<T>(sign));
        want.push_back(sign * (static_cast<double>(base) + steps * step));
      }
    }
  }
  expect_cast(values, to, want);
}

}  // namespace

TEST_SUITE("casts") {
  TEST_CASE("an f64 rounds to a half once") {
    constexpr double nudge = 0x1p-40;
    expect_cast<double>({1 + 0x1p-11 + nudge, 1 + 0x1p-11, -1 - 0x3p-11 + nudge, 65520 - 1e-9, 65520,
                         0x1p-25 + 0x1p-70, 1e-300, -1e300, inf, not_a_number},
                        f16, {1 + 0x1p-10, 1, -1 - 0x1p-10, 65504, inf, 0x1p-24, 0, -inf, inf, not_a_number});
    expect_cast<double>(
        {1 + 0x1p-8 + nudge, 1 + 0x1p-8, -1 - 0x3p-8 + nudge, 0x1.feffffffffp127, 1e39, not_a_number}, bf16,
        {1 + 0x1p-7, 1, -1 - 0x1p-7, 0x1.fep127, inf, not_a_number});
  }

  TEST_CASE("an integer rounds to a float once") {
    expect_integers_round_once<std::int32_t>(bf16, 8);
    expect_integers_round_once<std::uint32_t>(bf16, 8);
    expect_integers_round_once<std::int64_t>(bf16, 8);
    expect_integers_round_once<std::uint64_t>(bf16, 8);
    expect_integers_round_once<std::int64_t>(f32, 24);
    expect_integers_round_once<std::uint64_t>(f32, 24);
    expect_cast<std::int64_t>({least_i64, greatest_i64, 257, -259}, bf16, {-0x1p63, 0x1p63, 256, -260});
    expect_cast<std::int64_t>({2049, 65519, least_i64}, f16, {2048, 65504, -inf});
  }

  TEST_CASE("a read refuses what its integer type cannot hold") {
    const Tensor large = tensor(std::int64_t{5'000'000'000});
    expect_blame<ValueError>([&] { (void)large.item<int>(); }, "item", "5000000000 does not fit i32");
    expect_blame<ValueError>([] { (void)tensor({1, -1}).to_vector<std::size_t>(); }, "to_vector", "-1 ");
    expect_blame<ValueError>([] { (void)tensor(65536).item<std::uint16_t>(); }, "item", "65536");
    expect_blame<ValueError>([] { (void)tensor({-1}).to_vector<std::uint16_t>(); }, "to_vector", "-1");
    for (const DType dtype : {f16, bf16, f32, f64}) {
      for (const float value : {not_a_number, inf, -inf, 256.f, -1.f})
        CHECK_THROWS_AS((void)tensor({value}, dtype).item<std::uint8_t>(), ValueError);
      CHECK(tensor({-0.75, 2.5, 255.}, dtype).to_vector<std::uint8_t>() ==
            std::vector<std::uint8_t>{0, 2, 255});
    }
    CHECK_THROWS_AS((void)tensor(0x1p63).item<std::int64_t>(), ValueError);
    CHECK_THROWS_AS((void)tensor(0x1p31f).item<int>(), ValueError);
    CHECK_THROWS_AS((void)tensor(~std::uint64_t{0}).item<std::int64_t>(), ValueError);
    CHECK(tensor(-0x1p63).item<std::int64_t>() == least_i64);
    CHECK(tensor(-128.9).item<std::int8_t>() == -128);
    CHECK(tensor(65535).item<std::uint16_t>() == 65535);
    CHECK(large.item<bool>());
  }

  TEST_CASE("so does tensor, but a cast wraps or saturates") {
    expect_blame<ValueError>([] { tensor({300, -1}, u8); }, "tensor", "300 does not fit u8");
    expect_blame<ValueError>([] { tensor({{1, not_a_number}}, i32); }, "tensor", "nan");
    expect(tensor({2.9, -2.9}, i8), {2, -2});
    CHECK(tensor({0, greatest_i64}, i64).to_vector<std::int64_t>() ==
          std::vector<std::int64_t>{0, greatest_i64});
    expect(tensor({300, -1}).to(u8), {44, 255});
    expect(tensor({300.f, -1.f}).to(u8), {255, 0});
  }

  TEST_CASE("running totals of u64 are u64") {
    const Tensor x = tensor({std::uint64_t{1} << 62, std::uint64_t{2}, std::uint64_t{1} << 62});
    CHECK(cumsum(x, 0)[2].item<std::uint64_t>() == (std::uint64_t{1} << 63) + 2);
    CHECK(cumprod(x, 0)[1].item<std::uint64_t>() == std::uint64_t{1} << 63);
  }

  TEST_CASE("a fused multiply-add moves no step") {
    // The product rounds up to 1, and only a fused sum would fall short of 0.
    const Tensor a = tensor({1 + 0x1p-20f, 1 + 0x1p-20f});
    const Tensor b = tensor({1 - 0x1p-20f, 1 - 0x1p-20f});
    expect(floor(flip(a * b - 1) * 2), {0, 0});
    expect(((a * b - 1) * 0x1p41f).to(i32), {0, 0});
    expect(floor_divide(a * b - 1, 1), {0, 0});
    expect(remainder(a * b - 1, 1), {0, 0});
  }
}
