#include <weft/move.h>

#include <algorithm>

#include "lazy/io/formats.h"
#include "lazy/io/npy_header.h"
#include "lazy/io/stored.h"
#include "lazy/record.h"

namespace weft::lazy {
namespace {

// Brings elements from the file's form into the one that kernels rely on.
void to_host_form(std::span<std::byte> bytes, const NpyHeader& header) {
  if (header.type.dtype == bool_) {
    normalize_bools(bytes);
  } else if (header.swapped) {
    const std::int64_t width = ir::byte_width(ir::real_type(header.type.dtype));
    for (auto element = bytes.begin(); element != bytes.end(); element += width) {
      std::reverse(element, element + width);
    }
  }
}

}  // namespace

Tensor read_npy(Input& input) {
  const NpyHeader header = read_npy_header(input);
  const std::int64_t bytes = header.type.bytes().constant();
  const std::string what = ir::to_string(header.type);
  input.require(bytes, what);

  const jit::Buffer host = jit::allocate_host(bytes);
  input.read(host.memory.get(), bytes, what);
  to_host_form({host.memory.get(), static_cast<std::size_t>(bytes)}, header);

  if (!header.fortran_order) return from_host(host, header.type);
  const ir::Shape reversed(header.type.shape.rbegin(), header.type.shape.rend());
  return transpose(from_host(host, {header.type.dtype, reversed}));
}

void write_npy(const std::filesystem::path& path, const Tensor& tensor) {
  const ir::Type& type = type_of(tensor);
  const std::string header = format_npy_header(type);
  const jit::Buffer host = host_buffer(tensor);

  OutputFile file(path);
  file.write(header.data(), std::ssize(header));
  file.write(host.memory.get(), type.bytes().value());
  file.commit();
}

}  // namespace weft::lazy
