#include "tests/support/process.h"

#include <doctest/doctest.h>
#include <sys/wait.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <system_error>

namespace weft::testing {
namespace {

std::string shell_quoted(const std::string& word) {
  std::string text = "'";
  for (const char c : word) text += c == '\'' ? std::string("'\\''") : std::string(1, c);
  return text + "'";
}

}  // namespace

Outcome run_program(const std::vector<std::string>& command) {
  // With exec the status is the program's own, and a crash cannot pass for a failure that it reported.
  std::string line = "exec 2>&1";
  for (const std::string& word : command) line += ' ' + shell_quoted(word);
  std::FILE* const pipe = popen(line.c_str(), "r");
  if (pipe == nullptr) throw std::system_error(errno, std::generic_category(), line);
  std::string output;
  for (int c = std::fgetc(pipe); c != EOF; c = std::fgetc(pipe)) output += static_cast<char>(c);
  const int status = pclose(pipe);
  return {WIFEXITED(status) ? WEXITSTATUS(status) : -1, output};
}

void expect_outcome(const Outcome& outcome, int status, const std::string& text) {
  INFO("wanted: ", text, "\nin: ", outcome.output);
  CHECK(outcome.status == status);
  CHECK(outcome.output.find(text) != std::string::npos);
}

ScratchFolder::ScratchFolder() {
  std::string name = std::filesystem::temp_directory_path() / "weft-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) throw std::system_error(errno, std::generic_category(), name);
  path_ = name;
}

Outcome ScratchFolder::shell(const std::string& command) const {
  return run_program({"sh", "-c", R"(cd "$0" || exit; PATH="$PWD:$PATH"; )" + command, path_});
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

}  // namespace weft::testing
