#include "ir/text/scanner.h"

#include <algorithm>
#include <charconv>

#include "ir/diagnostics.h"
#include "ir/text/names.h"

namespace weft::ir {
namespace {

constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";
constexpr std::size_t longest_excerpt = 24;

std::size_t word_length(std::string_view text) {
  return std::ranges::find_if_not(text, continues_word) - text.begin();
}

std::string_view first_line(std::string_view text) { return text.substr(0, text.find('\n')); }

std::size_t number_length(std::string_view text) {
  const std::size_t sign = text.starts_with('-') || text.starts_with('+') ? 1 : 0;
  const std::size_t length = sign + word_length(text.substr(sign));
  const bool has_signed_exponent =
      length > 0 && length < text.size() && (text[length - 1] == 'e' || text[length - 1] == 'E') &&
      (text[length] == '+' || text[length] == '-') && !begins_word(text[sign]) && !text.starts_with("0x");
  return has_signed_exponent ? length + 1 + word_length(text.substr(length + 1)) : length;
}

}  // namespace

Scanner::Scanner(std::string_view text, std::string_view file)
    : text_(text.substr(text.starts_with(byte_order_mark) ? byte_order_mark.size() : 0)), file_(file) {
  // As PowerShell's > and Notepad's "Unicode" save it.
  if (text_.starts_with("\xff\xfe") || text_.starts_with("\xfe\xff"))
    reject(0, "expected UTF-8, but the text is in UTF-16");
  skip(true);
}

bool Scanner::at_line_end() const { return at_end() || rest().starts_with('\n') || rest().starts_with("//"); }

bool Scanner::at(std::string_view piece) const {
  return continues_word(piece.front()) ? next_word() == piece : rest().starts_with(piece) && !at_line_end();
}

std::string_view Scanner::next_word() const { return rest().substr(0, word_length(rest())); }

bool Scanner::accept(std::string_view piece) {
  const bool found = at(piece);
  if (found) take(piece.size());
  return found;
}

void Scanner::expect(std::string_view piece) {
  if (!accept(piece)) expected(fmt::format("'{}'", piece));
}

std::string Scanner::name(std::string_view what) {
  if (!at_end() && begins_word(rest().front())) return std::string(take(next_word().size()));
  if (!at("\"")) expected(what);
  std::string_view after = rest();
  const std::optional<std::string> text = unquote(after);
  position_ = text_.size() - after.size();
  if (!text) expected(after.starts_with('\\') ? R"(one of the escapes \\, \" and \xNN)" : "a closing quote");
  take(0);
  return *text;
}

std::string Scanner::value_name(std::string_view what) {
  const std::size_t length = at("%") ? word_length(rest().substr(1)) : 0;
  return length > 0 ? std::string(take(1 + length)) : name(what);
}

std::int64_t Scanner::integer(std::int64_t least, std::int64_t most) {
  const std::string_view word = next_word();
  std::int64_t value = 0;
  const char* const last = std::to_address(word.end());
  const auto [end, error] = std::from_chars(std::to_address(word.begin()), last, value);
  if (error != std::errc() || end != last || value < least || value > most)
    expected(fmt::format("an integer from {} to {}", least, most));
  take(word.size());
  return value;
}

std::string_view Scanner::element() {
  const std::string_view text = rest();
  const std::size_t length = number_length(text);
  const std::string_view second = text.substr(length, number_length(text.substr(length)));
  // A size such as 2+j or n+2*j is no complex number.
  const bool is_imaginary =
      second.ends_with('j') && second.size() > 2 &&
      (!begins_word(second[1]) || second.substr(1) == "infj" || second.substr(1) == "nanj");
  return take(is_imaginary ? length + second.size() : length);
}

void Scanner::list(std::string_view open, std::string_view close, FunctionRef<void()> item) {
  ++open_lists_;
  expect(open);
  while (!at(close)) {
    item();
    if (!at(close) && !accept(",")) expected(fmt::format("',' or '{}'", close));
  }
  --open_lists_;
  expect(close);
}

SourceLine Scanner::end_line() {
  if (!at_line_end()) expected("the end of the line");
  const std::string_view comment = first_line(rest());
  skip(true);
  return comment.empty() ? SourceLine{} : read_source(comment.substr(2));
}

void Scanner::expected(std::string_view what) const {
  const std::size_t length =
      at_end() ? 0 : 1 + (continues_word(rest().front()) || at("%") ? word_length(rest().substr(1)) : 0);
  const std::string found = at_end() ? "the end of the text"
                            : at_line_end() || at("\r")
                                ? "the end of the line"
                                : quote(rest().substr(0, std::min(length, longest_excerpt)));
  reject(position_, fmt::format("expected {}, but found {}", what, found));
}

void Scanner::reject(Position where, std::string_view cause) const {
  fail<FormatError>("{}: {}", place(where), cause);
}

void Scanner::limit(Position where, std::string_view what, std::int64_t count, std::int64_t limit) const {
  if (count > limit) fail<LimitError>("{}: {} is {}, but the limit is {}", place(where), what, count, limit);
}

void Scanner::blame(Position where, std::string_view subject, FunctionRef<void()> action) const {
  const auto cause_of = [&](const Error& error) {
    const std::string caller = CallSite::describe("");  // The new error begins with this too.
    const std::string_view message = error.what();
    return fmt::format("{}: {}", subject, message.substr(message.starts_with(caller) ? caller.size() : 0));
  };
  try {
    action();
  } catch (const LimitError& error) {
    fail<LimitError>("{}: {}", place(where), cause_of(error));
  } catch (const Error& error) {
    reject(where, cause_of(error));
  }
}

std::string Scanner::place(Position where) const {
  const std::string_view before = text_.substr(0, where);
  const auto begins_character = [](char c) { return (static_cast<unsigned char>(c) & 0xc0) != 0x80; };
  return fmt::format("{}line {}, column {}", file_.empty() ? "" : fmt::format("'{}', ", file_),
                     1 + std::ranges::count(before, '\n'),
                     1 + std::ranges::count_if(before.substr(before.rfind('\n') + 1), begins_character));
}

std::string_view Scanner::take(std::size_t count) {
  const std::string_view piece = rest().substr(0, count);
  position_ += count;
  skip(open_lists_ > 0);
  return piece;
}

void Scanner::skip(bool across_lines) {
  while (true) {
    const std::string_view blanks =
        rest().substr(0, rest().find_first_not_of(across_lines ? " \t\r\n" : " \t\r"));
    line_ += static_cast<std::int32_t>(std::ranges::count(blanks, '\n'));
    position_ += blanks.size();
    if (!across_lines || !rest().starts_with("//")) return;
    position_ += first_line(rest()).size();
  }
}

}  // namespace weft::ir
