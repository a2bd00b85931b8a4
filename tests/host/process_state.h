#pragma once

#include <doctest/doctest.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <functional>

/// TSan has a thread of its own, which blocks signals.
inline bool belongs_to_sanitizer([[maybe_unused]] const std::filesystem::path& task) {
#ifdef __SANITIZE_THREAD__
  std::ifstream status(task / "status");
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with("SigBlk:")) return !line.ends_with("0000000000000000");
  }
#endif
  return false;
}

/// The threads of this process.
inline std::ptrdiff_t thread_count() {
  return std::count_if(std::filesystem::directory_iterator("/proc/self/task"), {},
                       [](const std::filesystem::path& task) { return !belongs_to_sanitizer(task); });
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
