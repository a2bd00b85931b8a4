// Goes through each page as a reader would, in an empty folder.
#include <doctest/doctest.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <fstream>
#include <regex>
#include <span>
#include <sstream>

#include "tests/docs/markdown.h"
#include "tests/support/process.h"

namespace weft::testing {
namespace {

namespace fs = std::filesystem;
using Lines = std::vector<std::string>;

constexpr std::string_view prompt = "$ ";
constexpr std::string_view ellipsis = "...";

Lines lines_of(std::istream&& text) {
  Lines lines;
  for (std::string line; std::getline(text, line);) lines.push_back(line);
  return lines;
}

bool line_fits(std::string_view shown, std::string_view actual) {
  const std::size_t gap = shown.find(ellipsis);
  if (gap == std::string_view::npos) return shown == actual;
  if (!actual.starts_with(shown.substr(0, gap))) return false;
  for (std::size_t end = gap; end <= actual.size(); ++end) {
    if (line_fits(shown.substr(gap + ellipsis.size()), actual.substr(end))) return true;
  }
  return false;
}

// An ellipsis stands for any text, and one on a line of its own for any lines.
bool fits(std::span<const std::string> shown, std::span<const std::string> actual) {
  if (shown.empty()) return actual.empty();
  if (shown.front() == ellipsis)
    return fits(shown.subspan(1), actual) || (!actual.empty() && fits(shown, actual.subspan(1)));
  return !actual.empty() && line_fits(shown.front(), actual.front()) &&
         fits(shown.subspan(1), actual.subspan(1));
}

// Without what depends on the clock: numbers with a point, the padding around them, and the order of the
// rows.
Lines untimed(Lines lines) {
  static const std::regex time(R"( *\b\d+\.\d+\b)");
  for (std::string& line : lines) line = std::regex_replace(line, time, " #");
  std::ranges::sort(lines);
  return lines;
}

Lines unindented(Lines lines) {
  for (std::string& line : lines) line.erase(0, line.find_first_not_of(' '));
  return lines;
}

// What the comments of a C++ example say that it prints.
Lines promised_output(const CodeBlock& block) {
  constexpr std::string_view promise = "// prints ";
  Lines output;
  for (const std::string& line : block.lines) {
    if (const auto at = line.find(promise); at != std::string::npos)
      output.push_back(line.substr(at + promise.size()));
  }
  return output;
}

// Why a block would escape its test; or nothing.
std::string marking_fault(const CodeBlock& block) {
  static const std::set<std::string> languages{"cmake", "console", "cpp", "python", "sh", "text", "weft"};
  static const std::set<std::string> marks{"column", "file", "from", "run", "shows", "timed"};
  if (!languages.contains(block.language))
    return fmt::format("the language must be one of {}", fmt::join(languages, ", "));
  for (const auto& [mark, value] : block.marks) {
    if (!marks.contains(mark)) return "there is no mark " + mark;
  }
  if (block.language != "cpp") return "";
  if (!block.marks.contains("file") && !block.marks.contains("from")) return "C++ needs file= or from=";
  if (!promised_output(block).empty() && !block.marks.contains("run")) return "what prints needs run";
  return "";
}

class Reader {
 public:
  Reader() { fs::create_symlink(WEFT_COMMAND, folder_ / "weft"); }

  void follow(const CodeBlock& block) {
    CHECK(marking_fault(block) == "");
    if (!block.program().empty()) {
      fs::create_symlink(DOC_EXAMPLES, folder_ / block.program());
      if (block.marks.contains("run")) run_example(block);
    } else if (block.marks.contains("from")) {
      find_excerpt(block);
    } else if (block.marks.contains("file")) {
      std::ofstream(folder_ / block.marks.at("file")) << block.text();
    } else if (block.marks.contains("shows")) {
      compare(block, block.lines, lines_of(std::ifstream(folder_ / block.marks.at("shows"))));
    } else if (block.marks.contains("run")) {
      follow_session(block);
    }
    if (block.language == "weft" && block.marks.empty()) {
      std::ofstream(folder_ / "unnamed.weft") << block.text();
      expect_outcome(folder_.shell("weft show unnamed.weft"), 0, "");
    }
  }

 private:
  void run_example(const CodeBlock& block) const {
    const Outcome outcome = folder_.shell("./" + block.program());
    CHECK(outcome.status == 0);
    compare(block, promised_output(block), unindented(lines_of(std::istringstream(outcome.output))));
  }

  static void find_excerpt(const CodeBlock& block) {
    const Lines source = unindented(lines_of(std::ifstream(fs::path(WEFT_SOURCE) / block.marks.at("from"))));
    CHECK_MESSAGE(!std::ranges::search(source, unindented(block.lines)).empty(), "these lines are not in ",
                  block.marks.at("from"));
  }

  void follow_session(const CodeBlock& block) const {
    const auto is_command = [](const std::string& line) { return line.starts_with(prompt); };
    for (auto line = block.lines.begin(); line != block.lines.end();) {
      INFO(*line);
      REQUIRE(is_command(*line));
      const Outcome outcome = folder_.shell(line->substr(prompt.size()));
      const auto next = std::find_if(line + 1, block.lines.end(), is_command);
      compare(block, {line + 1, next}, lines_of(std::istringstream(outcome.output)));
      if (line + 1 == next) CHECK(outcome.status == 0);
      line = next;
    }
  }

  static void compare(const CodeBlock& block, const Lines& shown, const Lines& actual) {
    const bool agrees =
        block.marks.contains("timed") ? untimed(shown) == untimed(actual) : fits(shown, actual);
    CHECK_MESSAGE(agrees, fmt::format("the page shows\n{}\nbut it is\n{}", fmt::join(shown, "\n"),
                                      fmt::join(actual, "\n")));
  }

  ScratchFolder folder_;
};

TEST_CASE("the examples of every page do what the page shows") {
  int marked = 0;
  for (const fs::path& page : manual_pages(WEFT_SOURCE)) {
    Reader reader;
    for (const CodeBlock& block : read_page(page).blocks) {
      INFO(page.filename().string(), ":", block.fence_line);
      reader.follow(block);
      marked += block.marks.empty() ? 0 : 1;
    }
  }
  CHECK(marked > 0);
}

TEST_CASE("a block that no test would see is noticed") {
  const ScratchFolder folder;
  const auto is_refused = [&](std::string_view text) {
    std::ofstream(folder / "page.md") << text;
    return !marking_fault(read_page(folder / "page.md").blocks.at(0)).empty();
  };
  CHECK(!is_refused("```cpp file=a.cpp run\nf();  // prints 1\n```"));
  CHECK(is_refused("```cpp file=a.cpp\nf();  // prints 1\n```"));
  CHECK(is_refused("- In a list:\n  ```cpp\n  f();\n  ```"));
  CHECK(is_refused("```c++ file=a.cpp\nf();\n```"));
  CHECK(is_refused("```cpp file=a.cpp rnu\nf();\n```"));
  CHECK(is_refused("    f();"));
}

TEST_CASE("output fits what a page shows only where that leaves it open") {
  const Lines actual{"one 1.5 ms", "two", "three"};
  CHECK(fits(actual, actual));
  CHECK(fits(Lines{"one ... ms", "..."}, actual));
  CHECK(!fits(Lines{"one ... s", "..."}, actual));
  CHECK(!fits(Lines{"one...", "three"}, actual));
  CHECK(!fits(Lines{"...", "two"}, actual));
  CHECK(untimed({"b   1.5  7", "a  12.25"}) == untimed({"a   3.00", "b  10.0  7"}));
  CHECK(untimed({"b   1.5  7"}) != untimed({"b   1.5  8"}));
}

}  // namespace
}  // namespace weft::testing
