#include "jit/cache/disk_folder.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <memory>

namespace weft::jit {
namespace {

using FileStatus = struct stat;

constexpr int folder_flags = O_RDONLY | O_DIRECTORY | O_CLOEXEC;

// std::filesystem would make them as open as the umask allows.
void make_private_folders(const std::filesystem::path& path) {
  std::filesystem::path so_far;
  for (const std::filesystem::path& part : path) mkdir((so_far /= part).c_str(), S_IRWXU);
}

// To write beyond the limit of `ulimit -f` does not fail, but ends the process.
bool may_have_file_of(std::int64_t bytes) {
  rlimit limit{};
  return getrlimit(RLIMIT_FSIZE, &limit) == 0 && static_cast<rlim_t>(bytes) <= limit.rlim_cur;
}

std::chrono::system_clock::time_point to_time_point(const timespec& time) {
  using std::chrono::system_clock;
  return system_clock::from_time_t(time.tv_sec) +
         std::chrono::duration_cast<system_clock::duration>(std::chrono::nanoseconds(time.tv_nsec));
}

}  // namespace

std::optional<PrivateFile> PrivateFile::adopt(int descriptor, uid_t owner, mode_t kind) {
  PrivateFile file(descriptor, owner);
  FileStatus status{};
  if (descriptor < 0 || fstat(descriptor, &status) != 0 || (status.st_mode & S_IFMT) != kind)
    return std::nullopt;
  if (status.st_uid != owner || (status.st_mode & (S_IWGRP | S_IWOTH)) != 0) return std::nullopt;
  return file;
}

std::optional<PrivateFile> PrivateFile::folder(const std::filesystem::path& path, uid_t owner, bool create) {
  int descriptor = ::open(path.c_str(), folder_flags);
  if (descriptor < 0 && errno == ENOENT && create) {
    make_private_folders(path);
    descriptor = ::open(path.c_str(), folder_flags);
  }
  return adopt(descriptor, owner, S_IFDIR);
}

PrivateFile::~PrivateFile() {
  if (descriptor_ >= 0) close(descriptor_);
}

std::optional<PrivateFile> PrivateFile::open(const std::string& name, int flags) const {
  constexpr int wary = O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;
  return adopt(openat(descriptor_, name.c_str(), flags | wary, S_IRUSR | S_IWUSR), owner_, S_IFREG);
}

std::vector<PrivateFile::Listed> PrivateFile::list() const {
  PrivateFile again(openat(descriptor_, ".", folder_flags), owner_);
  const std::unique_ptr<DIR, int (*)(DIR*)> stream(fdopendir(again.descriptor_), closedir);
  if (!stream) return {};
  again.descriptor_ = -1;  // The stream owns it now.

  std::vector<Listed> files;
  while (const dirent* entry = readdir(stream.get())) {
    FileStatus status{};
    if (fstatat(descriptor_, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0) continue;
    if (S_ISREG(status.st_mode) && status.st_uid == owner_)
      files.push_back({entry->d_name, status.st_size, to_time_point(status.st_mtim)});
  }
  return files;
}

bool PrivateFile::rename(const std::string& from, const std::string& to) const {
  return renameat(descriptor_, from.c_str(), descriptor_, to.c_str()) == 0;
}

bool PrivateFile::remove(const std::string& name) const {
  return unlinkat(descriptor_, name.c_str(), 0) == 0 || errno == ENOENT;
}

std::int64_t PrivateFile::bytes() const {
  FileStatus status{};
  return fstat(descriptor_, &status) == 0 ? status.st_size : 0;
}

std::optional<std::string> PrivateFile::read(std::int64_t most_bytes) const {
  const std::int64_t size = bytes();
  if (size > most_bytes) return std::nullopt;
  std::string text(size, '\0');
  if (pread(descriptor_, text.data(), text.size(), 0) != size) return std::nullopt;
  return text;
}

bool PrivateFile::append(std::string_view text) const {
  return may_have_file_of(bytes() + std::ssize(text)) &&
         write(descriptor_, text.data(), text.size()) == std::ssize(text);
}

bool PrivateFile::resize(std::int64_t bytes) const {
  return may_have_file_of(bytes) && ftruncate(descriptor_, bytes) == 0;
}

bool PrivateFile::touch() const { return futimens(descriptor_, nullptr) == 0; }

}  // namespace weft::jit
