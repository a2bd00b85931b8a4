#include "tokenizer.h"

#include <cstdint>
#include <iterator>
#include <map>
#include <set>
#include <utility>

#include "unicode.h"

namespace gpt2 {
namespace {

// Starts from the bytes, and merges the leftmost pair of the lowest rank until none is left. The ordered
// containers keep that to n log n steps, since nothing bounds the length of a word.
void add_word(std::string_view word, const Vocabulary& vocabulary, std::vector<int>& tokens) {
  std::map<std::size_t, int> parts;  // Tokens, by the position of their first byte.
  for (std::size_t i = 0; i < word.size(); ++i)
    parts[i] = vocabulary.of_byte[static_cast<std::uint8_t>(word[i])];

  using Part = decltype(parts)::iterator;
  const auto merge_at = [&](Part left) -> const Vocabulary::Merge* {
    if (left == parts.end() || std::next(left) == parts.end()) return nullptr;
    const auto found = vocabulary.merges.find({left->second, std::next(left)->second});
    return found == vocabulary.merges.end() ? nullptr : &found->second;
  };
  std::set<std::pair<int, std::size_t>> offers;  // Ranks and positions.
  const auto offer = [&](Part left) {
    if (const auto* merge = merge_at(left)) offers.emplace(merge->rank, left->first);
  };

  for (auto part = parts.begin(); part != parts.end(); ++part) offer(part);
  while (!offers.empty()) {
    const auto [rank, position] = offers.extract(offers.begin()).value();
    const auto left = parts.find(position);
    const auto* merge = merge_at(left);
    if (merge == nullptr || merge->rank != rank) continue;  // An earlier merge took one of the two.
    left->second = merge->token;
    parts.erase(std::next(left));
    offer(left);
    if (left != parts.begin()) offer(std::prev(left));
  }
  for (const auto& part : parts) tokens.push_back(part.second);
}

}  // namespace

std::vector<int> tokenize(std::string_view text, const Vocabulary& vocabulary) {
  std::vector<int> tokens;
  for (;;) {
    const std::size_t end = text.find(end_of_text);
    for (const std::string_view word : split_words(text.substr(0, end))) add_word(word, vocabulary, tokens);
    if (end == std::string_view::npos) return tokens;
    tokens.push_back(vocabulary.of_end_of_text);
    text.remove_prefix(end + end_of_text.size());
  }
}

}  // namespace gpt2
