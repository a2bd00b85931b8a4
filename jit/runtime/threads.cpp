#include "jit/runtime/threads.h"

#include <atomic>
#include <charconv>
#include <cstdlib>

#include "ir/diagnostics.h"

namespace weft::jit {
namespace {

constinit std::atomic<int> chosen_limit{0};

}  // namespace

int count_from_environment(const char* name) {
  const char* variable = std::getenv(name);
  const std::string_view text = variable != nullptr ? variable : "";
  if (text.empty()) return 0;
  int count = 0;
  const char* end = variable + text.size();
  if (std::from_chars(variable, end, count).ptr != end || count < 1) {
    ir::fail<ValueError>("{} must be a whole number of at least 1, not \"{}\"", name, text);
  }
  return count;
}

constinit thread_local std::byte* Confinement::current = nullptr;

int thread_limit() {
  if (Confinement::scratch() != nullptr) return 1;
  if (const int limit = chosen_limit.load(std::memory_order_relaxed); limit > 0) return limit;
  static const int from_environment = count_from_environment("WEFT_THREADS");
  return from_environment;
}

void set_thread_limit(int limit) {
  if (limit < 1) ir::fail<ValueError>("the thread limit must be at least 1, not {}", limit);
  chosen_limit = limit;
}

}  // namespace weft::jit
