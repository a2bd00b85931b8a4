#include "jit/runtime/precision.h"

#include <atomic>
#include <cstdlib>
#include <optional>

#include "ir/diagnostics.h"

namespace weft::jit {
namespace {

constinit std::atomic<std::optional<bool>> chosen_tf32{std::nullopt};

bool tf32_from_environment() {
  const char* variable = std::getenv("WEFT_TF32");
  const std::string_view text = variable != nullptr ? variable : "";
  if (!text.empty() && text != "0" && text != "1")
    ir::fail<ValueError>("WEFT_TF32 must be 0 or 1, not \"{}\"", text);
  return text == "1";
}

}  // namespace

bool allows_tf32() {
  if (const std::optional<bool> chosen = chosen_tf32) return *chosen;
  static const bool from_environment = tf32_from_environment();
  return from_environment;
}

void set_tf32(bool allowed) { chosen_tf32 = allowed; }

}  // namespace weft::jit
