#include "lazy/io/file.h"

#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <random>
#include <system_error>
#include <utility>

#include "ir/diagnostics.h"

namespace weft::lazy {
namespace {

namespace fs = std::filesystem;

std::string last_error() { return std::generic_category().message(errno); }

std::string_view why_not_regular(fs::file_status status) {
  return fs::is_directory(status) ? "it is a directory" : "it is not a regular file";
}

}  // namespace

fs::path follow_links(fs::path path, std::error_code& error) {
  constexpr int most_links = 40;  // As in Linux.
  std::error_code absent;
  for (int links = 0; !error && fs::is_symlink(path, absent); ++links) {
    path = path.parent_path() / fs::read_symlink(path, error);
    if (links == most_links) error = std::make_error_code(std::errc::too_many_symbolic_link_levels);
  }
  return error ? path : fs::absolute(path, error);
}

std::string extension_of(const fs::path& path) {
  std::string extension = path.extension();
  // Not by std::tolower, which follows the host's locale.
  for (char& c : extension) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return extension;
}

void Input::require(std::int64_t bytes, std::string_view what) const {
  if (bytes > left_)
    fail(fmt::format("it is truncated: {} takes {} bytes, but {} are left", what, bytes, left_));
}

void Input::read(void* destination, std::int64_t bytes, std::string_view what) {
  require(bytes, what);
  fetch(destination, bytes);
  left_ -= bytes;
}

std::string Input::read(std::int64_t bytes, std::string_view what) {
  require(bytes, what);
  std::string text(bytes, '\0');
  read(text.data(), bytes, what);
  return text;
}

void Input::fail(std::string_view cause) const { ir::fail<FormatError>("cannot read {}: {}", name(), cause); }

InputFile::InputFile(fs::path path) : path_(std::move(path)) {
  std::error_code error;
  const fs::file_status status = fs::status(path_, error);
  if (error) fail(error.message());
  if (!fs::is_regular_file(status)) fail(why_not_regular(status));
  stream_.reset(std::fopen(path_.c_str(), "rbe"));
  if (!stream_) fail(last_error());
  // Asked of the stream, since a save elsewhere may give the name to another file at any time.
  struct stat opened{};
  if (fstat(fileno(stream_.get()), &opened) != 0) fail(last_error());
  size_ = opened.st_size;
  set_size(size_);
}

std::string InputFile::name() const { return fmt::format("'{}'", path_.string()); }

std::string InputFile::start(std::int64_t bytes) const {
  std::string text(bytes, '\0');
  const ssize_t count = pread(fileno(stream_.get()), text.data(), text.size(), 0);
  if (count < 0) fail(last_error());
  return text.substr(0, count);
}

void InputFile::fetch(void* destination, std::int64_t bytes) {
  if (std::cmp_not_equal(std::fread(destination, 1, bytes, stream_.get()), bytes)) {
    fail(std::ferror(stream_.get()) != 0 ? last_error() : "it was truncated while it was being read");
  }
}

void InputFile::seek(std::int64_t position) {
  if (fseeko(stream_.get(), position, SEEK_SET) != 0) fail(last_error());
  set_size(size_ - position);
}

std::shared_ptr<std::byte> InputFile::map_rest() const {
  // From the start of the file, since a mapping begins on a page.
  void* start = mmap(nullptr, size_, PROT_READ, MAP_PRIVATE, fileno(stream_.get()), 0);
  if (start == MAP_FAILED && errno == ENOMEM)
    ir::fail<LimitError>("cannot map the {} bytes of {}; the system refuses", size_, name());
  if (start == MAP_FAILED) fail(fmt::format("it cannot be mapped: {}", last_error()));
  const auto unmap = [start, size = size_](std::byte*) { munmap(start, size); };
  return {static_cast<std::byte*>(start) + (size_ - left()), unmap};
}

OutputFile::OutputFile(fs::path path) : path_(std::move(path)) {
  std::error_code error;
  target_ = follow_links(path_, error);
  if (error) fail(error.message());
  const fs::file_status old = fs::status(target_, error);
  if (fs::exists(old) && !fs::is_regular_file(old)) fail(why_not_regular(old));

  // Beside the target, since a rename cannot cross file systems.
  std::random_device random;
  draft_ = target_.parent_path() / fmt::format(".weft-{:08x}{:08x}.tmp", random(), random());
  stream_.reset(std::fopen(draft_.c_str(), "wbxe"));
  if (!stream_) fail(last_error());
  // A file system without permissions refuses this, and then there are none to keep.
  if (fs::exists(old)) fs::permissions(draft_, old.permissions(), error);
}

OutputFile::~OutputFile() {
  std::error_code ignored;
  if (!draft_.empty()) fs::remove(draft_, ignored);
}

void OutputFile::write(const void* source, std::int64_t bytes) {
  if (bytes > 0 && std::fwrite(source, bytes, 1, stream_.get()) != 1) fail(last_error());
}

void OutputFile::commit() {
  // A full disk may show only when the last bytes are flushed.
  if (std::fclose(stream_.release()) != 0) fail(last_error());
  // Otherwise a power cut could keep the new name and lose the data. By name, since a library may have
  // replaced the draft.
  const Stream written(std::fopen(draft_.c_str(), "rbe"));
  if (written && fsync(fileno(written.get())) != 0 && errno != EINVAL) fail(last_error());
  std::error_code error;
  fs::rename(draft_, target_, error);
  if (error) fail(error.message());
  draft_.clear();
}

void OutputFile::fail(std::string_view cause) const {
  ir::fail<FormatError>("cannot write '{}': {}", path_.string(), cause);
}

}  // namespace weft::lazy
