#pragma once

#include <unistd.h>

#include <filesystem>
#include <mutex>
#include <optional>
#include <string>

#include "jit/runtime/budget.h"

namespace weft::jit {

class PrivateFile;

/// Bytes by key, in a folder that any number of threads and processes share without waiting for each other.
/// Whatever is wrong with the folder or its files makes a miss, and never an error or a wrong value.
class DiskCache {
 public:
  /// The cache that the environment names, under budgets.disk_bytes; or null if it is turned off.
  static DiskCache* of_user();

  /// The cache in `folder`, which the first store() makes. Its keys are apart from those of any other
  /// `version`, and it trusts only what `owner` alone can have written.
  DiskCache(std::filesystem::path folder, std::string version, Budget& budget, uid_t owner = geteuid());

  /// Where it is.
  [[nodiscard]] const std::filesystem::path& folder() const { return folder_; }
  /// What was last stored for `key`, if that is still there and whole.
  [[nodiscard]] std::optional<std::string> find(std::string_view key) const;
  /// Keeps `value` if it can, and evicts the least recently used entries once the budget is exceeded.
  void store(std::string_view key, std::string_view value);
  /// Reads the whole folder, and evicts if the budget is exceeded.
  void trim();
  /// Brings the budget's count up to date with what other processes have stored.
  void recount();

 private:
  void trim(const PrivateFile& folder);
  void report(std::int64_t blocks);

  std::filesystem::path folder_;
  std::string version_;
  Budget& budget_;
  uid_t owner_;
  std::mutex reporting_;
};

/// budgets.disk_bytes, with the count of what all processes have stored by now.
Budget& disk_budget();

}  // namespace weft::jit
