#include "lazy/io/stored.h"

#include <algorithm>
#include <limits>

#include "jit/runtime/pool.h"
#include "lazy/record.h"

namespace weft::lazy {
namespace {

// Sizes of 0 are left out, so that no stride overflows either.
bool has_countable_strides(const ir::Type& type) {
  std::int64_t room = std::numeric_limits<std::int64_t>::max() / ir::byte_width(type.dtype);
  for (const ir::Size& size : type.shape) room /= std::max<std::int64_t>(size.value(), 1);
  return room > 0;
}

}  // namespace

std::string excerpt(std::string_view text) {
  std::string shown(text.substr(0, 24));
  std::ranges::replace_if(shown, [](char c) { return c < ' ' || c > '~'; }, '?');
  return shown;
}

std::uint64_t from_little_endian(std::string_view bytes) {
  std::uint64_t number = 0;
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    number |= std::uint64_t{static_cast<unsigned char>(bytes[i])} << (8 * i);
  }
  return number;
}

std::string to_little_endian(std::uint64_t number, int count) {
  std::string bytes;
  for (int i = 0; i < count; ++i) bytes += static_cast<char>(number >> (8 * i));
  return bytes;
}

void check_claimed_type(const ir::Type& type, std::string_view what, const Input& file) {
  if (type.rank() > max_rank) {
    ir::fail<LimitError>("{} in {} has rank {}, but the limit is {}", what, file.name(), type.rank(),
                         max_rank);
  }
  if (!has_countable_strides(type)) {
    file.fail(fmt::format("{} is said to be {}, which no file can hold", what, ir::to_string(type)));
  }
}

void check_savable(const ir::Type& type) {
  if (!has_countable_strides(type))
    ir::fail<LimitError>("no file can hold {}, whose strides exceed 2^63 bytes", ir::to_string(type));
}

// The limit does not count small tensors, so a low one must not refuse a file of those.
std::int64_t most_loaded_bytes() { return std::max(jit::memory_limit(), std::int64_t{1} << 30); }

void require_room_for_copy(std::int64_t bytes, const Input& file) {
  if (bytes > most_loaded_bytes())
    ir::fail<LimitError>("{} holds {} bytes, but the memory limit is {}; Loading::map takes no memory",
                         file.name(), bytes, jit::memory_limit());
}

void normalize_bools(std::span<std::byte> bytes) {
  for (std::byte& byte : bytes) byte = std::min(byte, std::byte{1});
}

}  // namespace weft::lazy
