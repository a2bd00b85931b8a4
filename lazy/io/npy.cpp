#include <weft/files.h>
#include <weft/move.h>

#include <algorithm>

#include "lazy/io/npy_header.h"
#include "lazy/io/stored.h"
#include "lazy/record.h"

namespace weft {
namespace {

// Brings elements from the file's form into the one that kernels rely on.
void to_host_form(std::span<std::byte> bytes, const lazy::NpyHeader& header) {
  if (header.type.dtype == bool_) {
    lazy::normalize_bools(bytes);
  } else if (header.swapped) {
    const std::int64_t width = ir::byte_width(header.type.dtype);
    for (auto element = bytes.begin(); element != bytes.end(); element += width) {
      std::reverse(element, element + width);
    }
  }
}

}  // namespace

Tensor load(const std::filesystem::path& path, SourceLine line) {
  const ir::CallSite site("load", line);
  lazy::InputFile file(path);
  const lazy::NpyHeader header = lazy::read_npy_header(file);
  const std::int64_t bytes = header.type.bytes().constant();
  const std::string what = ir::to_string(header.type);
  file.require(bytes, what);

  const jit::Buffer host = jit::allocate_host(bytes);
  file.read(host.memory.get(), bytes, what);
  to_host_form({host.memory.get(), static_cast<std::size_t>(bytes)}, header);

  if (!header.fortran_order) return lazy::from_host(host, header.type);
  const ir::Shape reversed(header.type.shape.rbegin(), header.type.shape.rend());
  return transpose(lazy::from_host(host, {header.type.dtype, reversed}));
}

void save(const std::filesystem::path& path, TensorRef x) {
  const ir::CallSite site("save", x.line);
  const ir::Type& type = lazy::type_of(x);
  const std::string header = lazy::format_npy_header(type);
  const jit::Buffer host = lazy::host_buffer(x);

  lazy::OutputFile file(path);
  file.write(header.data(), std::ssize(header));
  file.write(host.memory.get(), type.bytes().value());
  file.commit();
}

}  // namespace weft
