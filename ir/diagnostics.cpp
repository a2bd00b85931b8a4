#include "ir/diagnostics.h"

namespace weft::ir {
namespace {

struct Call {
  std::string_view op;
  SourceLine line;
  bool open = false;
};

constinit thread_local Call current_call;

}  // namespace

CallSite::CallSite(std::string_view op, SourceLine line) noexcept : outermost_(!current_call.open) {
  if (outermost_) current_call = {op, line, true};
}

CallSite::~CallSite() {
  if (outermost_) current_call = {};
}

SourceLine CallSite::line() noexcept { return current_call.line; }

std::string_view CallSite::name() noexcept { return current_call.op; }

std::string CallSite::describe(std::string_view cause) {
  return ir::describe(current_call.line, current_call.op, cause);
}

std::string to_string(SourceLine line) {
  if (line.file == nullptr) return {};
  const std::string_view path = line.file;
  return fmt::format("{}:{}", path.substr(path.rfind('/') + 1), line.line);
}

std::string describe(SourceLine line, std::string_view op, std::string_view cause) {
  std::string text;
  if (line.file != nullptr) text += to_string(line) + ": ";
  if (!op.empty()) text += fmt::format("{}: ", op);
  return text.append(cause);
}

void internal_error(std::string_view what, SourceLine where) {
  fail<Error>("internal error in weft at {}: {}", to_string(where), what);
}

}  // namespace weft::ir
