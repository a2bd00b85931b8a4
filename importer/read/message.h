#pragma once

#include "importer/model.h"
#include "lazy/io/file.h"

namespace weft::importer {

/// A message in protobuf's wire format, whose fields are asked for by number. libprotobuf is of no use here:
/// it registers its types when it is loaded, and ends a process that has another version or its own ONNX.
/// A field that is absent, or is encoded as another kind, reads as 0 or as empty. Of several, the last
/// counts.
class Message {
 public:
  /// Splits `bytes` into fields. They are part of `file`, which is blamed for damage, and both outlive it.
  Message(std::string_view bytes, const lazy::Input& file);

  /// Where it lies, which tells it from all other messages that have any field.
  [[nodiscard]] const char* place() const { return place_; }
  /// Whether the field is there.
  [[nodiscard]] bool has(int number) const;

  [[nodiscard]] std::int64_t integer(int number) const;    ///< A single value.
  [[nodiscard]] std::string_view bytes(int number) const;  ///< Likewise.
  [[nodiscard]] std::string text(int number) const { return std::string(bytes(number)); }  ///< Likewise.
  [[nodiscard]] Message message(int number) const { return {bytes(number), *file_}; }      ///< Likewise.

  [[nodiscard]] Integers integers(int number) const;              ///< All values, packed or not.
  [[nodiscard]] Reals floats(int number) const;                   ///< Likewise.
  [[nodiscard]] Texts texts(int number) const;                    ///< All values.
  [[nodiscard]] std::vector<Message> messages(int number) const;  ///< Likewise.
  /// The bytes of all floats or doubles, packed or not, end to end.
  [[nodiscard]] std::string fixed(int number) const;

 private:
  enum class Encoding : std::uint8_t { varint = 0, fixed64 = 1, delimited = 2, fixed32 = 5 };
  struct Field {
    std::int64_t number;
    Encoding encoding;
    std::string_view bytes;

    [[nodiscard]] bool is(int wanted, Encoding as) const { return number == wanted && encoding == as; }
  };

  [[noreturn]] void fail() const;
  std::uint64_t take_varint(std::string_view& rest) const;
  std::string_view take_value(Encoding encoding, std::string_view& rest) const;

  const lazy::Input* file_;
  const char* place_;
  std::vector<Field> fields_;
};

}  // namespace weft::importer
