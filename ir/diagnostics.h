#pragma once

#include <fmt/core.h>
#include <weft/error.h>

#include <string>
#include <string_view>
#include <utility>

namespace weft::ir {

/// Names the user's call that this thread is serving. Only the outermost one counts, so an op that is
/// written with other ops is blamed as a whole. Pause it to run the user's code.
class CallSite {
 public:
  /// `op` must be a literal, since the operations that are recorded meanwhile keep it.
  CallSite(std::string_view op, SourceLine line) noexcept : outermost_(current.op.empty()) {
    if (outermost_) current = {op, line};
  }
  ~CallSite() {
    if (outermost_) current = {};
  }
  CallSite(const CallSite&) = delete;
  CallSite& operator=(const CallSite&) = delete;

  /// While one lives no call is being served, so the user's code may run.
  class Pause;

  /// The line of the call being served, if any.
  static SourceLine line() noexcept { return current.line; }
  /// The name of the call being served, if any.
  static std::string_view name() noexcept { return current.op; }
  /// "file:line: op: cause" for the call being served.
  static std::string describe(std::string_view cause);

 private:
  struct Call {
    std::string_view op;  // Empty between calls.
    SourceLine line;
  };
  static constinit thread_local Call current;

  bool outermost_;
};

class CallSite::Pause {
 public:
  Pause() noexcept : paused_(std::exchange(current, {})) {}
  ~Pause() { current = paused_; }
  Pause(const Pause&) = delete;
  Pause& operator=(const Pause&) = delete;

 private:
  Call paused_;
};

/// "file:line", without the file's folders; empty where the place is unknown.
std::string to_string(SourceLine line);
/// "file:line: op: cause", less the parts that are unknown.
std::string describe(SourceLine line, std::string_view op, std::string_view cause);

/// Throws the user's error `E`, blaming the current CallSite.
template <class E, class... Args>
[[noreturn, gnu::noinline]] void fail(fmt::format_string<Args...> cause, Args&&... args) {
  throw E(CallSite::describe(fmt::format(cause, std::forward<Args>(args)...)));
}

/// Throws for a fault in weft itself, as opposed to a user's mistake.
[[noreturn]] void internal_error(std::string_view what, SourceLine where = SourceLine::current());

/// Checks one of weft's own invariants, in every build.
inline void ensure(bool invariant, std::string_view what, SourceLine where = SourceLine::current()) {
  if (!invariant) internal_error(what, where);
}

}  // namespace weft::ir
