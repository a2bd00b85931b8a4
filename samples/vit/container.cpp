#include "container.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>

namespace vit {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view jpeg_signature = "\xFF\xD8", png_signature = "\x89PNG\r\n\x1A\n";

// The unsigned number in `size` bytes from `at`. Bytes past the end count as 0.
std::size_t number(std::string_view bytes, std::size_t at, std::size_t size,
                   std::endian order = std::endian::big) {
  std::size_t value = 0;
  for (std::size_t i = 0; i < size; ++i) {
    const std::size_t position = at + (order == std::endian::big ? i : size - 1 - i);
    value = value << 8 | (position < bytes.size() ? static_cast<std::uint8_t>(bytes[position]) : 0);
  }
  return value;
}

std::uint32_t crc32(std::string_view bytes) {
  std::uint32_t crc = ~0U;
  for (const char byte : bytes) {
    crc ^= static_cast<std::uint8_t>(byte);
    for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1) ^ ((crc & 1) * 0xEDB88320);
  }
  return ~crc;
}

// A PNG is a row of chunks: a length, a type, data, and a checksum of the type and the data.
std::string_view exif_of_png(std::string_view file) {
  constexpr std::size_t field = 4;
  std::string_view exif;
  for (std::size_t at = png_signature.size();;) {
    const std::size_t length = number(file, at, field), next = at + length + 3 * field;
    if (next > file.size()) throw BadImage("this PNG is cut short");
    const std::string_view chunk = file.substr(at + field, field + length);
    if (crc32(chunk) != number(file, next - field, field)) {
      throw BadImage(fmt::format("this PNG is damaged: the chunk at byte {} fails its checksum", at));
    }
    if (chunk.starts_with("eXIf")) exif = chunk.substr(field);
    if (chunk.starts_with("IEND")) return exif;
    at = next;
  }
}

// Up to its first scan a JPEG is a row of segments: a marker, a length that counts itself, and data.
std::string_view exif_of_jpeg(std::string_view file) {
  constexpr std::size_t field = 2, application_1 = 0xFFE1, start_of_scan = 0xFFDA;
  constexpr std::string_view exif_name = "Exif\0\0"sv, end_of_image = "\xFF\xD9";
  std::string_view exif;
  std::size_t at = jpeg_signature.size();
  while (at < file.size() && number(file, at, field) != start_of_scan) {
    const std::size_t marker = number(file, at, field);
    if (marker < 0xFF00 || marker == 0xFFFF) {  // Padding.
      ++at;
      continue;
    }
    const std::size_t length = std::max(field, number(file, at + field, field));
    const std::string_view data = file.substr(std::min(at + 2 * field, file.size()), length - field);
    if (marker == application_1 && data.starts_with(exif_name)) exif = data.substr(exif_name.size());
    at += field + length;
  }
  if (file.find(end_of_image, at) == std::string_view::npos) throw BadImage("this JPEG is cut short");
  return exif;
}

// Exif data is a TIFF file. Its header points to a count of entries, each a tag, a type, a count and a value.
Orientation orientation_in(std::string_view exif) {
  constexpr std::size_t orientation_tag = 0x0112, entry_size = 12, value_offset = 8;
  constexpr std::array<Orientation, 8> orientations{{{false, false, false},
                                                     {false, false, true},
                                                     {false, true, true},
                                                     {false, true, false},
                                                     {true, false, false},
                                                     {true, false, true},
                                                     {true, true, true},
                                                     {true, true, false}}};
  const std::endian order = exif.starts_with("II") ? std::endian::little : std::endian::big;
  const std::size_t directory = number(exif, 4, 4, order), entries = number(exif, directory, 2, order);
  for (std::size_t i = 0; i < entries; ++i) {
    const std::size_t entry = directory + 2 + i * entry_size;
    if (number(exif, entry, 2, order) != orientation_tag) continue;
    const std::size_t code = number(exif, entry + value_offset, 2, order);
    if (code >= 1 && code <= orientations.size()) return orientations[code - 1];
  }
  return {};
}

}  // namespace

Orientation inspect_container(std::string_view file) {
  if (file.starts_with(png_signature)) return orientation_in(exif_of_png(file));
  if (file.starts_with(jpeg_signature)) return orientation_in(exif_of_jpeg(file));
  throw BadImage("this is neither a JPEG nor a PNG");
}

}  // namespace vit
