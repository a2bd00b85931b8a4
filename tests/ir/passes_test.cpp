#include "ir/passes/passes.h"

#include <doctest/doctest.h>

#include "ir/builder.h"
#include "ir/print.h"
#include "ir/verify.h"

namespace weft::ir {
namespace {

// A graph of one f32[n,4] parameter.
struct Sketch {
  Guards guards;
  Builder b{guards};
  Size n = make_symbol({.name = "n", .value = 3});
  Value x = b.parameter({f32, {n, 4}});

  Graph finish(Values results) { return std::move(b).finish(std::move(results)); }
  std::string simplified(Values results) {
    return ops(remove_dead_code(simplify(finish(std::move(results)), guards)));
  }

  static std::string ops(const Graph& graph) {
    verify(graph);
    std::string text;
    for_each_operation(graph, [&](const Operation& operation) {
      text.append(text.empty() ? "" : " ").append(info(operation.op).name);
    });
    return text;
  }
};

TEST_CASE_FIXTURE(Sketch, "equal nodes merge and dead ones go") {
  b.apply(Op::sin, {x});
  CHECK(simplified({b.apply(Op::add, {b.apply(Op::exp, {x}), b.apply(Op::exp, {x})})}) == "exp add");
}

TEST_CASE_FIXTURE(Sketch, "views that undo each other go") {
  const Operation transpose{.op = Op::transpose, .ints = {1, 0}};
  const Value back = b.apply(transpose, {b.apply(transpose, {x})});
  const Value same = b.reshape(b.reshape(back, {n * 4}), {n, 4});
  CHECK(simplified({b.apply(Op::exp, {b.apply(Op::mul, {same, b.constant(1, f32)})})}) == "exp");
}

TEST_CASE_FIXTURE(Sketch, "what IEEE tells apart stays") {
  const Value zero = b.constant(0, f32);
  CHECK(simplified({b.apply(Op::mul, {x, zero}), b.apply(Op::add, {x, zero}), b.cast(b.cast(x, f16), f32)}) ==
        "full mul add cast cast");
}

TEST_CASE_FIXTURE(Sketch, "a product fuses into a sum only if nothing else uses it") {
  const Value once = b.apply(Op::mul, {x, x});
  const Value twice = b.apply(Op::mul, {x, b.apply(Op::add, {once, x})});
  CHECK(ops(fuse_multiply_adds(finish({b.apply(Op::sub, {twice, x}), twice}), guards)) == "fma mul sub");
}

TEST_CASE_FIXTURE(Sketch, "halves round after every op") {
  const Value half = b.cast(x, f16);
  const Graph widened = widen_halves(finish({b.apply(Op::exp, {b.apply(Op::neg, {half})})}), guards);
  CHECK(ops(widened) == "cast cast neg cast cast exp cast");
}

TEST_CASE_FIXTURE(Sketch, "a composite expands without a guard") {
  const Graph expanded =
      expand_composites(finish({b.apply({.op = Op::log_softmax, .ints = {0}}, {x})}), guards);
  CHECK(ops(expanded) == "reduce_max reshape sub exp reduce_sum reshape log sub");
  CHECK(guards.conditions().empty());
}

TEST_CASE_FIXTURE(Sketch, "a scan loses the carries and outputs that nothing reads") {
  Builder body(guards);
  const Type row{f32, {4}};
  const Values in{body.parameter(row), body.parameter(row), body.parameter(row), body.parameter(row)};
  const Values out{body.apply(Op::add, {in[0], in[1]}), body.apply(Op::mul, {in[1], in[3]}),
                   body.apply(Op::sin, {in[2]}), body.apply(Op::exp, {in[0]})};
  const Value zeros = b.apply(make_full(Literal::from_int(0, f32), {4}), {});
  const Values results =
      b.add(LoopLayout{3, 1}.operation(n, std::move(body).finish(out)), {zeros, zeros, zeros, x});
  const Graph pruned = remove_dead_code(finish({results[0]}));
  verify(pruned);
  CHECK(to_string(pruned) == R"(program(%0: f32[n,4]) -> (f32[4]) {
  %1 = full 0 : f32[4]
  %2, %3 = scan carry(%4 = %1, %5 = %1) over(%6 = %0) {
    %7 = add %4, %5 : f32[4]
    %8 = mul %5, %6 : f32[4]
    yield %7, %8
  } : f32[4], f32[4]
  return %2
}
)");
}

TEST_CASE_FIXTURE(Sketch, "the verifier rejects a wrong type and a use before its definition") {
  const Value y = b.apply(Op::exp, {x});
  const Graph good = finish({b.apply(Op::neg, {y})});
  CHECK_NOTHROW(verify(good));
  Graph mistyped = good;
  mistyped.definitions.back().type.shape.back() = 5;
  CHECK_THROWS_WITH_AS(verify(mistyped), doctest::Contains("type"), Error);
  Graph cyclic = good;
  cyclic.nodes.front().operands = good.results;
  CHECK_THROWS_WITH_AS(verify(cyclic), doctest::Contains("before it is defined"), Error);
}

TEST_CASE("a symbol's name stays one identifier in a dump") {
  SymbolNames names;
  const Symbol first = make_symbol({.name = "a b]\n"});
  CHECK(names(first) == "a_b__");
  CHECK(names(make_symbol({.name = "a_b__"})) == "a_b__.1");
  CHECK(names(first) == "a_b__");
  CHECK(names(make_symbol({.name = "7"})) == "s7");
}

}  // namespace
}  // namespace weft::ir
