#include "jit/cache/variants.h"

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
  const Pattern first = generalize(extents({3, 128}), nullptr);
  CHECK(first.matches(Numbers{3, 128}));
  CHECK_FALSE(first.matches(Numbers{4, 128}));
  const Pattern second = generalize(extents({4, 128}), &first);
  CHECK(second.matches(Numbers{0, 128}));
  CHECK_FALSE(second.matches(Numbers{4, 64}));
}

TEST_CASE("a size computed from a marked one keeps its relation") {
  const ir::Size batch = ir::make_symbol({.name = "batch", .value = 1});
  const Pattern pattern = generalize(std::vector<Slot>{{batch}, {batch * 2, Slot::Role::attribute}}, nullptr);
  CHECK(to_string(pattern.sizes[1]) == "2*batch");
  CHECK(pattern.matches(Numbers{5, 10}));
  CHECK_FALSE(pattern.matches(Numbers{5, 11}));
}

TEST_CASE("a number may change its sign, but a size may not") {
  const Pattern pattern =
      generalize(std::vector<Slot>{{2, Slot::Role::number, true}, {2, Slot::Role::attribute, true}}, nullptr);
  CHECK(pattern.matches(Numbers{-1, 0}));
  CHECK_FALSE(pattern.matches(Numbers{0, -1}));
}

TEST_CASE("a small extent of a loop body is compiled in again") {
  Pattern four = generalize(extents({100, 4}), nullptr);
  four.unrolled = {4};
  const Pattern six = generalize(extents({50, 6}), &four);
  CHECK_FALSE(six.sizes[0].is_constant());
  CHECK(six.sizes[1] == 6);
  CHECK_FALSE(generalize(extents({50, 17}), &four).sizes[1].is_constant());
}

TEST_CASE("the last variant of a structure serves every call") {
  Variants<int> variants;
  Numbers values(20, 2);
  int built = 0;
  for (std::int64_t& value : values) {
    ++value;
    if (variants.find(values, 0)) continue;
    const std::optional<Pattern> latest = variants.latest();
    variants.add(generalize(extents(values), latest ? &*latest : nullptr), std::make_shared<int>(++built), 0);
  }
  CHECK(built == last_generation + 1);
}

TEST_CASE("a guard that keeps failing does not make the other sizes symbols") {
  Pattern pattern = generalize(extents({1, 128}), nullptr);
  for (std::int64_t n = 2; n < 20; ++n) pattern = generalize(extents({n, 128}), &pattern);
  CHECK(pattern.sizes[1] == 128);
}

}  // namespace
}  // namespace weft::jit
