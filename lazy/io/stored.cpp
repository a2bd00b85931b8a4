#include "lazy/io/stored.h"

#include <algorithm>
#include <limits>

#include "lazy/record.h"

namespace weft::lazy {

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
  // Sizes of 0 are left out, so that no stride overflows either.
  std::int64_t room = std::numeric_limits<std::int64_t>::max() / ir::byte_width(type.dtype);
  for (const ir::Size& size : type.shape) room /= std::max<std::int64_t>(size.constant(), 1);
  if (room == 0) {
    file.fail(fmt::format("{} is said to be {}, which no file can hold", what, ir::to_string(type)));
  }
}

void normalize_bools(std::span<std::byte> bytes) {
  for (std::byte& byte : bytes) byte = std::min(byte, std::byte{1});
}

}  // namespace weft::lazy
