#include "jit/watch/switches.h"

#include <cstdlib>

#include "ir/diagnostics.h"
#include "jit/watch/profile_report.h"

namespace weft::jit {
namespace {

constinit std::atomic<Checks> chosen_checks{};

std::string_view variable_or_empty(const char* name) {
  const char* value = secure_getenv(name);
  return value != nullptr ? value : "";
}

void switch_to(Checks chosen) {
  const auto count = [](Checks some) { return some.nan || some.reference ? 1 : 0; };
  watchers += count(chosen) - count(chosen_checks.exchange(chosen));
}

// A bad value throws each time, since a static whose initialiser throws is tried again.
void read_environment() {
  [[maybe_unused]] static const int once = [] {
    switch_to(parse_checks(variable_or_empty("WEFT_CHECK")));
    profile_until_exit(variable_or_empty("WEFT_PROFILE"));
    return --watchers;
  }();
}

}  // namespace

Checks parse_checks(std::string_view words) {
  Checks parsed;
  for (std::size_t start = 0; !words.empty() && start <= words.size();) {
    const std::string_view word = words.substr(start, words.find(',', start) - start);
    start += word.size() + 1;
    if (word == "nan") {
      parsed.nan = true;
    } else if (word == "reference") {
      parsed.reference = true;
    } else if (word == "retrace") {
      parsed.retrace = true;
    } else {
      ir::fail<ValueError>(
          R"(WEFT_CHECK takes nan, reference and retrace, with commas between them, but not "{}")", word);
    }
  }
  return parsed;
}

Checks checks() {
  read_environment();
  return chosen_checks;
}

void set_checks(Checks chosen) {
  read_environment();
  switch_to(chosen);
}

}  // namespace weft::jit
