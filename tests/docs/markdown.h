#pragma once

#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <vector>

namespace weft::testing {

/// A block of code. docs/testing.md says what its marks mean.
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

/// Code in backticks, or the target of a link or an image.
struct Span {
  std::string text;
  int line = 0;        ///< In the page.
  std::string column;  ///< The heading of its column, if it is in a table.
};

/// What the tests need of a page, each in order.
struct Page {
  std::vector<CodeBlock> blocks;
  std::vector<Span> code;
  std::vector<Span> links;
  std::set<std::string> anchors;  ///< Of its headings.
};

/// Reads a page as GitHub does. One that cannot be read is a std::runtime_error.
Page read_page(const std::filesystem::path& path);

/// The README and the pages under docs/, of the project in `root`.
std::vector<std::filesystem::path> manual_pages(const std::filesystem::path& root);

}  // namespace weft::testing
