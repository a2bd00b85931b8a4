#include <weft/tree.h>

#include <algorithm>
#include <bit>
#include <span>

#include "lazy/io/formats.h"
#include "lazy/io/safetensors_header.h"
#include "lazy/io/stored.h"
#include "lazy/record.h"

namespace weft::lazy {
namespace {

static_assert(std::endian::native == std::endian::little,
              "the elements of a .safetensors are used as stored");

bool is_usable_in_place(std::span<const std::byte> stored, DType dtype) {
  if (stored.empty()) return false;  // It would keep the mapping for nothing.
  if (dtype == bool_) return std::ranges::max(stored) <= std::byte{1};
  return reinterpret_cast<std::intptr_t>(stored.data()) % ir::byte_width(dtype) == 0;
}

// A share in the mapped `data` where kernels can read the entry there; otherwise a copy that they can.
jit::Buffer elements_of(const SafetensorsEntry& entry, const std::shared_ptr<std::byte>& data) {
  const std::span stored(data.get() + entry.offset, entry.type.bytes().constant());
  if (is_usable_in_place(stored, entry.type.dtype)) {
    return jit::adopt_mapped({data, stored.data()}, std::ssize(stored));
  }

  jit::Buffer copy = jit::allocate_host(std::ssize(stored));
  std::ranges::copy(stored, copy.memory.get());
  if (entry.type.dtype == bool_) normalize_bools({copy.memory.get(), stored.size()});
  return copy;
}

jit::Buffer read_elements(const SafetensorsEntry& entry, Input& file) {
  jit::Buffer host = jit::allocate_host(entry.type.bytes().constant());
  file.read(host.memory.get(), host.bytes, "the data");
  if (entry.type.dtype == bool_) normalize_bools({host.memory.get(), static_cast<std::size_t>(host.bytes)});
  return host;
}

}  // namespace

NamedTensors read_safetensors(InputFile& file, Loading loading) {
  const std::vector<SafetensorsEntry> entries = read_safetensors_header(file).entries;
  if (loading == Loading::copy) require_room_for_copy(file.left(), file);
  const std::shared_ptr<std::byte> mapped = loading == Loading::map ? file.map_rest() : nullptr;

  NamedTensors tensors;
  for (const SafetensorsEntry& entry : entries) {
    tensors.emplace(entry.name,
                    from_host(mapped ? elements_of(entry, mapped) : read_elements(entry, file), entry.type));
  }
  return tensors;
}

void write_safetensors(const std::filesystem::path& path, const NamedTensors& tensors,
                       const Metadata& metadata) {
  std::vector<SafetensorsEntry> entries;
  entries.reserve(tensors.size());
  for (const auto& [name, tensor] : tensors) entries.push_back({name, type_of(tensor)});
  lay_out(entries);
  const std::string header = format_safetensors_header(entries, metadata);
  eval(tensors);  // Together, so that what they share is computed once.

  OutputFile file(path);
  file.write(header.data(), std::ssize(header));
  for (const SafetensorsEntry& entry : entries) {
    file.write(host_buffer(tensors.at(entry.name)).memory.get(), entry.type.bytes().value());
  }
  file.commit();
}

}  // namespace weft::lazy
