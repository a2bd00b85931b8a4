// extract_examples OUTPUT PAGE...: writes one C++ program with every example of the pages in it. That program
// runs the example whose name it is called by.
#include <fstream>
#include <iostream>
#include <sstream>
#include <stdexcept>

#include "tests/docs/markdown.h"

namespace {

using weft::testing::CodeBlock;
using weft::testing::Page;
using weft::testing::Span;

constexpr const char* dispatch = R"(
int main(int, char** argv) {
  try {
    examples.at(std::filesystem::path(argv[0]).filename())();
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
)";

struct Source {
  std::ostringstream includes, examples, table;

  // The example keeps its own file name and line numbers, which weft's messages show.
  void add(const CodeBlock& block, const Page& page) {
    const bool is_whole = block.text().find("\nint main() {\n") != std::string::npos;
    const std::string scope = "example_" + block.program();
    examples << "namespace " << scope << " {\n" << (is_whole ? "" : "using namespace weft;\nvoid run() {\n");
    examples << "#line 1 \"" << block.marks.at("file") << "\"\n";
    for (const std::string& line : block.lines) {
      if (line.starts_with("#include")) {
        includes << line << '\n';
      } else {
        examples << (line == "int main() {" ? "void run() {" : line);
      }
      examples << '\n';
    }
    if (block.marks.contains("column")) add_column(block.marks.at("column"), page);
    examples << (is_whole ? "}\n" : "}\n}\n");
    table << "  {\"" << block.program() << "\", " << scope << "::run},\n";
  }

  void add_column(const std::string& heading, const Page& page) {
    const auto size_before = examples.tellp();
    for (const Span& code : page.code) {
      if (code.column == heading)
        examples << "#line " << code.line << " \"the table\"\nstatic_cast<void>(" << code.text << ");\n";
    }
    if (examples.tellp() == size_before) throw std::runtime_error("no table has the column " + heading);
  }
};

}  // namespace

int main(int argc, char** argv) {
  try {
    Source source;
    for (int i = 2; i < argc; ++i) {
      const Page page = weft::testing::read_page(argv[i]);
      for (const CodeBlock& block : page.blocks) {
        if (!block.program().empty()) source.add(block, page);
      }
    }
    std::ofstream out(argv[1]);
    out << "#include <weft/weft.h>\n#include <iostream>\n"
        << source.includes.str() << source.examples.str()
        << "const std::map<std::string, void (*)()> examples{\n"
        << source.table.str() << "};\n"
        << dispatch;
    return out.flush() ? 0 : 1;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
