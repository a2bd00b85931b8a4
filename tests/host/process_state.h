#pragma once

#include <doctest/doctest.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <functional>

/// The threads of this process.
inline std::ptrdiff_t thread_count() {
  return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {});
}

/// Lowers one of the process's limits for as long as it lives.
class ResourceCap {
 public:
  ResourceCap(int resource, rlim_t most) : resource_(resource) {
    REQUIRE(getrlimit(resource, &usual_) == 0);
    const rlimit lowered{most, usual_.rlim_max};
    REQUIRE(setrlimit(resource, &lowered) == 0);
  }
  ~ResourceCap() { setrlimit(resource_, &usual_); }
  ResourceCap(const ResourceCap&) = delete;
  ResourceCap& operator=(const ResourceCap&) = delete;

 private:
  int resource_;
  rlimit usual_{};
};

/// Lets the process map only `bytes` more than it has now.
inline ResourceCap cap_memory(rlim_t bytes) {
  rlim_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages;
  return {RLIMIT_AS, pages * getpagesize() + bytes};
}

/// Forks, and gives the child's status as waitpid does: 0 if `work` returned true and the child exited
/// cleanly.
inline int status_of_child(const std::function<bool()>& work) {
  std::fflush(nullptr);
  const pid_t child = fork();
  REQUIRE(child >= 0);
  if (child == 0) std::exit([&]() noexcept { return work(); }() ? 0 : 1);
  int status = -1;
  REQUIRE(waitpid(child, &status, 0) == child);
  return status;
}
