#include "tests/docs/markdown.h"

#include <fstream>
#include <set>
#include <sstream>
#include <stdexcept>

namespace weft::testing {

std::string CodeBlock::text() const {
  std::string all;
  for (const std::string& line : lines) all += line + '\n';
  return all;
}

std::string CodeBlock::program() const {
  return language == "cpp" && marks.contains("file") ? std::filesystem::path(marks.at("file")).stem().string()
                                                     : "";
}

std::vector<CodeBlock> read_code_blocks(const std::filesystem::path& page) {
  const std::set<std::string> known_marks{"file", "run", "shows", "timed"};
  const std::string fence = "```";
  std::ifstream in(page);
  std::vector<CodeBlock> blocks;
  bool is_inside = false;
  int number = 1;
  const auto fail = [&](const std::string& cause) {
    throw std::runtime_error(page.string() + ":" + std::to_string(number) + ": " + cause);
  };
  if (!in) fail("cannot be read");
  for (std::string line; std::getline(in, line); ++number) {
    if (!line.starts_with(fence)) {
      if (is_inside) blocks.back().lines.push_back(line);
      continue;
    }
    is_inside = !is_inside;
    if (!is_inside) continue;
    CodeBlock& block = blocks.emplace_back();
    block.fence_line = number;
    std::istringstream words(line.substr(fence.size()));
    words >> block.language;
    for (std::string word; words >> word;) {
      const std::string mark = word.substr(0, word.find('='));
      if (!known_marks.contains(mark)) fail("there is no mark " + mark);
      block.marks[mark] = mark == word ? "" : word.substr(mark.size() + 1);
    }
  }
  if (is_inside) fail("a block does not end");
  return blocks;
}

}  // namespace weft::testing
