// extract_examples OUTPUT PAGE...: writes one C++ program with every example of the pages in it. That program
// runs the example whose name it is called by.
#include <fstream>
#include <iostream>
#include <sstream>

#include "tests/docs/markdown.h"

namespace {

using weft::testing::CodeBlock;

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
  void add(const CodeBlock& block) {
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
    examples << (is_whole ? "}\n" : "}\n}\n");
    table << "  {\"" << block.program() << "\", " << scope << "::run},\n";
  }
};

}  // namespace

int main(int argc, char** argv) {
  try {
    Source source;
    for (int page = 2; page < argc; ++page) {
      for (const CodeBlock& block : weft::testing::read_code_blocks(argv[page])) {
        if (!block.program().empty()) source.add(block);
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
