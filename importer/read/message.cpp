#include "importer/read/message.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace weft::importer {

Message::Message(std::string_view bytes, const lazy::Input& file) : file_(&file), place_(bytes.data()) {
  while (!bytes.empty()) {
    const std::uint64_t key = take_varint(bytes);
    if (key >> 3 == 0) fail();
    const auto encoding = static_cast<Encoding>(key & 7);
    fields_.push_back({static_cast<std::int64_t>(key >> 3), encoding, take_value(encoding, bytes)});
  }
}

bool Message::has(int number) const { return std::ranges::count(fields_, number, &Field::number) > 0; }

std::int64_t Message::integer(int number) const {
  const Integers all = integers(number);
  return all.empty() ? 0 : all.back();
}

std::string_view Message::bytes(int number) const {
  std::string_view last;
  for (const Field& field : fields_) {
    if (field.is(number, Encoding::delimited)) last = field.bytes;
  }
  return last;
}

Integers Message::integers(int number) const {
  Integers all;
  for (const Field& field : fields_) {
    if (!field.is(number, Encoding::varint) && !field.is(number, Encoding::delimited)) continue;
    for (std::string_view rest = field.bytes; !rest.empty();)
      all.push_back(static_cast<std::int64_t>(take_varint(rest)));
  }
  return all;
}

Reals Message::floats(int number) const {
  const std::string stored = fixed(number);
  if (stored.size() % sizeof(float) != 0) fail();
  Reals all;
  for (std::size_t at = 0; at < stored.size(); at += sizeof(float)) {
    float value = 0;
    std::memcpy(&value, &stored[at], sizeof value);
    all.push_back(value);
  }
  return all;
}

Texts Message::texts(int number) const {
  Texts all;
  for (const Field& field : fields_) {
    if (field.is(number, Encoding::delimited)) all.emplace_back(field.bytes);
  }
  return all;
}

std::vector<Message> Message::messages(int number) const {
  std::vector<Message> all;
  for (const Field& field : fields_) {
    if (field.is(number, Encoding::delimited)) all.emplace_back(field.bytes, *file_);
  }
  return all;
}

std::string Message::fixed(int number) const {
  std::string all;
  for (const Field& field : fields_) {
    if (field.number == number && field.encoding != Encoding::varint) all += field.bytes;
  }
  return all;
}

void Message::fail() const { file_->fail("it is damaged, or is no ONNX model"); }

std::uint64_t Message::take_varint(std::string_view& rest) const {
  std::uint64_t value = 0;
  for (int shift = 0; shift < 64 && !rest.empty(); shift += 7) {
    const auto byte = static_cast<std::uint8_t>(rest.front());
    rest.remove_prefix(1);
    value |= std::uint64_t{byte & 0x7FU} << shift;
    if (byte < 0x80) return value;
  }
  fail();
}

std::string_view Message::take_value(Encoding encoding, std::string_view& rest) const {
  const auto take = [&](std::uint64_t length) {
    if (length > rest.size()) fail();
    return std::exchange(rest, rest.substr(length)).substr(0, length);
  };
  switch (encoding) {
    case Encoding::varint: {
      std::string_view after = rest;
      take_varint(after);
      return take(rest.size() - after.size());
    }
    case Encoding::fixed64:
      return take(8);
    case Encoding::delimited:
      return take(take_varint(rest));
    case Encoding::fixed32:
      return take(4);
  }
  fail();
}

}  // namespace weft::importer
