#pragma once

#include <doctest/doctest.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include "tests/support/process.h"

/// For a test that needs a process in which weft has done nothing yet, or that changes its process for good.
/// It runs the current test case again in a new one, with these `variables`, and is true only there.
inline bool is_fresh_process(const std::vector<std::string>& variables = {}) {
  if (std::getenv("WEFT_TEST_IS_FRESH") != nullptr) return true;
  std::string name = doctest::getContextOptions()->currentTest->m_name;
  std::ranges::replace(name, ',', '?');  // A comma would begin another filter.
  std::vector<std::string> command{"env", "-u", "WEFT_THREADS", "-u", "WEFT_CORES", "WEFT_TEST_IS_FRESH=1"};
  command.insert(command.end(), variables.begin(), variables.end());
  command.insert(command.end(), {std::filesystem::read_symlink("/proc/self/exe"), "-tc=" + name});
  weft::testing::expect_outcome(weft::testing::run_program(command), 0, " 1 passed | 0 failed");
  return false;
}
