#pragma once

#include <span>
#include <string>
#include <string_view>

#include "ir/type.h"
#include "lazy/io/file.h"

// What the file formats have in common.
namespace weft::lazy {

/// The start of a file's own words, made safe to put in a message.
std::string excerpt(std::string_view text);

/// The number that up to eight bytes hold, lowest first.
std::uint64_t from_little_endian(std::string_view bytes);
/// The lowest `count` bytes of `number`, lowest first.
std::string to_little_endian(std::uint64_t number, int count);

/// Throws unless a tensor can have the `type` that `file` claims for `what`: its rank is within the limit,
/// and an i64 can count its bytes and its strides.
void check_claimed_type(const ir::Type& type, std::string_view what, const Input& file);

/// Throws the LimitError that saving a tensor of `type` is, if check_claimed_type would refuse the file.
void check_savable(const ir::Type& type);

/// The most bytes of tensors that a load may begin to read. Below this, each allocation decides for itself.
std::int64_t most_loaded_bytes();
/// Throws a LimitError that suggests mapping, if the `bytes` of a checkpoint are more than that.
void require_room_for_copy(std::int64_t bytes, const Input& file);

/// Makes each byte 0 or 1, as kernels expect of a bool.
void normalize_bools(std::span<std::byte> bytes);

}  // namespace weft::lazy
