#include "tests/docs/markdown.h"

#include <cmark-gfm-core-extensions.h>
#include <cmark-gfm.h>

#include <algorithm>
#include <cctype>
#include <fstream>
#include <memory>
#include <sstream>
#include <stdexcept>

namespace weft::testing {
namespace {

using Document = std::unique_ptr<cmark_node, decltype(&cmark_node_free)>;

Document parse_markdown(const std::string& text) {
  cmark_gfm_core_extensions_ensure_registered();
  const std::unique_ptr<cmark_parser, decltype(&cmark_parser_free)> parser(
      cmark_parser_new(CMARK_OPT_DEFAULT), cmark_parser_free);
  cmark_parser_attach_syntax_extension(parser.get(), cmark_find_syntax_extension("table"));
  cmark_parser_feed(parser.get(), text.data(), text.size());
  return {cmark_parser_finish(parser.get()), cmark_node_free};
}

std::vector<cmark_node*> children_of(cmark_node* node) {
  std::vector<cmark_node*> children;
  for (cmark_node* child = cmark_node_first_child(node); child != nullptr; child = cmark_node_next(child))
    children.push_back(child);
  return children;
}

std::string plain_text(cmark_node* node) {
  const char* const literal = cmark_node_get_literal(node);
  std::string text = literal != nullptr ? literal : "";
  for (cmark_node* child : children_of(node)) text += plain_text(child);
  return text;
}

// GitHub's rule: small letters, hyphens for spaces, no other punctuation, and a number after a repeat.
std::string anchor_of(const std::string& heading, const std::set<std::string>& taken) {
  std::string stem;
  for (const unsigned char c : heading) {
    if (c == ' ') stem += '-';
    if (std::isalnum(c) != 0 || c == '-' || c == '_') stem += static_cast<char>(std::tolower(c));
  }
  std::string anchor = stem;
  for (int repeat = 1; taken.contains(anchor); ++repeat) anchor = stem + '-' + std::to_string(repeat);
  return anchor;
}

CodeBlock block_of(cmark_node* node) {
  CodeBlock block;
  block.fence_line = cmark_node_get_start_line(node);
  std::istringstream words(cmark_node_get_fence_info(node));
  words >> block.language;
  for (std::string word; words >> word;) {
    const std::string mark = word.substr(0, word.find('='));
    block.marks[mark] = mark == word ? "" : word.substr(mark.size() + 1);
  }
  std::istringstream text(cmark_node_get_literal(node));
  for (std::string line; std::getline(text, line);) block.lines.push_back(line);
  return block;
}

void collect(cmark_node* node, const std::string& column, Page& page) {
  const int line = cmark_node_get_start_line(node);
  switch (cmark_node_get_type(node)) {
    case CMARK_NODE_CODE_BLOCK:
      page.blocks.push_back(block_of(node));
      break;
    case CMARK_NODE_CODE:
      page.code.push_back({cmark_node_get_literal(node), line, column});
      break;
    case CMARK_NODE_LINK:
    case CMARK_NODE_IMAGE:
      page.links.push_back({cmark_node_get_url(node), line, column});
      break;
    case CMARK_NODE_HEADING:
      page.anchors.insert(anchor_of(plain_text(node), page.anchors));
      break;
    default:
      break;
  }
  const bool is_row = cmark_node_get_type_string(node) == std::string_view("table_row");
  const auto headings =
      is_row ? children_of(cmark_node_first_child(cmark_node_parent(node))) : std::vector<cmark_node*>();
  std::size_t position = 0;
  for (cmark_node* child : children_of(node))
    collect(child, is_row ? plain_text(headings.at(position++)) : column, page);
}

}  // namespace

std::string CodeBlock::text() const {
  std::string all;
  for (const std::string& line : lines) all += line + '\n';
  return all;
}

std::string CodeBlock::program() const {
  return language == "cpp" && marks.contains("file") ? std::filesystem::path(marks.at("file")).stem().string()
                                                     : "";
}

Page read_page(const std::filesystem::path& path) {
  std::ostringstream text;
  if (!(text << std::ifstream(path).rdbuf())) throw std::runtime_error(path.string() + " cannot be read");
  Page page;
  collect(parse_markdown(text.str()).get(), "", page);
  return page;
}

std::vector<std::filesystem::path> manual_pages(const std::filesystem::path& root) {
  std::vector pages{root / "README.md"};
  for (const std::filesystem::path& path : std::filesystem::directory_iterator(root / "docs")) {
    if (path.extension() == ".md") pages.push_back(path);
  }
  std::ranges::sort(pages);
  return pages;
}

}  // namespace weft::testing
