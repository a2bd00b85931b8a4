#include "importer/read/tensor_reader.h"

#include <algorithm>
#include <charconv>
#include <cstring>

#include "importer/read/fields.h"
#include "ir/diagnostics.h"
#include "ir/text/names.h"
#include "lazy/io/stored.h"

namespace weft::importer {
namespace {

namespace fs = std::filesystem;

bool lies_inside(const fs::path& file, const fs::path& folder) {
  return std::ranges::mismatch(folder, file).in1 == folder.end();
}

}  // namespace

Data TensorReader::read(const Message& tensor, DType dtype) const {
  const std::string what = "the tensor " + ir::quote(tensor.bytes(field::tensor::name));
  const Integers dims = tensor.integers(field::tensor::dims);
  if (std::ranges::any_of(dims, [](std::int64_t extent) { return extent < 0; }))
    model_.fail(what + " has a negative size");
  const ir::Type type{dtype, {dims.begin(), dims.end()}};
  lazy::check_claimed_type(type, what, model_);

  const bool is_external = tensor.integer(field::tensor::data_location) == field::external_location;
  const jit::Buffer buffer = is_external ? read_outside(tensor, type, what) : read_inside(tensor, type, what);
  if (dtype == bool_) lazy::normalize_bools({buffer.memory.get(), static_cast<std::size_t>(buffer.bytes)});
  return {type, jit::adopt(buffer.memory, buffer.bytes)};
}

jit::Buffer TensorReader::read_inside(const Message& tensor, const ir::Type& type,
                                      const std::string& what) const {
  const DType dtype = type.dtype;
  const std::int64_t width = ir::byte_width(dtype);
  // An element that is stored wider than its type has its bytes first.
  const auto copy = [&](std::string_view stored, std::int64_t stride) {
    check_size(std::ssize(stored), stride, type, what);
    const std::int64_t count = type.elements().constant();
    jit::Buffer buffer = jit::allocate_host(count * width);
    const std::int64_t run = stride == width ? count : 1;
    for (std::int64_t i = 0; i < count; i += run)
      std::memcpy(buffer.memory.get() + i * width, stored.data() + i * stride, run * width);
    return buffer;
  };
  if (tensor.has(field::tensor::raw_data)) return copy(tensor.bytes(field::tensor::raw_data), width);
  if (ir::real_type(dtype) == f32) return copy(tensor.fixed(field::tensor::float_data), width);
  if (ir::real_type(dtype) == f64) return copy(tensor.fixed(field::tensor::double_data), width);
  const int narrow = dtype == u32 || dtype == u64 ? field::tensor::uint64_data : field::tensor::int32_data;
  const Integers numbers = tensor.integers(dtype == i64 ? field::tensor::int64_data : narrow);
  constexpr std::int64_t stride = sizeof(std::int64_t);
  return copy({reinterpret_cast<const char*>(numbers.data()), numbers.size() * stride}, stride);
}

jit::Buffer TensorReader::read_outside(const Message& tensor, const ir::Type& type,
                                       const std::string& what) const {
  std::map<std::string, std::string> entries;
  for (const Message& entry : tensor.messages(field::tensor::external_data))
    entries[entry.text(field::entry::key)] = entry.text(field::entry::value);
  const auto number = [&](const std::string& key, std::int64_t value) {
    if (!entries.contains(key)) return value;
    const std::string& text = entries.at(key);
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    if (error != std::errc() || end != text.data() + text.size() || value < 0)
      model_.fail(fmt::format("{} has the {} {}", what, key, ir::quote(text)));
    return value;
  };
  lazy::InputFile file(locate(entries["location"]));
  const std::int64_t offset = number("offset", 0);
  const std::int64_t length = number("length", type.bytes().constant());
  if (offset > file.left() || length > file.left() - offset)
    model_.fail(fmt::format("{} lies beyond the end of {}", what, ir::quote(entries["location"])));
  check_size(length, ir::byte_width(type.dtype), type, what);
  jit::Buffer buffer = jit::allocate_host(length);
  file.seek(offset);
  file.read(buffer.memory.get(), length, what);
  return buffer;
}

void TensorReader::check_size(std::int64_t bytes, std::int64_t stride, const ir::Type& type,
                              const std::string& what) const {
  if (bytes / stride != type.elements().constant() || bytes % stride != 0)
    model_.fail(fmt::format("{} is said to be {}, but has {} bytes", what, to_string(type), bytes));
}

// A model hub's cache links both the model and its data into one other folder, which is therefore the model's
// too.
fs::path TensorReader::locate(const std::string& location) const {
  const auto resolved = [&](const fs::path& path) {
    std::error_code error;
    fs::path result = fs::weakly_canonical(path, error);
    if (error) model_.fail(fmt::format("its external data {}: {}", ir::quote(location), error.message()));
    return result;
  };
  const fs::path folder = resolved(fs::absolute(path_).parent_path());
  const fs::path relative = fs::path(location).lexically_normal();
  fs::path target = resolved(folder / relative);
  if (relative.empty() || relative.is_absolute() || *relative.begin() == ".." ||
      location.find('\0') != std::string::npos ||
      !(lies_inside(target, folder) || lies_inside(target, resolved(path_).parent_path())))
    model_.fail(fmt::format("its external data {} is not inside the model's folder", ir::quote(location)));
  return target;
}

}  // namespace weft::importer
