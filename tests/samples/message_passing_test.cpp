#include "tests/support/check.h"
#include "tests/support/process.h"

using namespace weft;
using namespace weft::testing;

namespace {

Outcome pass_messages(const Tensor& edges) {
  const ScratchFolder folder;
  save(folder / "edges.npy", edges);
  return run_program({MESSAGE_PASSING, folder / "edges.npy"});
}

}  // namespace

TEST_SUITE("message passing") {
  TEST_CASE("graphs of four sizes take one compile") {
    const Outcome outcome = run_program({MESSAGE_PASSING});
    expect_outcome(outcome, 0, "50000 nodes, 500001 edges: node 0 leads");
    expect_outcome(outcome, 0, "compiles: 1\n");
  }

  // The figures are NumPy's, from the dense adjacency matrix and a linear solve.
  TEST_CASE("a graph with a double edge, a dead end and a node on its own") {
    expect_outcome(pass_messages(tensor({{0, 1}, {0, 2}, {1, 2}, {2, 0}, {3, 2}, {3, 2}, {2, 5}})), 0,
                   "6 nodes, 7 edges: node 2 leads with 0.326078, mean activation 0.2129,");
  }

  TEST_CASE("bad edges are refused with the reason") {
    expect_outcome(pass_messages(tensor({1, 2})), 1, "edges.npy: the edges must be");
    expect_outcome(pass_messages(ones({2, 2})), 1, "i32 or i64");
    expect_outcome(pass_messages(zeros({0, 2}, i64)), 1, "at least one");
    expect_outcome(pass_messages(tensor({{0, 1}, {-1, 0}})), 1, "negative");
  }
}
