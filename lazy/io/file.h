#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

// Binary files whose every failure is a FormatError that names the file and blames the current CallSite.
namespace weft::lazy {

/// The extension of `path` with its dot, in lower case.
std::string extension_of(const std::filesystem::path& path);

/// What the links at the end of `path` lead to, whether or not that is there yet.
std::filesystem::path follow_links(std::filesystem::path path, std::error_code& error);

/// Closes a stream.
struct CloseStream {
  void operator()(std::FILE* stream) const noexcept { std::fclose(stream); }
};
/// An open stream.
using Stream = std::unique_ptr<std::FILE, CloseStream>;

/// A known number of bytes, read from start to end: a file, or a member of an archive.
class Input {
 public:
  virtual ~Input() = default;

  /// What messages call it, with its quotes.
  [[nodiscard]] virtual std::string name() const = 0;
  /// The bytes that have not been read.
  [[nodiscard]] std::int64_t left() const { return left_; }
  /// Throws unless `bytes` more are left for `what`. Call it before allocating on the file's word.
  void require(std::int64_t bytes, std::string_view what) const;
  /// Reads the next `bytes`, which messages call `what`.
  void read(void* destination, std::int64_t bytes, std::string_view what);
  /// The same, as a string.
  std::string read(std::int64_t bytes, std::string_view what);
  /// Throws a FormatError about this input.
  [[noreturn]] void fail(std::string_view cause) const;

 protected:
  /// Reads the next `bytes`, which are said to be left, or throws.
  virtual void fetch(void* destination, std::int64_t bytes) = 0;
  /// Says how many bytes are left.
  void set_size(std::int64_t bytes) { left_ = bytes; }

 private:
  std::int64_t left_ = 0;
};

/// A regular file.
class InputFile final : public Input {
 public:
  /// Opens it.
  explicit InputFile(std::filesystem::path path);

  [[nodiscard]] std::string name() const override;
  /// The first `bytes`, or all that there are. They stay to be read.
  [[nodiscard]] std::string start(std::int64_t bytes) const;
  /// Goes to `position`, which is at most the size.
  void seek(std::int64_t position);
  /// Maps the bytes that have not been read, for reading only. The mapping outlives this object, and the
  /// file's name too.
  [[nodiscard]] std::shared_ptr<std::byte> map_rest() const;
  /// Gives up the stream to a library that reads the whole file.
  [[nodiscard]] Stream release() { return std::move(stream_); }

 private:
  void fetch(void* destination, std::int64_t bytes) override;

  std::filesystem::path path_;
  Stream stream_;
  std::int64_t size_ = 0;
};

/// A file that appears whole or not at all: it is written under another name and renamed by commit().
class OutputFile {
 public:
  /// Starts an empty one. What `path` names must be a regular file, a link to one, or nothing.
  explicit OutputFile(std::filesystem::path path);
  /// Discards what was not committed.
  ~OutputFile();
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;

  /// Appends bytes.
  void write(const void* source, std::int64_t bytes);
  /// Puts the file in place.
  void commit();
  /// The other name, for a library that writes the whole file itself.
  [[nodiscard]] const std::filesystem::path& draft() const { return draft_; }
  /// Throws a FormatError about this file.
  [[noreturn]] void fail(std::string_view cause) const;

 private:
  std::filesystem::path path_;    // As the user gave it.
  std::filesystem::path target_;  // With links followed, so that a link is written through and stays one.
  std::filesystem::path draft_;   // Empty once committed.
  Stream stream_;
};

}  // namespace weft::lazy
