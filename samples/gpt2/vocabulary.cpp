// Both files spell a token with one printable character for each of its bytes. vocab.json gives each
// spelling its number, and merges.txt lists the pairs that make the longer ones, by rank.
#include "vocabulary.h"

#include <fmt/core.h>

#include <algorithm>
#include <sstream>
#include <unordered_map>

#include "common/file.h"
#include "common/settings.h"
#include "unicode.h"

namespace gpt2 {
namespace {

using common::BadFile;

// A byte that is visible in Latin-1 spells itself. The others take the characters from U+0100 on, in turn.
std::array<std::string, 256> byte_spellings() {
  std::array<std::string, 256> spellings;
  char32_t substitute = 0x100;
  for (char32_t byte = 0; byte < spellings.size(); ++byte) {
    const bool is_visible = (byte > ' ' && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD);
    spellings[byte] = utf8_of(is_visible ? byte : substitute++);
  }
  return spellings;
}

// The contents of vocab.json.
class Spellings {
 public:
  Spellings(std::filesystem::path path, int size) : path_(std::move(path)) {
    const common::Settings numbers(path_);
    const std::vector<std::string> keys = numbers.keys();
    if (std::ssize(keys) != size) {
      throw BadFile(path_,
                    fmt::format("it has {} tokens, but the configuration calls for {}", keys.size(), size));
    }
    spellings_.resize(size);
    for (const std::string& key : keys) {
      if (key.empty()) throw BadFile(path_, "one of its tokens is empty");
      const int token = numbers.integer(key, 0, size - 1);
      if (!spellings_[token].empty()) {
        throw BadFile(path_,
                      fmt::format("\"{}\" and \"{}\" are both token {}", spellings_[token], key, token));
      }
      spellings_[token] = key;
      tokens_.emplace(key, token);
    }
  }

  [[nodiscard]] const std::string& of(int token) const { return spellings_[token]; }
  [[nodiscard]] bool contains(const std::string& spelling) const { return tokens_.contains(spelling); }

  [[nodiscard]] int token(const std::string& spelling) const {
    if (!contains(spelling)) throw BadFile(path_, fmt::format("the token \"{}\" is missing", spelling));
    return tokens_.at(spelling);
  }

 private:
  std::filesystem::path path_;
  std::vector<std::string> spellings_;
  std::unordered_map<std::string, int> tokens_;
};

// Every token that is still without bytes gets them from the line that makes it.
void read_merges(const std::filesystem::path& path, const Spellings& spellings, Vocabulary& vocabulary) {
  std::istringstream lines(common::read_text(path));
  std::vector<std::string>& bytes = vocabulary.bytes;
  int number = 0;
  for (std::string line; std::getline(lines, line);) {
    if (++number == 1 && line.starts_with("#version")) continue;
    std::istringstream words(line);
    std::string first, second, third;
    if (!(words >> first)) continue;
    if (!(words >> second) || words >> third)
      throw BadFile(path, fmt::format("line {} is not a pair", number));
    const auto token = [&](const std::string& spelling) {
      if (spellings.contains(spelling)) return spellings.token(spelling);
      throw BadFile(path, fmt::format("line {} needs \"{}\", which vocab.json lacks", number, spelling));
    };
    const int left = token(first), right = token(second), merged = token(first + second);
    if (bytes[left].empty() || bytes[right].empty()) {
      throw BadFile(path, fmt::format("line {} joins a token that no earlier line makes", number));
    }
    bytes[merged] = bytes[left] + bytes[right];
    vocabulary.merges[{left, right}] = {number, merged};
  }
  if (const auto unmade = std::ranges::find(bytes, ""); unmade != bytes.end()) {
    throw BadFile(path, fmt::format("it is incomplete: no line makes the token \"{}\"",
                                    spellings.of(static_cast<int>(unmade - bytes.begin()))));
  }
}

}  // namespace

Vocabulary read_vocabulary(const std::filesystem::path& folder, int size) {
  const Spellings spellings(folder / "vocab.json", size);
  Vocabulary vocabulary;
  vocabulary.bytes.resize(size);
  for (int byte = 0; const std::string& spelling : byte_spellings()) {
    vocabulary.of_byte[byte] = spellings.token(spelling);
    vocabulary.bytes[vocabulary.of_byte[byte]] = static_cast<char>(byte);
    ++byte;
  }
  vocabulary.of_end_of_text = spellings.token(std::string(end_of_text));
  vocabulary.bytes[vocabulary.of_end_of_text] = end_of_text;
  read_merges(folder / "merges.txt", spellings, vocabulary);
  return vocabulary;
}

}  // namespace gpt2
