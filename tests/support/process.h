#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace weft::testing {

/// What a program did.
struct Outcome {
  int status = 0;      ///< Its exit status, or -1 if a signal ended it.
  std::string output;  ///< Its standard output and standard error together.
};

/// Runs a program, given as its path and then its arguments, to its end.
Outcome run_program(const std::vector<std::string>& command);

/// Checks that a program ended with `status`, and that it printed `text`.
void expect_outcome(const Outcome& outcome, int status, const std::string& text);

/// A new, empty folder, which is removed with all that it holds.
class ScratchFolder {
 public:
  ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  /// The path of `name` inside it.
  std::filesystem::path operator/(const std::filesystem::path& name) const { return path_ / name; }
  /// Runs a shell command in it, with it at the front of the search path.
  [[nodiscard]] Outcome shell(const std::string& command) const;

 private:
  std::filesystem::path path_;
};

}  // namespace weft::testing
