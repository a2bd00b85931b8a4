#include "unicode.h"

#include <fmt/core.h>
#include <unicode/errorcode.h>
#include <unicode/regex.h>
#include <unicode/unistr.h>
#include <unicode/utext.h>
#include <unicode/utf8.h>

#include <cstdint>
#include <stdexcept>
#include <utility>

namespace gpt2 {
namespace {

// A word takes the one space before it, so a run of white space leaves its last character to what follows.
constexpr const char* word_pattern =
    R"('(?:[dmst]|ll|re|ve)| ?(?:\p{L}+|\p{N}+|[^\s\p{L}\p{N}]+)|\s+(?!\S)|\s)";

std::string as_utf8(const icu::UnicodeString& text) {
  std::string bytes;
  text.toUTF8String(bytes);
  return bytes;
}

std::string repaired(const std::string& bytes) { return as_utf8(icu::UnicodeString::fromUTF8(bytes)); }

}  // namespace

std::vector<std::string_view> split_words(std::string_view text) {
  if (!std::in_range<std::int32_t>(text.size())) throw std::length_error("a prompt must be under 2 GiB");
  // After a failure every call that takes the status does nothing, so one check at the end serves.
  icu::ErrorCode status;
  const icu::LocalUTextPointer bytes(
      utext_openUTF8(nullptr, text.data(), static_cast<std::int64_t>(text.size()), status));
  icu::RegexMatcher matcher(word_pattern, 0, status);
  matcher.setStackLimit(0, status);  // A long run would overflow the default one.
  if (status.isSuccess()) matcher.reset(bytes.getAlias());
  std::vector<std::string_view> words;
  while (matcher.find(status)) {
    const std::int64_t start = matcher.start64(status);
    words.push_back(text.substr(start, matcher.end64(status) - start));
  }
  if (status.isFailure())
    throw std::runtime_error(fmt::format("ICU cannot split the prompt: {}", status.errorName()));
  return words;
}

std::string utf8_of(char32_t character) {
  return as_utf8(icu::UnicodeString(static_cast<UChar32>(character)));
}

std::string Utf8Stream::add(std::string_view bytes) {
  held_ += bytes;
  auto whole = static_cast<std::int32_t>(held_.size());
  U8_TRUNCATE_IF_INCOMPLETE(reinterpret_cast<const std::uint8_t*>(held_.data()), 0, whole);
  std::string text = repaired(held_.substr(0, whole));
  held_.erase(0, whole);
  return text;
}

std::string Utf8Stream::finish() { return repaired(std::exchange(held_, {})); }

}  // namespace gpt2
