#pragma once

#include <sys/stat.h>

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <utility>
#include <vector>

// The system calls under the disk cache. None throws, waits on a special file, or follows a link inside the
// folder. All go through descriptors, so what was checked is what is used, however paths change meanwhile.
namespace weft::jit {

/// An open file or folder that belongs to one user, and that no other may write.
class PrivateFile {
 public:
  /// Opens the folder at `path`. With `create`, first makes it and its parents, for their owner alone.
  static std::optional<PrivateFile> folder(const std::filesystem::path& path, uid_t owner, bool create);

  PrivateFile(PrivateFile&& other) noexcept
      : descriptor_(std::exchange(other.descriptor_, -1)), owner_(other.owner_) {}
  PrivateFile& operator=(PrivateFile&&) = delete;
  ~PrivateFile();

  /// A regular file in a folder.
  struct Listed {
    std::string name;
    std::int64_t bytes = 0;
    std::chrono::system_clock::time_point modified;
  };

  /// Opens a regular file in this folder, with the `flags` of open(2).
  [[nodiscard]] std::optional<PrivateFile> open(const std::string& name, int flags) const;
  /// The owner's regular files in this folder.
  [[nodiscard]] std::vector<Listed> list() const;
  /// Atomically puts one file of this folder in the place of another.
  [[nodiscard]] bool rename(const std::string& from, const std::string& to) const;
  /// Whether the file is gone from this folder afterwards.
  bool remove(const std::string& name) const;

  /// The size of this file, or 0 if that is unknown.
  [[nodiscard]] std::int64_t bytes() const;
  /// All of this file, unless it has more than `most_bytes`.
  [[nodiscard]] std::optional<std::string> read(std::int64_t most_bytes) const;
  /// Adds to this file, which was opened with O_APPEND, in one atomic step.
  [[nodiscard]] bool append(std::string_view text) const;
  /// Cuts this file short, or fills it up with zeros.
  bool resize(std::int64_t bytes) const;
  /// Marks this file as modified now.
  bool touch() const;

 private:
  PrivateFile(int descriptor, uid_t owner) : descriptor_(descriptor), owner_(owner) {}

  static std::optional<PrivateFile> adopt(int descriptor, uid_t owner, mode_t kind);

  int descriptor_;
  uid_t owner_;
};

}  // namespace weft::jit
