#include "jit/cache/miss.h"

#include <atomic>
#include <cstdio>
#include <cstdlib>

#include "ir/diagnostics.h"

namespace weft::jit {
namespace {

constinit std::atomic<int> bans{0};

bool logs_compiles() {
  const char* variable = std::getenv("WEFT_LOG");
  const std::string_view topic = variable != nullptr ? variable : "";
  if (!topic.empty() && topic != "compile")
    ir::fail<ValueError>(R"(WEFT_LOG must be "compile" or empty, not "{}")", topic);
  return !topic.empty();
}

}  // namespace

Miss::Miss(std::string_view verb, std::string_view object, std::string_view cause, Need need) {
  if (bans > 0 && need == Need::essential)
    ir::fail<CompileError>("NoCompiles forbids the {} of {}, because {}", verb, object, cause);
  if (!logs_compiles()) return;
  action_ = fmt::format("the {} of {}", verb, object);
  cause_ = cause;
}

void Miss::finish() const {
  if (action_.empty()) return;
  const std::chrono::duration<double, std::milli> taken = std::chrono::steady_clock::now() - start_;
  tell_user(fmt::format("{:.1f} ms for {}, because {}", taken.count(), action_, cause_));
}

void add_bans(int count) noexcept { bans += count; }

bool is_banned() noexcept { return bans > 0; }

void tell_user(std::string_view text) {
  // In one call, so that the lines of two threads do not mix. Nothing can be done if it fails.
  static_cast<void>(std::fputs(fmt::format("weft: {}\n", ir::CallSite::describe(text)).c_str(), stderr));
}

}  // namespace weft::jit
