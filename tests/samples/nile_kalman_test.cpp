// The expected figures come from each series' joint Gaussian density, worked out in NumPy with no filter.

#include <fstream>

#include "tests/support/check.h"
#include "tests/support/process.h"

using namespace weft;
using namespace weft::testing;

namespace {

Outcome filter(const Tensor& series) {
  const ScratchFolder folder;
  save(folder / "series.npy", series);
  return run_program({NILE_KALMAN, folder / "series.npy", "--noise", "2", "--drift", "0.5"});
}

}  // namespace

TEST_CASE("the Nile is filtered at every length by one compile") {
  const Outcome outcome = run_program({NILE_KALMAN});
  expect_outcome(outcome, 0, "log-likelihood: -632.5456\nlast level: 798.3703\ncompiles: 1\n");
  expect_outcome(outcome, 0, "f64[steps]");
  expect_outcome(outcome, 0, "= scan ");
  expect_outcome(outcome, 0, " 1000000 ");
}

TEST_CASE("the fit reaches the Nile's published variances, and says when a series has no best ones") {
  expect_outcome(run_program({NILE_KALMAN}), 0, "fitted noise: 15098.5\nfitted drift: 1469.18\npublished");
  expect_outcome(filter(tensor({4, 4, 4})), 0, "The fit has not settled");
}

TEST_CASE("readings may be missing at the start, in the middle and at the end") {
  const float gap = not_a_number;
  expect_outcome(filter(tensor({gap, 3.f, 5.f, gap, gap, 4.f, 8.f, gap})), 0,
                 "log-likelihood: -7.5134\nlast level: 5.8242\ncompiles: 1\n");
}

TEST_CASE("the shortest series, of integers") {
  expect_outcome(filter(tensor({3, 5})), 0, "log-likelihood: -2.1154\nlast level: 4.1111\ncompiles: 1\n");
}

TEST_CASE("a series that cannot be filtered is refused with the reason") {
  expect_outcome(filter(tensor({{1, 2}, {3, 4}})), 1, "series.npy: a series has 1 axis, but this has 2");
  expect_outcome(filter(tensor(1.0)), 1, "1 axis, but this has 0");
  expect_outcome(filter(tensor(std::vector<float>{})), 1, "at least 2 readings, but this has 0");
  expect_outcome(filter(tensor({1.f, not_a_number})), 1, "at least 2 readings, but this has 1");
  expect_outcome(filter(tensor({1.f, 2.f, -inf})), 1, "reading 2 is infinite");
}

TEST_CASE("a bad file is named") {
  const ScratchFolder folder;
  std::ofstream(folder / "text.npy") << "1, 2, 3, 4, 5, 6\n";
  save(folder / "cut.npy", tensor({1.0, 2.0, 3.0}));
  std::filesystem::resize_file(folder / "cut.npy", std::filesystem::file_size(folder / "cut.npy") - 1);
  for (const char* name : {"absent.npy", "text.npy", "cut.npy"}) {
    expect_outcome(run_program({NILE_KALMAN, folder / name}), 1, name);
  }
}

TEST_CASE("a bad variance is refused") {
  for (const char* option : {"--noise=0", "--noise=nan", "--drift=-1", "--drift=inf"}) {
    expect_outcome(run_program({NILE_KALMAN, option}), 1, "--noise must be above 0");
  }
}
