// A .npz file is a zip archive with a .npy file for each name.
#include <strings.h>
#include <weft/tree.h>

#include <algorithm>
#include <array>
#include <tuple>

#include "ir/diagnostics.h"
#include "ir/text/names.h"
#include "lazy/io/formats.h"
#include "lazy/io/libzip.h"
#include "lazy/io/npy_header.h"
#include "lazy/io/stored.h"
#include "lazy/record.h"

namespace weft::lazy {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view member_suffix = ".npy";
constexpr std::size_t longest_member_name = 65'535;
// The whole of an archive without members, which libzip removes rather than writes.
constexpr std::string_view empty_archive = "PK\5\6\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0"sv;
// 1 January 1980 in MS-DOS's form, as NumPy dates its members, so that equal tensors give equal files.
constexpr zip_uint16_t fixed_date = (1 << 5) | 1;
constexpr zip_uint32_t deflate_level = 6;  // zlib's default. That of libzip, 9, can take many times as long.

constexpr std::int64_t most_expansion = 1032;  // Deflate spends at least two bits on 258 bytes.

template <auto release>
struct Release {
  void operator()(auto* handle) const noexcept { (zip().*release)(handle); }
};
using Archive = std::unique_ptr<zip_t, Release<&Libzip::discard>>;
using ZipSource = std::unique_ptr<zip_source_t, Release<&Libzip::source_free>>;

// Where libzip reports a failure that has no archive yet.
struct ZipError {
  explicit ZipError(int code = ZIP_ER_OK) { zip().error_init_with_code(&error, code); }
  ~ZipError() { zip().error_fini(&error); }
  ZipError(const ZipError&) = delete;
  ZipError& operator=(const ZipError&) = delete;

  [[nodiscard]] std::string text() { return zip().error_strerror(&error); }

  zip_error_t error{};
};

class Member final : public Input {
 public:
  Member(zip_t& archive, const zip_stat_t& entry, const InputFile& file)
      : name_(fmt::format("{} in {}", ir::quote(entry.name), file.name())) {
    if (entry.encryption_method != ZIP_EM_NONE) fail("it is encrypted");
    // Other methods have no bound on the time that a byte may take.
    if (entry.comp_method != ZIP_CM_STORE && entry.comp_method != ZIP_CM_DEFLATE)
      fail(fmt::format("it is neither stored nor deflated, but compressed by method {}", entry.comp_method));
    stream_.reset(zip().fopen_index(&archive, entry.index, 0));
    if (!stream_) fail(zip().strerror(&archive));
    set_size(static_cast<std::int64_t>(entry.size));
  }

  [[nodiscard]] std::string name() const override { return name_; }

  // libzip compares the checksum only once it is asked for more than there is.
  void finish() {
    char extra = 0;
    if (left() > 0 || read_some(&extra, 1) > 0) fail("it has bytes after its array");
  }

 private:
  void fetch(void* destination, std::int64_t bytes) override {
    for (std::int64_t done = 0; done < bytes;) {
      const std::int64_t count = read_some(static_cast<char*>(destination) + done, bytes - done);
      if (count == 0) fail("it is damaged: it is shorter than the archive says");
      done += count;
    }
  }

  std::int64_t read_some(char* destination, std::int64_t bytes) {
    constexpr std::int64_t most_at_once = 1 << 30;  // zlib counts in 32 bits.
    const zip_int64_t count = zip().fread(stream_.get(), destination, std::min(bytes, most_at_once));
    if (count < 0) fail(fmt::format("it is damaged: {}", zip().file_strerror(stream_.get())));
    return count;
  }

  std::string name_;
  std::unique_ptr<zip_file_t, Release<&Libzip::fclose>> stream_;
};

Archive open_archive(InputFile& file) {
  ZipError error;
  Stream stream = file.release();
  ZipSource source(zip().source_filep_create(stream.get(), 0, -1, &error.error));
  if (!source) file.fail(error.text());
  std::ignore = stream.release();  // The source closes it.
  Archive archive(zip().open_from_source(source.get(), ZIP_RDONLY, &error.error));
  if (!archive) file.fail("it is a zip archive that is damaged or truncated: " + error.text());
  std::ignore = source.release();  // The archive frees it.
  return archive;
}

// All are checked before any is read. The sum also catches members that share their bytes.
std::vector<zip_stat_t> list_members(zip_t& archive, const InputFile& file) {
  const std::uint64_t limit = std::min(most_loaded_bytes(), most_expansion * file.left());
  std::uint64_t room = limit;
  std::vector<zip_stat_t> entries(zip().get_num_entries(&archive, 0));
  for (std::size_t i = 0; i < entries.size(); ++i) {
    zip_stat_t& entry = entries[i];
    if (zip().stat_index(&archive, i, ZIP_FL_ENC_RAW, &entry) != 0) file.fail(zip().strerror(&archive));
    const std::string_view name = entry.name;
    if (name.size() < member_suffix.size() ||
        strcasecmp(&name[name.size() - member_suffix.size()], ".npy") != 0)
      file.fail(fmt::format("it is a zip archive, but no .npz: its member {} is not a .npy file",
                            ir::quote(entry.name)));
    if (entry.size > room)
      ir::fail<LimitError>(
          "{} has {} bytes, and would expand to more than {}, which is all that {}", file.name(), file.left(),
          limit,
          std::cmp_less(limit, most_loaded_bytes()) ? "deflate can put in them" : "the memory limit allows");
    room -= entry.size;
  }
  return entries;
}

// What a member is made of. libzip reads it only when the archive is closed.
struct PendingMember {
  std::string name;
  std::string header;
  jit::Buffer elements{};
};

void add_member(zip_t& archive, PendingMember& member, Compression compression, const OutputFile& file) {
  const auto fragment = [](void* start, std::uint64_t bytes) {
    return zip_buffer_fragment_t{static_cast<zip_uint8_t*>(start), bytes};
  };
  const std::array fragments{fragment(member.header.data(), member.header.size()),
                             fragment(member.elements.memory.get(), member.elements.bytes)};
  ZipSource source(
      zip().source_buffer_fragment(&archive, fragments.data(), member.elements.bytes > 0 ? 2 : 1, 0));
  if (!source) file.fail(zip().strerror(&archive));
  const std::string name = member.name + std::string(member_suffix);
  const zip_int64_t index = zip().file_add(&archive, name.c_str(), source.get(), ZIP_FL_ENC_UTF_8);
  if (index < 0 && zip().error_code_zip(zip().get_error(&archive)) == ZIP_ER_INVAL)
    ir::fail<ValueError>("the name {} is not printable UTF-8", ir::quote(member.name));
  if (index < 0) file.fail(zip().strerror(&archive));
  std::ignore = source.release();  // The archive frees it.

  const bool deflates = compression == Compression::deflate;
  if (zip().set_file_compression(&archive, index, deflates ? ZIP_CM_DEFLATE : ZIP_CM_STORE,
                                 deflates ? deflate_level : 0) != 0 ||
      zip().file_set_dostime(&archive, index, 0, fixed_date, 0) != 0)
    file.fail(zip().strerror(&archive));
}

}  // namespace

bool is_zip(const InputFile& file) {
  // The length of a .safetensors header may begin as a member does, but its upper half is then 0.
  const std::string start = file.start(8);
  return start.starts_with("PK\5\6") || (start.starts_with("PK\3\4") && !start.ends_with("\0\0\0\0"sv));
}

NamedTensors read_npz(InputFile& file) {
  const Archive archive = open_archive(file);
  NamedTensors tensors;
  for (const zip_stat_t& entry : list_members(*archive, file)) {
    Member member(*archive, entry, file);
    std::string name = entry.name;
    name.resize(name.size() - member_suffix.size());
    if (!tensors.emplace(std::move(name), read_npy(member)).second) member.fail("the archive has it twice");
    member.finish();
  }
  return tensors;
}

void write_npz(const std::filesystem::path& path, const NamedTensors& tensors, Compression compression) {
  std::vector<PendingMember> members;
  for (const auto& [name, tensor] : tensors) {
    if (name.find('\0') != std::string::npos || name.size() + member_suffix.size() > longest_member_name)
      ir::fail<ValueError>("the name {} is too long or holds a zero byte", ir::quote(name.substr(0, 64)));
    members.push_back({name, format_npy_header(type_of(tensor))});
  }
  eval(tensors);  // Together, so that what they share is computed once.

  OutputFile file(path);
  if (members.empty()) {
    file.write(empty_archive.data(), std::ssize(empty_archive));
    return file.commit();
  }
  int code = ZIP_ER_OK;
  Archive archive(zip().open(file.draft().c_str(), ZIP_CREATE | ZIP_TRUNCATE, &code));
  if (!archive) file.fail(ZipError(code).text());
  for (PendingMember& member : members) {
    const Tensor& tensor = tensors.at(member.name);
    member.elements = host_buffer(tensor);
    member.elements.bytes = type_of(tensor).bytes().value();
    add_member(*archive, member, compression, file);
  }
  if (zip().close(archive.get()) != 0) file.fail(zip().strerror(archive.get()));
  std::ignore = archive.release();  // Closing has freed it.
  file.commit();
}

}  // namespace weft::lazy
