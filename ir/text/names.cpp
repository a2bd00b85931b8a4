#include "ir/text/names.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <mutex>
#include <set>

namespace weft::ir {
namespace {

bool is_word(std::string_view name) {
  return !name.empty() && begins_word(name.front()) && std::ranges::all_of(name, continues_word);
}

// With a dot, so that a remark such as "step:2" is not taken for a place.
bool is_plain_file(std::string_view name) {
  return name.find('.') != std::string_view::npos &&
         std::ranges::all_of(name, [](char c) { return continues_word(c) || c == '-' || c == '+'; });
}

std::string_view without_leading_blanks(std::string_view text) {
  return text.substr(std::min(text.find_first_not_of(" \t\r"), text.size()));
}

}  // namespace

const char* intern_file(std::string file) {
  static std::mutex mutex;
  static auto& files = *new std::set<std::string>;
  const std::lock_guard lock(mutex);
  return files.insert(std::move(file)).first->c_str();
}

std::string quote(std::string_view text) {
  std::string quoted = "\"";
  for (const char c : text) {
    if (c == '"' || c == '\\') quoted += '\\';
    quoted +=
        c >= ' ' && c <= '~' ? std::string(1, c) : fmt::format("\\x{:02x}", static_cast<unsigned char>(c));
  }
  return quoted + '"';
}

std::optional<std::string> unquote(std::string_view& rest) {
  std::string text;
  for (rest.remove_prefix(1); !rest.starts_with('"'); rest.remove_prefix(1)) {
    if (rest.empty() || rest.front() == '\n' || rest.front() == '\r') return std::nullopt;
    if (rest.starts_with("\\x") && rest.size() >= 4) {
      unsigned char byte = 0;
      if (std::from_chars(rest.data() + 2, rest.data() + 4, byte, 16).ptr != rest.data() + 4)
        return std::nullopt;
      text += static_cast<char>(byte);
      rest.remove_prefix(3);
      continue;
    }
    if (rest.starts_with("\\\\") || rest.starts_with("\\\"")) {
      rest.remove_prefix(1);
    } else if (rest.front() == '\\') {
      return std::nullopt;
    }
    text += rest.front();
  }
  rest.remove_prefix(1);
  return text;
}

std::string spell_symbol(std::string_view name) {
  static constexpr std::array<std::string_view, 4> elements{"inf", "nan", "true", "false"};
  return is_word(name) && std::ranges::count(elements, name) == 0 ? std::string(name) : quote(name);
}

std::string spell_value(std::string_view name) {
  const bool is_local =
      name.size() > 1 && name.front() == '%' && std::ranges::all_of(name.substr(1), continues_word);
  return is_local || is_word(name) ? std::string(name) : quote(name);
}

std::string spell_source(SourceLine line) {
  const std::string_view path = line.file;
  const std::string_view file = path.substr(path.rfind('/') + 1);
  return fmt::format("{}:{}", is_plain_file(file) ? std::string(file) : quote(file), line.line);
}

SourceLine read_source(std::string_view comment) {
  std::string_view rest = without_leading_blanks(comment);
  std::optional<std::string> file;
  if (rest.starts_with('"')) {
    file = unquote(rest);
  } else if (const std::string_view plain = rest.substr(0, rest.find(':')); is_plain_file(plain)) {
    file = plain;
    rest.remove_prefix(plain.size());
  }
  if (!file || !rest.starts_with(':')) return {};
  std::int32_t line = 0;
  const auto [end, error] = std::from_chars(rest.data() + 1, rest.data() + rest.size(), line);
  rest = without_leading_blanks(rest.substr(end - rest.data()));
  if (error != std::errc() || !(rest.empty() || rest.starts_with("//"))) return {};
  return {intern_file(std::move(*file)), line};
}

}  // namespace weft::ir
