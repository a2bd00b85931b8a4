#include "jit/dump/dot_writer.h"

#include <fmt/core.h>

namespace weft::jit {
namespace {

// Graphviz reads escapes and HTML entities even in a quoted label.
std::string quote_label(const DotWriter::Label& label) {
  std::string text;
  for (const std::string& line : label) {
    if (!text.empty()) text += "\\n";
    for (const char c : line) {
      if (c == '"' || c == '\\') text += '\\';
      text += c;
      if (c == '&') text += "amp;";
    }
  }
  return '"' + text + '"';
}

}  // namespace

int DotWriter::node(const Label& label, std::string_view style) {
  line(fmt::format("n{} [label={} {}]", count_, quote_label(label), style));
  return count_++;
}

void DotWriter::edge(int from, int to, std::string_view style) {
  const std::string text =
      fmt::format("  n{} -> n{}{}\n", from, to, style.empty() ? "" : fmt::format(" [{}]", style));
  if (known_edges_.insert(text).second) edges_ += text;
}

void DotWriter::cluster(const Label& label, std::string_view style, FunctionRef<void()> fill) {
  line(fmt::format("subgraph cluster{} {{", count_++));
  ++depth_;
  line(fmt::format("graph [label={} {}]", quote_label(label), style));
  fill();
  --depth_;
  line("}");
}

std::string DotWriter::text(std::string_view defaults) const {
  return fmt::format("digraph weft {{\n{}{}{}}}\n", defaults, nodes_, edges_);
}

void DotWriter::line(std::string_view statement) {
  nodes_.append(2 * depth_, ' ').append(statement).push_back('\n');
}

}  // namespace weft::jit
