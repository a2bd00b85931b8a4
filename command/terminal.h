#pragma once

#include <string>
#include <string_view>

// Colour goes only to a terminal, and not if NO_COLOR is set or TERM is "dumb".
namespace command {

/// `text` for the standard output, in bold.
std::string emphasised(std::string_view text);
/// `text` for the standard output, in green.
std::string as_success(std::string_view text);
/// `listing` for the standard output, with its // comments faint.
std::string with_faint_comments(std::string_view listing);

/// Writes "weft: note: " and `message` to the standard error.
void print_note(std::string_view message);
/// Writes "weft: error: " and `message` to the standard error.
void print_error(std::string_view message);

}  // namespace command
