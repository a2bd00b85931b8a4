// What only a new process shows.
#include <doctest/doctest.h>

#include <fstream>

#include "tests/support/process.h"

namespace weft::testing {
namespace {

Outcome run_with(std::vector<std::string> variables) {
  variables.insert(variables.begin(), "env");
  variables.push_back(std::filesystem::read_symlink("/proc/self/exe").replace_filename("gpu_user"));
  return run_program(variables);
}

}  // namespace

TEST_SUITE("processes") {
  TEST_CASE("a second process finds its kernels on disk") {
    const ScratchFolder folder;
    const std::string cache = "WEFT_CACHE_DIR=" + (folder / "cache").string();
    expect_outcome(run_with({cache}), 0, "total 12, built 1");
    expect_outcome(run_with({cache}), 0, "total 12, built 0");
  }

  TEST_CASE("a device that is missing says what it lacks") {
    const ScratchFolder folder;
    const std::string empty = folder / "";
    expect_outcome(run_with({"WEFT_DEVICE=opencl", "OCL_ICD_VENDORS=" + empty}), 1, "OpenCL loader");
    // The loader meets this first, and gives up.
    std::ofstream(folder / "libcuda.so.1").put('\0');
    const char* others = std::getenv("LD_LIBRARY_PATH");
    const std::string path =
        "LD_LIBRARY_PATH=" + empty + (others != nullptr ? std::string(":") + others : "");
    expect_outcome(run_with({"WEFT_DEVICE=cuda", path}), 1, "the NVIDIA driver is missing");
    expect_outcome(run_with({"WEFT_DEVICE=cpu", path}), 0, "total 12");
  }
}

}  // namespace weft::testing
