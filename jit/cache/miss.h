#pragma once

#include <chrono>
#include <string>
#include <string_view>

// Answers "why did it compile again?", and lets a service rule that out.
namespace weft::jit {

/// Work that no cache could spare, from its start to its end. It blames the current ir::CallSite.
class Miss {
 public:
  /// Whether a ban stops it. Work that could be done without has asked is_banned() before, and goes on.
  enum class Need : bool { essential, optional };
  /// Begins to `verb` ("compile" or "trace") `object`. Throws CompileError if that is forbidden, and
  /// ValueError for a bad WEFT_LOG.
  Miss(std::string_view verb, std::string_view object, std::string_view cause, Need need = Need::essential);
  /// Ends it, with a line on stderr if WEFT_LOG asks for one.
  void finish() const;

 private:
  std::string action_;
  std::string cause_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

/// Counts one more ban on misses, or one fewer. They are forbidden in the whole process while there is any.
void add_bans(int count) noexcept;
/// Whether there is any.
bool is_banned() noexcept;

/// Writes one line to stderr, blaming the current ir::CallSite.
void tell_user(std::string_view text);

}  // namespace weft::jit
