#include "ir/passes/passes.h"

#include "before_after.h"

namespace weft::ir {
namespace {

using testing::check_pass;

Graph pruned(const Graph& graph, Guards& /*guards*/) { return remove_dead_code(graph); }
Graph cleaned(const Graph& graph, Guards& guards) { return remove_dead_code(simplify(graph, guards)); }
Graph hoisted(const Graph& graph, Guards& guards) {
  return remove_dead_code(hoist_invariants(graph, guards));
}

// A call has no text, so this makes one of each `copy`.
Graph with_calls_for_copies(const Graph& graph, const std::string& function) {
  const auto callee = std::make_shared<const Graph>(parse_module("weft 1" + function).graph);
  Graph caller = graph;
  for (Node& node : caller.nodes) {
    if (node.op() != Op::copy) continue;
    node.operation.op = Op::call;
    node.operation.sizes = {graph.type(node.operands.front()).shape.front()};
    node.operation.regions = {callee};
  }
  return caller;
}

TEST_SUITE("passes") {
  TEST_CASE("each call becomes its function at its own size, and lends its line to ops without one") {
    const auto inlined = [](const Graph& graph, Guards& guards) {
      return inline_calls(with_calls_for_copies(graph, R"(
program(v: f32[length]) -> (u: f32[length]) {
  %ramp = iota : f32[length]
  %u = mul v, %ramp  // function.cpp:7
  return %u
})"),
                          guards);
    };
    check_pass(inlined, R"(
program(x: f32[n], w: f32[3]) -> (y: f32[n], z: f32[3]) {
  %y = copy x  // caller.cpp:1
  %z = copy w  // caller.cpp:2
  return %y, %z
})",
               R"(
program(x: f32[n], w: f32[3]) -> (y: f32[n], z: f32[3]) {
  %0 = iota : f32[n]                                              // caller.cpp:1
  %1 = mul x, %0 : f32[n]                                         // function.cpp:7
  %2 = iota : f32[3]                                              // caller.cpp:2
  %3 = mul w, %2 : f32[3]                                         // function.cpp:7
  return %1, %3
})");
  }

  TEST_CASE("equal nodes merge and dead ones go") {
    check_pass(cleaned, R"(
program(x: f32[n,4]) -> (y: f32[n,4]) {
  %unused = sin x
  %a = exp x
  %b = exp x
  %y = add %a, %b
  return %y
})",
               R"(
program(x: f32[n,4]) -> (y: f32[n,4]) {
  %0 = exp x : f32[n,4]
  %1 = add %0, %0 : f32[n,4]
  return %1
})");
  }

  TEST_CASE("views that undo each other go") {
    check_pass(cleaned, R"(
program(x: f32[n,4]) -> (y: f32[n,4]) {
  %turned = transpose x order=[1,0]
  %back = transpose %turned order=[1,0]
  %flat = reshape %back : f32[4*n]
  %same = reshape %flat : f32[n,4]
  %one = full 1 : f32[]
  %scaled = mul %same, %one
  %y = exp %scaled
  return %y
})",
               R"(
program(x: f32[n,4]) -> (y: f32[n,4]) {
  %0 = exp x : f32[n,4]
  return %0
})");
  }

  TEST_CASE("a constant index loses its list, its clamp and its mask") {
    check_pass(cleaned, R"(
program(x: f32[8], i: i32[1]) -> (y: f32[3], z: f32[3]) {
  %minus_one = full -1 : i32[1]
  %list = concatenate i, %minus_one axis=0
  %last = slice %list axis=0 start=1 length=1
  %number = reshape %last : i32[]
  %unsigned = cast %number : u64[]
  %room = full 5 : u64[]
  %inside = less_equal %unsigned, %room
  %clamped = minimum %unsigned, %room
  %start = cast %clamped : i64[]
  %window = dynamic_slice x, %start axis=0 length=3
  %negated = neg %window
  %y = where %inside, %window, %negated
  %beyond = add %start, %start
  %z = dynamic_slice x, %beyond axis=0 length=3
  return %y, %z
})",
               R"(
program(x: f32[8], i: i32[1]) -> (y: f32[3], z: f32[3]) {
  %0 = slice x axis=0 start=5 length=3 : f32[3]
  %1 = neg %0 : f32[3]
  %2 = full 10 : i64[]
  %3 = dynamic_slice x, %2 axis=0 length=3 : f32[3]
  return %1, %3
})");
  }

  TEST_CASE("what IEEE tells apart stays") {
    check_pass(cleaned, R"(
program(x: f32[4]) -> (a: f32[4], b: f32[4], c: f32[4], d: f32[4]) {
  %zero = full 0 : f32[]
  %minus_zero = full -0 : f32[]
  %a = mul x, %zero
  %b = add x, %zero
  %c = add x, %minus_zero
  %half = cast x : f16[4]
  %d = cast %half : f32[4]
  return %a, %b, %c, %d
})",
               R"(
program(x: f32[4]) -> (a: f32[4], b: f32[4], c: f32[4], d: f32[4]) {
  %0 = full 0 : f32[]
  %1 = mul x, %0 : f32[4]
  %2 = add x, %0 : f32[4]
  %3 = cast x : f16[4]
  %4 = cast %3 : f32[4]
  return %1, %2, x, %4
})");
  }

  TEST_CASE("a product fuses into a sum only if nothing else uses it") {
    check_pass(fuse_multiply_adds, R"(
program(x: f32[4]) -> (y: f32[4], z: f32[4]) {
  %once = mul x, x
  %sum = add %once, x
  %twice = mul x, %sum
  %y = sub %twice, x
  return %y, %twice
})",
               R"(
program(x: f32[4]) -> (y: f32[4], z: f32[4]) {
  %0 = fma x, x, x : f32[4]
  %1 = mul x, %0 : f32[4]
  %2 = sub %1, x : f32[4]
  return %2, %1
})");
  }

  TEST_CASE("halves round after every op") {
    check_pass(widen_halves, R"(
program(x: f16[4]) -> (y: f16[4]) {
  %negated = neg x
  %y = exp %negated
  return %y
})",
               R"(
program(x: f16[4]) -> (y: f16[4]) {
  %0 = cast x : f32[4]
  %1 = neg %0 : f32[4]
  %2 = cast %1 : f16[4]
  %3 = cast %2 : f32[4]
  %4 = exp %3 : f32[4]
  %5 = cast %4 : f16[4]
  return %5
})");
  }

  TEST_CASE("a composite expands without a guard, and its parts keep its line") {
    check_pass(expand_composites, R"(
program(x: f32[n,4]) -> (y: f32[n,4]) {
  %y = log_softmax x axis=0  // model.cpp:7
  return %y
})",
               R"(
program(x: f32[n,4]) -> (y: f32[n,4]) {
  %0 = reduce_max x axes=[0] : f32[4]                             // model.cpp:7
  %1 = reshape %0 : f32[1,4]                                      // model.cpp:7
  %2 = sub x, %1 : f32[n,4]                                       // model.cpp:7
  %3 = exp %2 : f32[n,4]                                          // model.cpp:7
  %4 = reduce_sum %3 axes=[0] : f32[4]                            // model.cpp:7
  %5 = reshape %4 : f32[1,4]                                      // model.cpp:7
  %6 = log %5 : f32[1,4]                                          // model.cpp:7
  %7 = sub %2, %6 : f32[n,4]                                      // model.cpp:7
  return %7
})");
  }

  TEST_CASE("a scan loses the carries and outputs that nothing reads") {
    check_pass(pruned, R"(
program(xs: f32[n,4]) -> (y: f32[4]) {
  %zeros = full 0 : f32[4]
  %y, %1, %2, %3 = scan carry(%a = %zeros, %b = %zeros, %c = %zeros) over(%x = xs) {
    %next_a = add %a, %b
    %next_b = mul %b, %x
    %next_c = sin %c
    %output = exp %a
    yield %next_a, %next_b, %next_c, %output
  }
  return %y
})",
               R"(
program(xs: f32[n,4]) -> (y: f32[4]) {
  %0 = full 0 : f32[4]
  %1, %2 = scan carry(%3 = %0, %4 = %0) over(%5 = xs) {
    %6 = add %3, %4 : f32[4]
    %7 = mul %4, %5 : f32[4]
    yield %6, %7
  } : f32[4], f32[4]
  return %1
})");
  }

  TEST_CASE("a cond loses the results that nothing reads") {
    check_pass(pruned, R"(
program(p: bool[], x: f32[4], w: f32[4]) -> (y: f32[4]) {
  %y, %unused = cond p {
    %a = exp x
    %b = sin w
    yield %a, %b
  } else {
    yield x, w
  }
  return %y
})",
               R"(
program(p: bool[], x: f32[4], w: f32[4]) -> (y: f32[4]) {
  %0 = cond p {
    %1 = exp x : f32[4]
    yield %1
  } else {
    yield x
  } : f32[4]
  return %0
})");
  }

  TEST_CASE("a large invariant leaves its loop, unless it is small or can fail") {
    check_pass(hoisted, R"(
program(start: i32[100], w: i32[100], k: i32[]) -> (y: i32[100]) {
  %y = scan steps(5) carry(%c = start) {
    %large = mul w, w
    %small = neg k
    %may_fail = floor_divide %large, %small
    %next = add %c, %may_fail
    yield %next
  }
  return %y
})",
               R"(
program(start: i32[100], w: i32[100], k: i32[]) -> (y: i32[100]) {
  %0 = mul w, w : i32[100]
  %1 = scan steps(5) carry(%2 = start) {
    %3 = neg k : i32[]
    %4 = floor_divide %0, %3 : i32[100]
    %5 = add %2, %4 : i32[100]
    yield %5
  } : i32[100]
  return %1
})");
  }

  TEST_CASE("the verifier rejects a wrong type and a use before its definition") {
    const Graph good =
        parse_module("weft 1\nprogram(x: f32[4]) -> (y: f32[4]) {\n%0 = exp x\n%1 = neg %0\nreturn %1\n}")
            .graph;
    CHECK_NOTHROW(verify(good));
    Graph mistyped = good;
    mistyped.definitions.back().type.shape.back() = 5;
    CHECK_THROWS_WITH_AS(verify(mistyped), doctest::Contains("type"), Error);
    Graph cyclic = good;
    cyclic.nodes.front().operands = good.results;
    CHECK_THROWS_WITH_AS(verify(cyclic), doctest::Contains("before it is defined"), Error);
  }
}

}  // namespace
}  // namespace weft::ir
