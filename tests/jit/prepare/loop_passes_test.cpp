#include "before_after.h"
#include "ir/passes/passes.h"
#include "jit/prepare/passes.h"

namespace weft::jit {
namespace {

using testing::check_pass;

// Those of no real machine, so that every machine gives the same text.
const Machine four_lanes{.cores = 2, .vector_bytes = 16, .last_level_bytes = 1 << 20, .launch_cost = 1 << 16};

ir::Graph as_scans(const ir::Graph& graph, ir::Guards& guards) {
  return ir::remove_dead_code(ir::simplify(lower_associative_scans(graph, guards, four_lanes), guards));
}

ir::Graph lifted(const ir::Graph& graph, ir::Guards& guards) {
  return ir::remove_dead_code(ir::simplify(lift_products(graph, guards), guards));
}

ir::Graph mapped(const ir::Graph& graph, ir::Guards& guards) {
  return map_batches(graph, guards, four_lanes);
}

TEST_SUITE("prepare") {
  TEST_CASE("a short associative scan becomes a plain one, whose first step combines nothing") {
    check_pass(as_scans, R"(
program(x: f32[8]) -> (y: f32[8]) {
  %y = associative_scan axes=[0] left(%a = x) right(%b = x) {
    %larger = maximum %a, %b
    yield %larger
  }
  return %y
})",
               R"(
program(x: f32[8]) -> (y: f32[8]) {
  %0 = full 0 : f32[]
  %1 = iota : i64[8]
  %2, %3 = scan carry(%4 = %0) over(%5 = %1, %6 = x) {
    %7 = maximum %4, %6 : f32[]
    %8 = full 0 : i64[]
    %9 = equal %5, %8 : bool[]
    %10 = where %9, %6, %7 : f32[]
    yield %10, %10
  } : f32[], f32[8]
  return %3
})");
  }

  TEST_CASE("the product of a sequence leaves the scan, and that of a carry stays") {
    check_pass(lifted, R"(
program(xs: f32[100,1,32], w: f32[32,32], start: f32[1,32]) -> (y: f32[1,32]) {
  %y = scan carry(%h = start) over(%x = xs) {
    %input = matmul %x, w
    %memory = matmul %h, w
    %next = add %input, %memory
    yield %next
  }
  return %y
})",
               R"(
program(xs: f32[100,1,32], w: f32[32,32], start: f32[1,32]) -> (y: f32[1,32]) {
  %0 = matmul xs, w : f32[100,1,32]
  %1 = scan carry(%2 = start) over(%3 = %0) {
    %4 = matmul %2, w : f32[1,32]
    %5 = add %3, %4 : f32[1,32]
    yield %5
  } : f32[1,32]
  return %1
})");
  }

  TEST_CASE("a loop over independent items is mapped, and one that mixes them is not") {
    check_pass(mapped, R"(
program(xs: f32[1000,4096], start: f32[4096]) -> (apart: f32[4096], mixed: f32[4096]) {
  %apart = scan carry(%a = start) over(%x = xs) {
    %next = add %a, %x
    yield %next
  }
  %mixed = scan steps(1000) carry(%b = start) {
    %top = reduce_max %b axes=[0]
    %next = sub %b, %top
    yield %next
  }
  return %apart, %mixed
})",
               R"(
program(xs: f32[1000,4096], start: f32[4096]) -> (apart: f32[4096], mixed: f32[4096]) {
  %0 = map blocks(item: 1 of 4096, axes=[0]) lanes=4x4 {
    %1 = slice start axis=0 start=item length=1 : f32[1]
    %2 = slice xs axis=1 start=item length=1 : f32[1000,1]
    %3 = scan carry(%4 = %1) over(%5 = %2) {
      %6 = add %4, %5 : f32[1]
      yield %6
    } : f32[1]
    yield %3
  } : f32[4096]
  %7 = scan steps(1000) carry(%8 = start) {
    %9 = reduce_max %8 axes=[0] : f32[]
    %10 = sub %8, %9 : f32[4096]
    yield %10
  } : f32[4096]
  return %0, %7
})");
  }

  TEST_CASE("a scan writes its outputs into the concatenate that uses them") {
    check_pass(assemble_in_place, R"(
program(first: f32[1,4], xs: f32[n,4]) -> (y: f32[n+1,4]) {
  %rest = scan over(%x = xs) {
    %e = exp %x
    yield %e
  }
  %y = concatenate first, %rest axis=0
  return %y
})",
               R"(
program(first: f32[1,4], xs: f32[n,4]) -> (y: f32[n+1,4]) {
  %0 = scan over(%1 = xs) {
    %2 = exp %1 : f32[4]
    yield %2
  } : f32[n,4]
  %3 = copy first : f32[1,4]
  %4 = assemble %3, %0 axis=0 : f32[n+1,4]
  return %4
})");
  }

  TEST_CASE("a carry that a step updates in part is donated to the update") {
    check_pass(overwrite_in_place, R"(
program(table: f32[1000], places: i64[n], one: f32[1]) -> (y: f32[1000]) {
  %y = scan carry(%t = table) over(%place = places) {
    %next = update_slice %t, %place, one axis=0
    yield %next
  }
  return %y
})",
               R"(
program(table: f32[1000], places: i64[n], one: f32[1]) -> (y: f32[1000]) {
  %0 = scan carry(%1 = table) over(%2 = places) {
    %3 = donate %1 result=0 : f32[1000]
    %4 = update_slice %3, %2, one axis=0 : f32[1000]
    yield %4
  } : f32[1000]
  return %0
})");
  }
}

}  // namespace
}  // namespace weft::jit
