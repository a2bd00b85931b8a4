#include "ir/text/data.h"

#include <algorithm>
#include <array>

#include "ir/diagnostics.h"
#include "ir/text/elements.h"
#include "ir/text/names.h"

namespace weft::ir {
namespace {

void take_element(Scanner& scanner, DType dtype, std::byte* address) {
  const Scanner::Position where = scanner.position();
  const std::string_view text = scanner.element();
  if (!read_element(text, dtype, address))
    scanner.reject(where, fmt::format("expected a value that {} can hold, but found {}", name(dtype),
                                      text.substr(0, 40)));
}

Literal take_literal(Scanner& scanner, DType dtype) {
  const Scanner::Position where = scanner.position();
  std::array<std::byte, byte_width(c128)> bytes{};
  take_element(scanner, dtype, bytes.data());
  const Literal value = Literal::load(bytes.data(), dtype);
  if (element_text(value) != element_text(bytes.data(), dtype))
    scanner.reject(where, "full cannot keep the bits of this NaN, but a constant can");
  if (value.imaginary_bits != 0) scanner.reject(where, "full takes no imaginary part, but a constant does");
  return value;
}

// Whether one element comes next, as opposed to a size such as `n` or `2*n`.
bool is_lone_element(Scanner scanner) {
  const std::string_view text = scanner.element();
  const std::string_view magnitude = text.substr(text.starts_with('-') || text.starts_with('+') ? 1 : 0);
  return !magnitude.empty() && spell_symbol(magnitude) != magnitude &&
         (scanner.at(":") || scanner.at_line_end());
}

std::int64_t count_elements(Scanner& scanner) {
  std::int64_t count = 0;
  scanner.list("[", "]", [&] {
    if (scanner.element().empty()) scanner.expected("an element");
    ++count;
  });
  return count;
}

std::shared_ptr<std::byte> take_elements(Scanner& scanner, const Type& type) {
  const auto bytes =
      std::make_shared<std::vector<std::byte>>(std::max<std::int64_t>(type.bytes().constant(), 1));
  std::byte* next = bytes->data();
  scanner.list("[", "]", [&] {
    take_element(scanner, type.dtype, next);
    next += byte_width(type.dtype);
  });
  return {bytes, bytes->data()};
}

Constant take_function(Scanner& scanner, Scanner::Position where, const FunctionStore& functions) {
  const bool prints = scanner.name("function or print") == "print";
  const FunctionLabel label{scanner.name("a text"), prints};
  for (const std::string_view piece : {":", "u64", "[", "]"}) scanner.expect(piece);
  Constant constant{.elements = {}, .function = label};
  scanner.blame(where, "constant", [&] {
    if (!functions) fail<ValueError>("there is no function {} here", quote(label.text));
    constant.elements = functions(label);
  });
  return constant;
}

}  // namespace

Operation read_full(Scanner& scanner, SizeReader& sizes) {
  Scanner value = scanner;
  std::optional<Size> size;
  if (is_lone_element(scanner)) {
    scanner.element();
  } else {
    size = sizes.size();
  }
  scanner.expect(":");
  const Type type = sizes.type();
  if (!size) return make_full(take_literal(value, type.dtype), type.shape);

  // A float's size would be taken for its bits.
  if (!is_integer(type.dtype))
    scanner.reject(value.position(), "a size fills only an integer type; make an i64 and cast that");
  Operation full = make_full({type.dtype, 0}, type.shape);
  full.sizes.front() = *size;
  return full;
}

std::pair<Constant, Type> read_constant(Scanner& scanner, SizeReader& sizes, const ConstantStore& store,
                                        const FunctionStore& functions) {
  const Scanner::Position where = scanner.position();
  scanner.expect("constant");
  if (scanner.at("function") || scanner.at("print")) return {take_function(scanner, where, functions), {u64}};
  Scanner list = scanner;
  const bool is_stored = scanner.at("\"");
  const std::string key = is_stored ? scanner.name("a key") : "";
  const std::int64_t count = is_stored ? 0 : count_elements(scanner);
  scanner.expect(":");
  Type type = sizes.type();

  Constant constant;
  scanner.blame(where, "constant", [&] {
    if (!std::ranges::all_of(type.shape, &Size::is_constant)) fail<ShapeError>("cannot have a symbolic size");
    if (is_stored) {
      if (!store) fail<ValueError>("{} is stored in a file, so the program must be loaded", quote(key));
      constant.elements = store(key, type);
    } else if (type.elements() != count) {
      fail<ShapeError>("{} has {} elements, not {}", to_string(type), type.elements().constant(), count);
    }
  });
  if (!is_stored) constant.elements = take_elements(list, type);
  return {std::move(constant), std::move(type)};
}

}  // namespace weft::ir
