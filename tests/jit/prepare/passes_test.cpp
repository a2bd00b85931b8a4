#include "ir/passes/passes.h"
#include "before_after.h"
#include "jit/gpu/gpu.h"
#include "jit/prepare/passes.h"

namespace weft::jit {
namespace {

using testing::check_pass;

ir::Graph sunk(const ir::Graph& graph, ir::Guards& guards) {
  return ir::remove_dead_code(sink_producers(graph, guards));
}

ir::Graph counted(const ir::Graph& graph, ir::Guards& guards) {
  int slots = 1;
  return count_steps(graph, guards, slots);
}

TEST_SUITE("prepare") {
  TEST_CASE("on a GPU a long scatter of floats is sorted, and one of integers is atomic") {
    check_pass([](const ir::Graph& graph,
                  ir::Guards& guards) { return order_scatters(graph, guards, {.atomic_bytes = 8}); },
               R"(
program(x: f32[9], counts: i32[9], at: i64[n], u: f32[n], ones: i32[n]) -> (a: f32[9], b: i32[9]) {
  %a = scatter x, at, u axis=0 sum
  %b = scatter counts, at, ones axis=0 sum
  return %a, %b
})",
               R"(
program(x: f32[9], counts: i32[9], at: i64[n], u: f32[n], ones: i32[n]) -> (a: f32[9], b: i32[9]) {
  %0 = argsort at axis=0 length=n : i64[n]
  %1 = gather at, %0 axis=0 : i64[n]
  %2 = gather u, %0 axis=0 : f32[n]
  %3 = scatter x, %1, %2 axis=0 sum sorted : f32[9]
  %4 = scatter counts, at, ones axis=0 sum any_order : i32[9]
  return %3, %4
})");
  }

  TEST_CASE("the elementwise producer of a sequence moves into the scan") {
    check_pass(sunk, R"(
program(xs: f32[n,4], start: f32[4]) -> (y: f32[4]) {
  %squares = mul xs, xs
  %y = scan carry(%c = start) over(%square = %squares) {
    %next = add %c, %square
    yield %next
  }
  return %y
})",
               R"(
program(xs: f32[n,4], start: f32[4]) -> (y: f32[4]) {
  %0 = scan carry(%1 = start) over(%2 = xs) {
    %3 = mul %2, %2 : f32[4]
    %4 = add %1, %3 : f32[4]
    yield %4
  } : f32[4]
  return %0
})");
  }

  TEST_CASE("a scan stacks its output where a transpose would move it") {
    check_pass(stack_in_place, R"(
program(xs: f32[n,4]) -> (y: f32[4,n]) {
  %ys = scan over(%x = xs) {
    %e = exp %x
    yield %e
  }
  %y = transpose %ys order=[1,0]
  return %y
})",
               R"(
program(xs: f32[n,4]) -> (y: f32[4,n]) {
  %0 = scan stack=[1] over(%1 = xs) {
    %2 = exp %1 : f32[4]
    yield %2
  } : f32[4,n]
  return %0
})");
  }

  TEST_CASE("a scan gets a counter, and slices its sequences by it") {
    check_pass(counted, R"(
program(xs: f32[n,4], start: f32[4]) -> (y: f32[4]) {
  %y = scan reverse carry(%c = start) over(%x = xs) {
    %next = add %c, %x
    yield %next
  }
  return %y
})",
               R"(
program(xs: f32[n,4], start: f32[4]) -> (y: f32[4]) {
  %0 = scan reverse steps(t < n) carry(%1 = start) {
    %2 = slice xs axis=0 start=n-t-1 length=1 : f32[1,4]
    %3 = reshape %2 : f32[4]
    %4 = add %1, %3 : f32[4]
    yield %4
  } : f32[4]
  return %0
})");
  }

  TEST_CASE("a long reduction is cut into blocks, and a short one is not") {
    check_pass(
        [](const ir::Graph& graph, ir::Guards& guards) {
          return split_reductions(graph, guards, {.vector_bytes = 32, .launch_cost = 100'000});
        },
        R"(
program(long: f32[1000000], short: f32[1000]) -> (a: f32[], b: f32[]) {
  %a = reduce_sum long axes=[0]
  %b = reduce_sum short axes=[0]
  return %a, %b
})",
        R"(
program(long: f32[1000000], short: f32[1000]) -> (a: f32[], b: f32[]) {
  %0 = reduce_sum long axes=[0] block=8192 : f32[123]
  %1 = reduce_sum %0 axes=[0] : f32[]
  %2 = reshape %1 : f32[]
  %3 = reduce_sum short axes=[0] : f32[]
  %4 = reshape %3 : f32[]
  return %2, %4
})");
  }

  TEST_CASE("a scatter writes over a temporary, and over a copy of an input") {
    check_pass(overwrite_in_place, R"(
program(x: f32[8], index: i64[3], updates: f32[3]) -> (y: f32[8]) {
  %first = scatter x, index, updates axis=0 sum
  %y = scatter %first, index, updates axis=0 max
  return %y
})",
               R"(
program(x: f32[8], index: i64[3], updates: f32[3]) -> (y: f32[8]) {
  %0 = copy x : f32[8]
  %1 = donate %0 result=0 : f32[8]
  %2 = scatter %1, index, updates axis=0 sum : f32[8]
  %3 = donate %2 result=0 : f32[8]
  %4 = scatter %3, index, updates axis=0 max : f32[8]
  return %4
})");
  }

  TEST_CASE("a result that appends to a large input inherits it") {
    check_pass(assemble_in_place, R"(
program(cache: f32[n,64], row: f32[1,64]) -> (grown: f32[n+1,64]) {
  %grown = concatenate cache, row axis=0
  return %grown
})",
               R"(
program(cache: f32[n,64], row: f32[1,64]) -> (grown: f32[n+1,64]) {
  %0 = inherit cache : f32[n,64]
  %1 = copy row : f32[1,64]
  %2 = assemble %0, %1 axis=0 : f32[n+1,64]
  return %2
})");
  }

  TEST_CASE("a result that updates a large input may overwrite it") {
    check_pass(overwrite_in_place, R"(
program(table: f32[4096], at: i64[], part: f32[2]) -> (y: f32[4096]) {
  %y = update_slice table, at, part axis=0
  return %y
})",
               R"(
program(table: f32[4096], at: i64[], part: f32[2]) -> (y: f32[4096]) {
  %0 = inherit table overwrites : f32[4096]
  %1 = donate %0 result=0 : f32[4096]
  %2 = update_slice %1, at, part axis=0 : f32[4096]
  return %2
})");
  }

  TEST_CASE("a result shares memory with no input and no other result") {
    check_pass(overwrite_in_place, R"(
program(x: f32[4]) -> (a: f32[4], b: f32[4], c: f32[4]) {
  %e = exp x
  return x, %e, %e
})",
               R"(
program(x: f32[4]) -> (a: f32[4], b: f32[4], c: f32[4]) {
  %0 = exp x : f32[4]
  %1 = copy x : f32[4]
  %2 = copy %0 : f32[4]
  return %1, %0, %2
})");
  }
}

}  // namespace
}  // namespace weft::jit
