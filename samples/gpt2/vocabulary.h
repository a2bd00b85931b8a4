#pragma once

#include <array>
#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace gpt2 {

/// Wherever this stands in a text, it is one token.
inline constexpr std::string_view end_of_text = "<|endoftext|>";

/// The tables of a byte-level byte-pair encoding.
struct Vocabulary {
  /// What two neighbouring tokens become.
  struct Merge {
    int rank;  ///< The lowest applies first.
    int token;
  };

  std::vector<std::string> bytes;  ///< What each token stands for.
  std::array<int, 256> of_byte{};  ///< The token of each single byte.
  int of_end_of_text = 0;          ///< The token of `end_of_text`.
  std::map<std::pair<int, int>, Merge> merges;
};

/// Reads vocab.json and merges.txt, which must describe `size` tokens. A damaged one is a BadFile.
Vocabulary read_vocabulary(const std::filesystem::path& folder, int size);

}  // namespace gpt2
