#include "lazy/io/safetensors_header.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <utility>

#include "ir/diagnostics.h"
#include "lazy/io/json.h"
#include "lazy/io/stored.h"

namespace weft::lazy {
namespace {

constexpr int length_bytes = 8;
constexpr std::size_t alignment = 8;
constexpr int values_per_entry = 6;  // Its object, its dtype, two lists and two offsets.
constexpr std::string_view metadata_key = "__metadata__";

// The format has no signature, so another kind of file shows as an absurd length.
[[noreturn]] void refuse_length(std::string_view start, const InputFile& file) {
  if (start.starts_with("\x93NUMPY")) file.fail("it is a .npy file, which load reads");
  if (start == "version ") file.fail("it looks like a Git LFS pointer, not the .safetensors file itself");
  file.fail(fmt::format("it is not a .safetensors file: its header would take {} bytes, but the limit is {}",
                        from_little_endian(start), longest_json));
}

Metadata parse_metadata(const Json& metadata, const InputFile& file) {
  if (metadata.is_null()) return {};
  if (!metadata.is_object() || !std::ranges::all_of(metadata, &Json::is_string))
    file.fail(fmt::format("its {} is not a map of strings", metadata_key));
  return metadata.get<Metadata>();
}

// Parses {"dtype": "F32", "shape": [2, 3], "data_offsets": [0, 24]}.
class EntryParser {
 public:
  EntryParser(const std::string& name, const Json& fields, const InputFile& file)
      : name_(name), fields_(fields), file_(file) {}

  [[nodiscard]] SafetensorsEntry parse() const {
    const DType dtype = parse_dtype();
    const std::vector<std::int64_t> sizes = parse_counts("shape");
    const ir::Type type{dtype, ir::Shape(sizes.begin(), sizes.end())};
    check_claimed_type(type, in_quotes(name_), file_);

    const std::vector<std::int64_t> range = parse_counts("data_offsets");
    if (range.size() != 2) fail(fmt::format("has {} data_offsets, not 2", range.size()));
    if (range[1] - range[0] != type.bytes().constant()) {
      fail(fmt::format("is {}, which takes {} bytes, but its data_offsets are {} and {}", ir::to_string(type),
                       type.bytes().constant(), range[0], range[1]));
    }
    return {name_, type, range[0]};
  }

 private:
  [[nodiscard]] const Json& field(const char* key) const {
    if (!fields_.contains(key)) fail(fmt::format("has no {}", key));
    return fields_.at(key);
  }

  [[nodiscard]] DType parse_dtype() const {
    const auto* code = field("dtype").get_ptr<const std::string*>();
    if (code == nullptr) fail("has a dtype that is not a string");
    const std::optional<DType> found = ir::dtype_called(*code, &ir::DTypeInfo::safetensors);
    if (!found) fail(fmt::format("has the dtype {}, which weft lacks", in_quotes(*code)));
    return *found;
  }

  [[nodiscard]] std::vector<std::int64_t> parse_counts(const char* key) const {
    const auto is_count = [](const Json& item) {
      return item.is_number_unsigned() && std::in_range<std::int64_t>(item.get<std::uint64_t>());
    };
    const Json& list = field(key);
    if (!list.is_array() || !std::ranges::all_of(list, is_count)) {
      fail(fmt::format("needs a list of integers from 0 to 2^63 - 1 as its {}", key));
    }
    return list.get<std::vector<std::int64_t>>();
  }

  [[noreturn]] void fail(std::string_view cause) const {
    file_.fail(fmt::format("{} {}", in_quotes(name_), cause));
  }

  const std::string& name_;
  const Json& fields_;
  const InputFile& file_;
};

// The format allows no gap and no overlap, so that a file cannot be two things at once.
void check_tiling(const std::vector<SafetensorsEntry>& entries, const InputFile& file) {
  std::int64_t end = 0;
  for (const SafetensorsEntry& entry : entries) {
    if (entry.offset != end) {
      file.fail(fmt::format("its tensors {}: {} starts at offset {}, not {}",
                            entry.offset < end ? "overlap" : "leave a gap", in_quotes(entry.name),
                            entry.offset, end));
    }
    end += entry.type.bytes().constant();
  }
  file.require(end, "the data");
  if (file.left() > end) file.fail(fmt::format("it has {} bytes after its last tensor", file.left() - end));
}

std::string format_text(const std::string& text, std::string_view role) {
  try {
    return Json(text).dump();
  } catch (const Json::type_error&) {
    ir::fail<ValueError>("the {} {} is not valid UTF-8, which .safetensors requires", role, in_quotes(text));
  }
}

std::string format_metadata(const Metadata& metadata) {
  std::vector<std::string> members;
  for (const auto& [key, value] : metadata)
    members.push_back(format_text(key, "metadata") + ':' + format_text(value, "metadata"));
  return fmt::format(R"("{}":{{{}}})", metadata_key, fmt::join(members, ","));
}

std::string format_entry(const SafetensorsEntry& entry) {
  if (entry.name == metadata_key)
    ir::fail<ValueError>(".safetensors reserves the name {}", in_quotes(entry.name));
  check_savable(entry.type);
  if (ir::info(entry.type.dtype).safetensors.empty())
    ir::fail<TypeError>(".safetensors has no type for {}; save it as .npz, or convert it",
                        ir::describe(entry.type));
  std::vector<std::int64_t> sizes(entry.type.shape.size());
  std::ranges::transform(entry.type.shape, sizes.begin(), &ir::Size::value);
  return fmt::format(R"({}:{{"dtype":"{}","shape":[{}],"data_offsets":[{},{}]}})",
                     format_text(entry.name, "name"), ir::info(entry.type.dtype).safetensors,
                     fmt::join(sizes, ","), entry.offset, entry.offset + entry.type.bytes().value());
}

}  // namespace

SafetensorsHeader read_safetensors_header(InputFile& file) {
  const std::string start = file.read(length_bytes, "the header's length");
  const std::uint64_t length = from_little_endian(start);
  if (length > longest_json) refuse_length(start, file);
  const Json header = read_json_object(file, static_cast<std::int64_t>(length), "header");

  std::vector<SafetensorsEntry> entries;
  Metadata metadata;
  for (const auto& [name, fields] : header.get_ref<const Json::object_t&>()) {
    if (name == metadata_key) {
      metadata = parse_metadata(fields, file);
    } else {
      entries.push_back(EntryParser(name, fields, file).parse());
    }
  }
  // An empty tensor goes before another that starts at the same place.
  std::ranges::stable_sort(entries, {}, [](const SafetensorsEntry& entry) {
    return std::pair{entry.offset, entry.type.bytes().constant()};
  });
  check_tiling(entries, file);
  return {std::move(entries), std::move(metadata)};
}

void lay_out(std::vector<SafetensorsEntry>& entries) {
  std::ranges::stable_sort(
      entries, {}, [](const SafetensorsEntry& entry) { return ir::info(entry.type.dtype).safetensors_turn; });
  ir::Size end = 0;  // A Size checks for overflow, and pending tensors may be of any size.
  for (SafetensorsEntry& entry : entries) {
    entry.offset = end.constant();
    end = end + entry.type.bytes().value();
  }
}

std::string format_safetensors_header(const std::vector<SafetensorsEntry>& entries,
                                      const Metadata& metadata) {
  std::int64_t values = 1 + (metadata.empty() ? 0 : 1 + std::ssize(metadata));
  for (const SafetensorsEntry& entry : entries) values += values_per_entry + entry.type.rank();
  if (values > most_json_values)
    ir::fail<LimitError>("the header would hold {} values, but the limit is {}", values, most_json_values);
  std::vector<std::string> members(entries.size());
  std::ranges::transform(entries, members.begin(), format_entry);
  if (!metadata.empty()) members.insert(members.begin(), format_metadata(metadata));
  std::string text = fmt::format("{{{}}}", fmt::join(members, ","));
  text.append((alignment - text.size() % alignment) % alignment, ' ');
  if (text.size() > longest_json) {
    ir::fail<LimitError>("the header would take {} bytes, but the limit is {}", text.size(), longest_json);
  }
  return to_little_endian(text.size(), length_bytes) + text;
}

}  // namespace weft::lazy
