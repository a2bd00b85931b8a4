#include "ir/size/guards.h"

#include <doctest/doctest.h>

#include <array>

#include "ir/infer.h"

namespace weft::ir {
namespace {

Size valued_symbol(const char* name, std::int64_t value) {
  return make_symbol({.name = name, .value = value});
}

std::string assumed(const Guards& guards) {
  std::string text;
  for (const Condition& condition : guards.conditions()) text += to_string(condition) + ";";
  return text;
}

Shape broadcast(const Type& a, const Type& b, Guards& guards) {
  return infer({.op = Op::add}, std::array{&a, &b}, guards).front().shape;
}

TEST_CASE("what can be proved is not guarded") {
  const Size n = valued_symbol("n", 3);
  Guards guards;
  CHECK(guards.at_most(n, n * 2));
  CHECK_FALSE(guards.equal(n + 1, 0));
  CHECK(assumed(guards).empty());
}

TEST_CASE("a comparison is guarded the way it came out") {
  const Size n = valued_symbol("n", 3);
  Guards guards;
  CHECK(guards.at_most(n, 4));
  CHECK_FALSE(guards.at_most(n, 1));
  CHECK_FALSE(guards.equal(n, 2));
  CHECK(assumed(guards) == "n <= 4;2 <= n;n != 2;");
}

TEST_CASE("an equality replaces the newer symbol") {
  const Size batch = valued_symbol("batch", 2);
  const Size m = valued_symbol("m", 394);
  Guards guards;
  CHECK(guards.equal(batch * 197, m));
  CHECK(guards.resolve(m + 1) == batch * 197 + 1);
  CHECK(guards.pin(batch) == 2);
  CHECK(guards.resolve(m) == 394);
  CHECK(guards.open_conditions().empty());
}

TEST_CASE("an equality that cannot be solved still gives both sides one form") {
  const Size a = valued_symbol("a", 2) * valued_symbol("b", 6);
  const Size c = valued_symbol("c", 3) * valued_symbol("d", 4);
  Guards guards;
  CHECK(guards.equal(a, c));
  CHECK(guards.resolve(a) == guards.resolve(c));
  CHECK(guards.open_conditions().size() == 1);
}

TEST_CASE("a size that equals a function of itself keeps its own form") {
  const Size rows = ir::ceil_div(valued_symbol("n", 2), 4);
  const Size pooled = ir::ceil_div(rows, 3);
  for (const auto& [a, b] : {std::pair{rows, pooled}, std::pair{pooled, rows}}) {
    Guards guards;
    CHECK(guards.equal(a, b));
    CHECK(guards.resolve(pooled) == rows);
  }
}

TEST_CASE("broadcasting takes the guard that holds most widely") {
  const Size n = valued_symbol("n", 1);
  const Size m = valued_symbol("m", 1);
  Guards guards;
  CHECK(broadcast({f32, {n}}, {f32, {1}}, guards) == Shape{n});
  CHECK(assumed(guards).empty());
  CHECK(broadcast({f32, {n}}, {f32, {m}}, guards) == Shape{n});
  CHECK(assumed(guards) == "n == m;");

  Guards stretched;
  CHECK(broadcast({f32, {n}}, {f32, {5}}, stretched) == Shape{5});
  CHECK(assumed(stretched) == "n == 1;");
}

}  // namespace
}  // namespace weft::ir
