#include "lazy/io/npy_header.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <optional>

#include "ir/diagnostics.h"
#include "lazy/io/stored.h"

namespace weft::lazy {
namespace {

constexpr std::string_view magic = "\x93NUMPY";
constexpr std::int64_t longest_npy_header = 65'535;  // Only structured types, which weft lacks, need more.
constexpr std::size_t npy_alignment = 64;
constexpr char host_order = std::endian::native == std::endian::little ? '<' : '>';

// Parses the Python literal {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }.
class DictionaryParser {
 public:
  DictionaryParser(std::string_view text, const Input& file) : rest_(text), file_(file) {}

  NpyHeader parse() {
    std::optional<std::string_view> descr;
    std::optional<bool> fortran_order;
    std::optional<ir::Shape> shape;
    parse_list("{", "}", [&] {
      const std::string_view key = parse_string();
      expect(":");
      if (key == "descr" && !descr) {
        if (accept("[")) file_.fail("it holds a structured array, which weft does not support");
        descr = parse_string();
      } else if (key == "fortran_order" && !fortran_order) {
        fortran_order = parse_bool();
      } else if (key == "shape" && !shape) {
        shape.emplace();
        parse_list("(", ")", [&] { shape->emplace_back(parse_size()); });
      } else {
        file_.fail(fmt::format("its header has an unknown or repeated key '{}'", excerpt(key)));
      }
    });
    skip_space();
    if (!rest_.empty()) malformed("nothing more");
    if (!descr || !fortran_order || !shape) {
      file_.fail("its header lacks one of 'descr', 'fortran_order' and 'shape'");
    }
    NpyHeader header{.type = {.shape = std::move(*shape)}, .fortran_order = *fortran_order};
    interpret_descr(*descr, header);
    return header;
  }

 private:
  void interpret_descr(std::string_view descr, NpyHeader& header) const {
    std::string_view code = descr;
    if (code.find_first_of("<>|=") == 0) {
      header.swapped = code.front() == (host_order == '<' ? '>' : '<');
      code.remove_prefix(1);
    }
    if (code.starts_with('O')) file_.fail("it holds pickled Python objects, which weft never loads");
    const std::optional<DType> found = ir::dtype_called(code, &ir::DTypeInfo::npy);
    if (!found) {
      file_.fail(fmt::format("weft has no element type for NumPy's '{}'", excerpt(descr)));
    }
    header.type.dtype = *found;
  }

  // Items between brackets, with an optional comma after the last.
  template <class ParseItem>
  void parse_list(std::string_view open, std::string_view close, ParseItem parse_item) {
    expect(open);
    while (!accept(close)) {
      parse_item();
      if (!accept(",")) return expect(close);
    }
  }

  std::string_view parse_string() {
    skip_space();
    const bool quoted = rest_.find_first_of("'\"") == 0;
    const std::size_t end = quoted ? rest_.find(rest_.front(), 1) : std::string_view::npos;
    if (end == std::string_view::npos) malformed("a string");
    const std::string_view text = rest_.substr(1, end - 1);
    rest_.remove_prefix(end + 1);
    return text;
  }

  bool parse_bool() {
    if (accept("True")) return true;
    if (!accept("False")) malformed("True or False");
    return false;
  }

  std::int64_t parse_size() {
    skip_space();
    std::int64_t size = 0;
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), size);
    if (error != std::errc() || size < 0) malformed("a size");
    rest_.remove_prefix(end - rest_.data());
    accept("L");  // Python 2 wrote 3L.
    return size;
  }

  void skip_space() { rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size())); }

  bool accept(std::string_view token) {
    skip_space();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) malformed(fmt::format("'{}'", token));
  }

  [[noreturn]] void malformed(std::string_view expected) const {
    file_.fail(fmt::format("its header is malformed: expected {} at \"{}\"", expected, excerpt(rest_)));
  }

  std::string_view rest_;
  const Input& file_;
};

}  // namespace

NpyHeader read_npy_header(Input& file) {
  if (file.read(std::ssize(magic), "the .npy signature") != magic) file.fail("it is not a .npy file");
  const std::string version = file.read(2, "the version");
  const int major = static_cast<unsigned char>(version[0]);
  const int minor = static_cast<unsigned char>(version[1]);
  if (major < 1 || major > 3 || minor != 0) {
    file.fail(
        fmt::format("it has version {}.{} of the format, but weft reads 1.0, 2.0 and 3.0", major, minor));
  }
  const auto length =
      static_cast<std::int64_t>(from_little_endian(file.read(major == 1 ? 2 : 4, "the header's length")));
  if (length > longest_npy_header) {
    file.fail(fmt::format("its header claims {} bytes, but the limit is {}", length, longest_npy_header));
  }

  NpyHeader header = DictionaryParser(file.read(length, "the header"), file).parse();
  check_claimed_type(header.type, "the array", file);
  return header;
}

std::string format_npy_header(const ir::Type& type) {
  const std::string_view code = ir::info(type.dtype).npy;
  if (code.empty()) {
    ir::fail<TypeError>(".npy has no type for {}; convert it with to(f32)", ir::describe(type));
  }
  check_savable(type);
  std::string sizes;
  for (const ir::Size& size : type.shape)
    sizes += fmt::format("{}{}", sizes.empty() ? "" : ", ", size.value());
  if (type.rank() == 1) sizes += ',';

  std::string dictionary = fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}), }}",
                                       ir::byte_width(type.dtype) == 1 ? '|' : host_order, code, sizes);
  const std::size_t unpadded = magic.size() + 4 + dictionary.size() + 1;
  dictionary.append((npy_alignment - unpadded % npy_alignment) % npy_alignment, ' ');
  dictionary += '\n';

  // Version 1.0 and a 16-bit length, which the limit on ranks makes enough.
  return std::string(magic) + std::string{1, 0} + to_little_endian(dictionary.size(), 2) + dictionary;
}

}  // namespace weft::lazy
