#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace weft::testing {

/// A fenced block. docs/testing.md says what its marks mean.
struct CodeBlock {
  std::string language;
  std::map<std::string, std::string> marks;  ///< The words after the language: `run`, or `file=a.cpp`.
  std::vector<std::string> lines;
  int fence_line = 0;  ///< In the page.

  /// The lines, each with its newline.
  [[nodiscard]] std::string text() const;
  /// What a C++ example's program is called: its file without the extension. Empty for any other block.
  [[nodiscard]] std::string program() const;
};

/// The blocks of a page, in order. An unknown mark, or a block that never ends, is a std::runtime_error.
std::vector<CodeBlock> read_code_blocks(const std::filesystem::path& page);

}  // namespace weft::testing
