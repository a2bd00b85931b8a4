#include "importer/read/tensor_reader.h"

#include <onnx/onnx_pb.h>

#include <algorithm>
#include <charconv>
#include <cstring>

#include "ir/diagnostics.h"
#include "ir/text/names.h"
#include "lazy/io/stored.h"

namespace weft::importer {
namespace {

namespace fs = std::filesystem;

// Elements that lie at equal distances. Each may be wider than its type, whose bytes are then the first.
struct StoredElements {
  std::string_view bytes;
  std::int64_t stride;
};

template <class T>
StoredElements stored_in(const google::protobuf::RepeatedField<T>& field) {
  return {{reinterpret_cast<const char*>(field.data()), field.size() * sizeof(T)}, sizeof(T)};
}

StoredElements typed_field(const onnx::TensorProto& tensor, DType dtype) {
  if (dtype == f32) return stored_in(tensor.float_data());
  if (dtype == f64) return stored_in(tensor.double_data());
  if (dtype == i64) return stored_in(tensor.int64_data());
  return dtype == u32 || dtype == u64 ? stored_in(tensor.uint64_data()) : stored_in(tensor.int32_data());
}

bool lies_inside(const fs::path& file, const fs::path& folder) {
  return std::ranges::mismatch(folder, file).in1 == folder.end();
}

}  // namespace

Data TensorReader::read(const onnx::TensorProto& tensor, DType dtype) {
  const std::string what = "the tensor " + ir::quote(tensor.name());
  const ir::Type type{dtype, {tensor.dims().begin(), tensor.dims().end()}};
  if (std::ranges::any_of(tensor.dims(), [](std::int64_t extent) { return extent < 0; }))
    model_.fail(what + " has a negative size");
  lazy::check_claimed_type(type, what, model_);

  const std::int64_t count = type.elements().constant();
  const std::int64_t width = ir::byte_width(dtype);
  StoredElements stored =
      tensor.has_raw_data() ? StoredElements{tensor.raw_data(), width} : typed_field(tensor, dtype);
  if (tensor.data_location() == onnx::TensorProto::EXTERNAL)
    stored = {external_bytes(tensor, count * width), width};
  if (std::ssize(stored.bytes) / stored.stride != count || std::ssize(stored.bytes) % stored.stride != 0)
    model_.fail(
        fmt::format("{} is said to be {}, but has {} bytes", what, to_string(type), stored.bytes.size()));

  const jit::Buffer buffer = jit::allocate_host(count * width);
  const std::int64_t run = stored.stride == width ? count : 1;
  for (std::int64_t i = 0; i < count; i += run)
    std::memcpy(buffer.memory.get() + i * width, stored.bytes.data() + i * stored.stride, run * width);
  if (dtype == bool_) lazy::normalize_bools({buffer.memory.get(), static_cast<std::size_t>(count)});
  return {type, jit::adopt(buffer.memory, buffer.bytes)};
}

std::string_view TensorReader::external_bytes(const onnx::TensorProto& tensor, std::int64_t expected) {
  std::map<std::string, std::string> entries;
  for (const onnx::StringStringEntryProto& entry : tensor.external_data())
    entries[entry.key()] = entry.value();
  const auto number = [&](const std::string& key, std::int64_t value) {
    if (!entries.contains(key)) return value;
    const std::string& text = entries.at(key);
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    if (error != std::errc() || end != text.data() + text.size() || value < 0)
      model_.fail(fmt::format("the tensor {} has the {} {}", ir::quote(tensor.name()), key, ir::quote(text)));
    return value;
  };
  const MappedFile& file = open(entries["location"]);
  const std::int64_t offset = number("offset", 0);
  const std::int64_t length = number("length", expected);
  if (offset > file.bytes || length > file.bytes - offset) {
    model_.fail(fmt::format("the tensor {} lies beyond the end of {}", ir::quote(tensor.name()),
                            ir::quote(entries["location"])));
  }
  return {reinterpret_cast<const char*>(file.start.get()) + offset, static_cast<std::size_t>(length)};
}

// A model hub's cache links both the model and its data into one other folder, which is therefore the model's
// too.
const TensorReader::MappedFile& TensorReader::open(const std::string& location) {
  if (const auto known = files_.find(location); known != files_.end()) return known->second;
  const auto resolved = [&](const fs::path& path) {
    std::error_code error;
    fs::path result = fs::weakly_canonical(path, error);
    if (error) model_.fail(fmt::format("its external data {}: {}", ir::quote(location), error.message()));
    return result;
  };
  const fs::path folder = resolved(fs::absolute(path_).parent_path());
  const fs::path relative = fs::path(location).lexically_normal();
  const fs::path target = resolved(folder / relative);
  if (relative.empty() || relative.is_absolute() || *relative.begin() == ".." ||
      location.find('\0') != std::string::npos ||
      !(lies_inside(target, folder) || lies_inside(target, resolved(path_).parent_path())))
    model_.fail(fmt::format("its external data {} is not inside the model's folder", ir::quote(location)));
  const lazy::InputFile file(target);
  return files_[location] = {file.left() == 0 ? nullptr : file.map_rest(), file.left()};
}

}  // namespace weft::importer
