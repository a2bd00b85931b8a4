#pragma once

#include <weft/error.h>

#include <atomic>
#include <string_view>

// Whether anything watches evaluations: the checks of WEFT_CHECK, or a profile.
namespace weft::jit {

/// The checks that docs/debugging.md describes.
struct alignas(4) Checks {
  bool nan = false;
  bool reference = false;
  bool retrace = false;
};

/// Reads words with commas between them. An unknown one is a ValueError.
Checks parse_checks(std::string_view words);

/// The checks that are on. The first call reads WEFT_CHECK and WEFT_PROFILE, and throws if either is bad.
Checks checks();
/// Replaces them, for tests. A function that has been traced already does not begin to retrace.
void set_checks(Checks chosen);

/// How many reasons there are to watch. That the environment is unread counts as one, so that an evaluation
/// which nobody watches pays a single test.
inline constinit std::atomic<int> watchers{1};

/// Whether an evaluation has to go through run_watched().
inline bool is_watched() noexcept { return watchers.load(std::memory_order_relaxed) != 0; }

/// A device that disagrees with the interpreter. Evaluating less must not hide it, as it may other errors.
struct WrongResult : CheckError {
  using CheckError::CheckError;
};

}  // namespace weft::jit
