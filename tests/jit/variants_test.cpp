#include "jit/variants.h"

#include <doctest/doctest.h>

namespace weft::jit {
namespace {

using Numbers = std::vector<std::int64_t>;

std::vector<Slot> extents(const Numbers& values) {
  std::vector<Slot> slots;
  for (const std::int64_t value : values) slots.push_back({value});
  return slots;
}

TEST_CASE("only the slots that change become symbols") {
  const Pattern first = generalize(extents({3, 128}), nullptr, 0);
  CHECK(first.matches(Numbers{3, 128}));
  CHECK_FALSE(first.matches(Numbers{4, 128}));
  const Pattern second = generalize(extents({4, 128}), &first, 1);
  CHECK(second.matches(Numbers{0, 128}));
  CHECK_FALSE(second.matches(Numbers{4, 64}));
}

TEST_CASE("a size computed from a marked one keeps its relation") {
  const ir::Size batch = ir::make_symbol({.name = "batch", .value = 1});
  const Pattern pattern =
      generalize(std::vector<Slot>{{batch}, {batch * 2, Slot::Role::attribute}}, nullptr, 0);
  CHECK(to_string(pattern.sizes[1]) == "2*batch");
  CHECK(pattern.matches(Numbers{5, 10}));
  CHECK_FALSE(pattern.matches(Numbers{5, 11}));
}

TEST_CASE("a number may change its sign, but a size may not") {
  const Pattern pattern = generalize(
      std::vector<Slot>{{2, Slot::Role::number, true}, {2, Slot::Role::attribute, true}}, nullptr, 0);
  CHECK(pattern.matches(Numbers{-1, 0}));
  CHECK_FALSE(pattern.matches(Numbers{0, -1}));
}

TEST_CASE("a small extent of a loop body is compiled in again") {
  Pattern four = generalize(extents({100, 4}), nullptr, 0);
  four.unrolled = {4};
  const Pattern six = generalize(extents({50, 6}), &four, 1);
  CHECK_FALSE(six.sizes[0].is_constant());
  CHECK(six.sizes[1] == 6);
  CHECK_FALSE(generalize(extents({50, 17}), &four, 1).sizes[1].is_constant());
}

TEST_CASE("the last variant of a structure serves every call") {
  Variants<int> variants;
  Numbers values(20, 2);
  int built = 0;
  for (std::int64_t& value : values) {
    ++value;
    if (!variants.find(values))
      variants.add(variants.next_pattern(extents(values)), std::make_shared<int>(++built));
  }
  CHECK(built == max_variants);
}

}  // namespace
}  // namespace weft::jit
