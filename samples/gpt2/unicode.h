#pragma once

#include <string>
#include <string_view>
#include <vector>

// All that the sample asks of ICU.
namespace gpt2 {

/// Cuts `text` by GPT-2's rule into contractions and runs of letters, digits, white space or other
/// characters. Bytes that are not UTF-8 count among the last. The pieces add up to `text`.
std::vector<std::string_view> split_words(std::string_view text);

/// The UTF-8 form of a character.
std::string utf8_of(char32_t character);

/// Turns bytes that come in pieces into valid UTF-8, with U+FFFD for what is not.
class Utf8Stream {
 public:
  /// The characters that `bytes` complete. The start of an unfinished one is held back.
  std::string add(std::string_view bytes);
  /// Gives up on what is held back.
  std::string finish();

 private:
  std::string held_;
};

}  // namespace gpt2
