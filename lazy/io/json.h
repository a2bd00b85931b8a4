#pragma once

#include <nlohmann/json.hpp>

#include "lazy/io/file.h"

// JSON from files that nobody vouches for.
namespace weft::lazy {

/// A parsed document.
using Json = nlohmann::json;

/// In bytes. It is the .safetensors format's own limit.
inline constexpr std::uint64_t longest_json = 100'000'000;
/// Enough for a header of 200,000 tensors. A parsed value takes up to 50 times the bytes of its text.
inline constexpr std::int64_t most_json_values = std::int64_t{1} << 21;

/// Reads the next `bytes` of `file`, which messages call its `part`, as an object. Repeated keys and deep
/// nesting are a FormatError, and too many values a LimitError.
Json read_json_object(InputFile& file, std::int64_t bytes, std::string_view part);

/// For a message: in quotes and valid UTF-8, with control characters escaped.
std::string in_quotes(std::string_view text);

}  // namespace weft::lazy
