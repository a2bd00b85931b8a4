#pragma once

#include <weft/files.h>

#include <string>
#include <vector>

#include "ir/type.h"
#include "lazy/io/file.h"

namespace weft::lazy {

/// What a .safetensors file says about one tensor.
struct SafetensorsEntry {
  std::string name;
  ir::Type type;
  std::int64_t offset = 0;  ///< In bytes, from the end of the header.
};

/// All that it says.
struct SafetensorsHeader {
  std::vector<SafetensorsEntry> entries;  ///< In the order of their data, which they cover exactly.
  Metadata metadata;
};

/// Reads the header, leaving `file` at the data.
SafetensorsHeader read_safetensors_header(InputFile& file);

/// Orders the entries and sets their offsets, so that there are no gaps and every element is aligned.
void lay_out(std::vector<SafetensorsEntry>& entries);

/// All that goes before the data. A name or a text that the format cannot hold is a ValueError.
std::string format_safetensors_header(const std::vector<SafetensorsEntry>& entries, const Metadata& metadata);

}  // namespace weft::lazy
