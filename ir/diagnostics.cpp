#include "ir/diagnostics.h"

namespace weft::ir {

constinit thread_local CallSite::Call CallSite::current{};

std::string CallSite::describe(std::string_view cause) {
  return ir::describe(current.line, current.op, cause);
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
