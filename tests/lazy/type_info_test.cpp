#include <doctest/doctest.h>
#include <weft/weft.h>

#include <cstdint>
#include <limits>
#include <vector>

namespace weft {

TEST_SUITE("type info") {
  TEST_CASE("the limits of a type are those of C++ and of IEEE 754") {
    CHECK(finfo(f32).eps == std::numeric_limits<float>::epsilon());
    CHECK(finfo(c128).max == std::numeric_limits<double>::max());
    CHECK(finfo(c64).dtype == f32);
    CHECK(finfo(c64).bits == 32);
    CHECK(finfo(f16).max == 65504);
    CHECK(finfo(f16).smallest_normal == 0x1p-14);
    CHECK(finfo(bf16).eps == 0x1p-7);
    CHECK(iinfo(i8).min == -128);
    CHECK(iinfo(u16).max == 65535);
    CHECK(iinfo(u64).max == std::numeric_limits<std::uint64_t>::max());
    CHECK_THROWS_AS(finfo(i32), TypeError);
    CHECK_THROWS_AS(iinfo(bool_), TypeError);
  }

  TEST_CASE("result_type is the type of a sum") {
    const std::vector all{bool_, u8, i8, u16, i32, u32, i64, f16, bf16, f32, f64, c64, c128};
    for (const DType a : all) {
      for (const DType b : all) CHECK(result_type({a, b}) == (ones({2}, a) + ones({2}, b)).dtype());
    }
    CHECK_THROWS_AS(result_type({u64, i8}), TypeError);
    CHECK_THROWS_AS(result_type({}), ValueError);
  }

  TEST_CASE("can_cast allows what loses no value") {
    for (const auto& [from, to] :
         {std::pair{u8, i16}, {bool_, u8}, {i16, f32}, {i32, f64}, {f16, f32}, {f32, c64}}) {
      CHECK(can_cast(from, to));
      CHECK_FALSE(can_cast(to, from));
    }
    for (const auto& [a, b] : {std::pair{u8, i8}, {i8, u64}, {f16, bf16}, {i64, f64}, {f64, c64}}) {
      CHECK_FALSE(can_cast(a, b));
      CHECK_FALSE(can_cast(b, a));
    }
  }

  TEST_CASE("isdtype tells the kinds apart") {
    CHECK(isdtype(u32, TypeKind::integral));
    CHECK_FALSE(isdtype(u32, TypeKind::signed_integer));
    CHECK_FALSE(isdtype(bool_, TypeKind::unsigned_integer));
    CHECK_FALSE(isdtype(c64, TypeKind::real_floating));
    CHECK(isdtype(c64, TypeKind::numeric));
  }

  TEST_CASE("shapes that do not broadcast are named") {
    CHECK(broadcast_shapes({{3, 1}, {4}, {}}) == Shape{3, 4});
    CHECK_THROWS_WITH_AS(broadcast_shapes({{3}, {4}}), doctest::Contains("[4]"), ShapeError);
    CHECK_THROWS_AS(broadcast_arrays({ones({3}), ones({4})}), ShapeError);
  }
}

}  // namespace weft
