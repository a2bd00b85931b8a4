// All that the manual points to is there.
#include <doctest/doctest.h>
#include <fmt/ranges.h>

#include <fstream>
#include <regex>

#include "tests/docs/markdown.h"
#include "tests/support/process.h"

namespace weft::testing {
namespace {

using Path = std::filesystem::path;

Path linked_file(const Path& page, const std::string& link) {
  const std::string file = link.substr(0, link.find('#'));
  return file.empty() ? page : (page.parent_path() / file).lexically_normal();
}

bool leads_somewhere(const Path& page, const std::string& link) {
  if (link.starts_with("https://")) return true;  // The tests use no network.
  const Path file = linked_file(page, link);
  const std::size_t hash = link.find('#');
  return exists(file) &&
         (hash == std::string::npos || read_page(file).anchors.contains(link.substr(hash + 1)));
}

// The links of a page that lead nowhere, and the paths in backticks that are not in the source tree.
std::vector<std::string> loose_ends(const Path& root, const Path& path) {
  static const std::regex source_path(R"((\w+)/[\w./-]*(?= |$))");
  const Page page = read_page(path);
  std::vector<std::string> loose;
  for (const Span& link : page.links) {
    if (!leads_somewhere(path, link.text)) loose.push_back(link.text);
  }
  for (const Span& code : page.code) {
    std::smatch found;
    if (!std::regex_search(code.text, found, source_path, std::regex_constants::match_continuous)) continue;
    if (found.str(1) != "build" && exists(root / found.str(1)) && !exists(root / found.str()))
      loose.push_back(found.str());
  }
  return loose;
}

TEST_CASE("every link, anchor and path of the manual exists") {
  std::vector<Path> pages = manual_pages(WEFT_SOURCE);
  pages.emplace_back(WEFT_SOURCE "/bench/README.md");
  for (const Path& page : pages) {
    const std::vector<std::string> loose = loose_ends(WEFT_SOURCE, page);
    CHECK_MESSAGE(loose.empty(), fmt::format("{} points to {}", page.string(), fmt::join(loose, ", ")));
  }
}

TEST_CASE("the README leads to every page") {
  const Path readme = WEFT_SOURCE "/README.md";
  std::set<Path> linked{readme};
  for (const Span& link : read_page(readme).links) linked.insert(linked_file(readme, link.text));
  for (const Path& page : manual_pages(WEFT_SOURCE)) CHECK_MESSAGE(linked.contains(page), page.string());
}

TEST_CASE("a link or a path that leads nowhere is noticed") {
  const ScratchFolder folder;
  create_directory(folder / "ir");
  std::ofstream(folder / "ir/b.md") << "# The `WEFT_LOG=x` switch\n## Again\n## Again\n";
  std::ofstream(folder / "a.md") << R"(# Top
[1](#top) [2](#bottom) ![3](c.svg) [4](ir/b.md#the-weft_logx-switch) [5](ir/b.md#again-1) `[6](d.md)`

| [7](ir/b.md#top) |
| --- |
| `ir/b.md` `ir/*.h` `ir/e.h ARGUMENT` `a/b` |
)";
  CHECK(loose_ends(folder / "", folder / "a.md") ==
        std::vector<std::string>{"#bottom", "c.svg", "ir/b.md#top", "ir/e.h"});
}

}  // namespace
}  // namespace weft::testing
