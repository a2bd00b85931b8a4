#pragma once

#include <doctest/doctest.h>
#include <fmt/core.h>
#include <weft/weft.h>

#include "ir/diagnostics.h"
#include "jit/watch/switches.h"

namespace weft::watched {

/// Has the checks in `words` on for as long as it lives.
class Checking {
 public:
  explicit Checking(std::string_view words) { jit::set_checks(jit::parse_checks(words)); }
  ~Checking() { jit::set_checks(previous_); }
  Checking(const Checking&) = delete;
  Checking& operator=(const Checking&) = delete;

 private:
  jit::Checks previous_ = jit::checks();
};

/// "file:line" for the line that is `offset` lines below the caller's.
inline std::string line_at(int offset, SourceLine here = SourceLine::current()) {
  return ir::to_string(SourceLine{here.file, here.line + offset});
}

/// The message of the CheckError that `action` throws, or nothing.
template <class Action>
std::string finding_of(const Action& action) {
  try {
    action();
  } catch (const CheckError& error) {
    return error.what();
  }
  return "";
}

/// The same for evaluating `result`.
inline std::string finding_of(const Tensor& result) {
  return finding_of([&] { eval(result); });
}

/// Checks that `part` is in `text`.
inline void expect_part(const std::string& text, const std::string& part) {
  CHECK_MESSAGE(text.find(part) != std::string::npos, "wanted: ", part, "\nin: ", text);
}

}  // namespace weft::watched
