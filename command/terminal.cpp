#include "terminal.h"

#include <fmt/color.h>
#include <unistd.h>

#include <cstdlib>
#include <iostream>

namespace command {
namespace {

bool takes_colour(int descriptor) {
  const auto variable = [](const char* name) {
    const char* value = std::getenv(name);
    return std::string_view(value != nullptr ? value : "");
  };
  return isatty(descriptor) != 0 && variable("NO_COLOR").empty() && variable("TERM") != "dumb";
}

std::string styled(int descriptor, fmt::text_style style, std::string_view text) {
  return takes_colour(descriptor) ? fmt::format(style, "{}", text) : std::string(text);
}

}  // namespace

std::string emphasised(std::string_view text) { return styled(STDOUT_FILENO, fmt::emphasis::bold, text); }

std::string as_success(std::string_view text) {
  return styled(STDOUT_FILENO, fg(fmt::terminal_color::green), text);
}

std::string with_faint_comments(std::string_view listing) {
  if (!takes_colour(STDOUT_FILENO)) return std::string(listing);
  std::string text;
  for (std::size_t start = 0; (start = listing.find("//")) != std::string_view::npos;) {
    const std::string_view comment = listing.substr(start, listing.find('\n', start) - start);
    text.append(listing.substr(0, start)).append(fmt::format(fmt::emphasis::faint, "{}", comment));
    listing.remove_prefix(start + comment.size());
  }
  return text.append(listing);
}

void print_note(std::string_view message) {
  std::cerr << "weft: " << styled(STDERR_FILENO, fmt::emphasis::bold, "note:") << ' ' << message << '\n';
}

void print_error(std::string_view message) {
  std::cerr << "weft: " << styled(STDERR_FILENO, fmt::emphasis::bold | fg(fmt::terminal_color::red), "error:")
            << ' ' << message << '\n';
}

}  // namespace command
