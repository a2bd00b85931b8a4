#include "jit/runtime/quotas.h"

#include <algorithm>
#include <charconv>
#include <fstream>
#include <string>
#include <vector>

namespace weft::jit {
namespace {

namespace fs = std::filesystem;
using Fields = std::vector<std::string>;

Fields split_at(char separator, std::string_view text) {
  Fields fields;
  for (std::size_t start = 0; start <= text.size(); start += fields.back().size() + 1)
    fields.emplace_back(text.substr(start, text.find(separator, start) - start));
  return fields;
}

std::vector<Fields> read_table(const fs::path& path, char separator) {
  std::vector<Fields> rows;
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) rows.push_back(split_at(separator, line));
  return rows;
}

// A number on the file's first line. Both "max" and -1 stand for no limit, and give nothing above 0.
std::int64_t number_in(const fs::path& path, std::size_t column = 0) {
  const std::vector<Fields> rows = read_table(path, ' ');
  if (rows.empty() || rows.front().size() <= column) return 0;
  const std::string& word = rows.front()[column];
  std::int64_t number = 0;
  std::from_chars(word.data(), word.data() + word.size(), number);
  return number;
}

void tighten(Quotas& quotas, const fs::path& group) {
  for (const auto& [time, period] :
       {std::pair{number_in(group / "cpu.max"), number_in(group / "cpu.max", 1)},
        std::pair{number_in(group / "cpu.cfs_quota_us"), number_in(group / "cpu.cfs_period_us")}}) {
    if (time > 0 && period > 0)
      quotas.cores = static_cast<int>(std::min<std::int64_t>(quotas.cores, (time - 1) / period + 1));
  }
  for (const char* name : {"memory.max", "memory.limit_in_bytes"}) {
    if (const std::int64_t bytes = number_in(group / name); bytes > 0)
      quotas.memory_bytes = std::min(quotas.memory_bytes, bytes);
  }
}

// Whether a row of mountinfo shows the hierarchy with these controllers. Version 2 has one, which names none.
bool shows_hierarchy(const Fields& mount, const std::string& controllers) {
  const auto dash = std::ranges::find(mount, "-");  // The type, the source and the options follow it.
  if (dash - mount.begin() < 6 || mount.end() - dash < 4) return false;
  if (controllers.empty()) return dash[1] == "cgroup2";
  const auto is_mounted = [&](const std::string& controller) {
    return (controller == "cpu" || controller == "memory") &&
           std::ranges::count(split_at(',', dash[3]), controller) > 0;
  };
  return dash[1] == "cgroup" && std::ranges::any_of(split_at(',', controllers), is_mounted);
}

}  // namespace

Quotas read_quotas(const fs::path& root) {
  Quotas quotas;
  const std::vector<Fields> mounts = read_table(root / "proc/self/mountinfo", ' ');
  for (Fields& group : read_table(root / "proc/self/cgroup", ':')) {  // A number, controllers and a path.
    if (group.size() < 3) continue;
    for (std::size_t i = 3; i < group.size(); ++i) group[2] += ':' + group[i];
    for (const Fields& mount : mounts) {
      if (!shows_hierarchy(mount, group[1])) continue;
      // A container's mount often starts at its own group, and not at the top of the hierarchy.
      const fs::path below = fs::path(group[2]).lexically_relative(mount[3]);
      if (below.empty() || *below.begin() == "..") continue;
      fs::path folder = root / fs::path(mount[4]).relative_path();
      tighten(quotas, folder);
      for (const fs::path& name : below) tighten(quotas, folder /= name);
    }
  }
  return quotas;
}

}  // namespace weft::jit
