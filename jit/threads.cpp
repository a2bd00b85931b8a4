#include "jit/threads.h"

#include <atomic>
#include <charconv>
#include <cstdlib>

#include "ir/diagnostics.h"

namespace weft::jit {
namespace {

constinit std::atomic<int> chosen_limit{0};

int limit_from_environment() {
  const char* variable = std::getenv("WEFT_THREADS");
  const std::string_view text = variable != nullptr ? variable : "";
  if (text.empty()) return 0;
  int limit = 0;
  const char* end = variable + text.size();
  if (std::from_chars(variable, end, limit).ptr != end || limit < 1) {
    ir::fail<ValueError>("WEFT_THREADS must be a whole number of at least 1, not \"{}\"", text);
  }
  return limit;
}

}  // namespace

int thread_limit() {
  if (const int limit = chosen_limit.load(std::memory_order_relaxed); limit > 0) return limit;
  static const int from_environment = limit_from_environment();
  return from_environment;
}

void set_thread_limit(int limit) {
  if (limit < 1) ir::fail<ValueError>("the thread limit must be at least 1, not {}", limit);
  chosen_limit = limit;
}

}  // namespace weft::jit
