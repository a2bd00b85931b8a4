#pragma once

#include <weft/error.h>

#include <optional>
#include <string>
#include <string_view>

// How names are spelt. One that is not a plain word goes in quotes, so no name is ever read as syntax.
namespace weft::ir {

/// Whether `c` is 0 to 9, in any locale.
constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }
/// Whether `c` may begin a word: an ASCII letter or an underscore.
constexpr bool begins_word(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_'; }
/// Whether `c` may be in a word.
constexpr bool continues_word(char c) { return begins_word(c) || is_digit(c) || c == '.'; }

/// `text` in double quotes, with an escape for each byte that is not printable ASCII.
std::string quote(std::string_view text);
/// Takes a quoted text off the front of `rest`. If it is malformed, `rest` is left at the fault.
std::optional<std::string> unquote(std::string_view& rest);

/// The name of a symbol.
std::string spell_symbol(std::string_view name);
/// The name of a value, which may also be a % and a word or a number.
std::string spell_value(std::string_view name);

/// `file` for a SourceLine. It lives for ever, since plans outlive the programs that they came from.
const char* intern_file(std::string file);
/// "file:line", for the comment on an op's line.
std::string spell_source(SourceLine line);
/// The place that a comment gives, or an unknown one if it is any other comment.
SourceLine read_source(std::string_view comment);

}  // namespace weft::ir
