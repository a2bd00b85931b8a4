#include "jit/runtime/quotas.h"

#include <doctest/doctest.h>

#include <fstream>

#include "tests/support/process.h"

namespace weft::jit {
namespace {

// A made-up /proc and /sys.
struct FakeSystem {
  void write(const std::string& name, const std::string& text) const {
    std::filesystem::create_directories((root / name).parent_path());
    std::ofstream(root / name) << text << '\n';
  }
  [[nodiscard]] std::pair<int, std::int64_t> quotas() const {
    const Quotas found = read_quotas(root / "");
    return {found.cores, found.memory_bytes};
  }

  testing::ScratchFolder root;
  std::pair<int, std::int64_t> none{Quotas().cores, Quotas().memory_bytes};
};

TEST_SUITE("quotas") {
  TEST_CASE_FIXTURE(FakeSystem, "the tightest of a group and its ancestors counts") {
    write("proc/self/cgroup", "0::/pods/a:b");
    write("proc/self/mountinfo", "30 23 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw,nsdelegate");
    write("sys/fs/cgroup/pods/a:b/cpu.max", "max 100000");
    write("sys/fs/cgroup/pods/a:b/memory.max", "max");
    write("sys/fs/cgroup/pods/other/cpu.max", "1000 100000");
    CHECK(quotas() == none);
    write("sys/fs/cgroup/pods/cpu.max", "250000 100000");
    write("sys/fs/cgroup/pods/memory.max", "8000000000");
    CHECK(quotas() == std::pair{3, std::int64_t{8'000'000'000}});
    write("sys/fs/cgroup/pods/a:b/cpu.max", "5000 100000");
    write("sys/fs/cgroup/pods/a:b/memory.max", "9000000000");
    CHECK(quotas() == std::pair{1, std::int64_t{8'000'000'000}});
  }

  TEST_CASE_FIXTURE(FakeSystem, "version 1, mounted at a container's own group") {
    write("proc/self/cgroup", "5:cpuset:/docker/1\n4:memory:/docker/1\n2:cpu,cpuacct:/docker/1");
    write("proc/self/mountinfo",
          "40 39 0:33 /docker/1 /sys/fs/cgroup/cpu,cpuacct ro - cgroup cgroup rw,cpu,cpuacct\n"
          "41 39 0:34 /docker/1 /sys/fs/cgroup/memory ro - cgroup cgroup rw,memory\n"
          "42 39 0:34 /docker/2 /mnt/other ro - cgroup cgroup rw,memory");
    write("mnt/other/memory.limit_in_bytes", "1");
    write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000");
    write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "-1");
    CHECK(quotas() == none);
    write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "200000");
    write("sys/fs/cgroup/memory/memory.limit_in_bytes", "4096");
    CHECK(quotas() == std::pair{2, std::int64_t{4096}});
  }

  TEST_CASE_FIXTURE(FakeSystem, "what is missing or garbled sets no limit") {
    CHECK(quotas() == none);
    write("proc/self/cgroup", "\nnonsense\n0::/");
    write("proc/self/mountinfo", "- cgroup2 a b\n1 2 3 / /sys rw -");
    CHECK(quotas() == none);
  }
}

}  // namespace
}  // namespace weft::jit
