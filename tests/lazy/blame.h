#pragma once

#include <doctest/doctest.h>
#include <weft/error.h>

#include <filesystem>
#include <functional>
#include <string>

/// Checks that `action` throws an `E` whose message starts with the caller's line and `op`, and holds
/// `cause`.
template <class E>
void expect_blame(const std::function<void()>& action, const std::string& op, const std::string& cause,
                  weft::SourceLine caller = weft::SourceLine::current()) {
  const std::string place =
      std::filesystem::path(caller.file).filename().string() + ':' + std::to_string(caller.line);
  std::string message = "nothing was thrown";
  try {
    action();
  } catch (const E& error) {
    message = error.what();
  } catch (const std::exception& error) {
    message = std::string("another type of error: ") + error.what();
  }
  CHECK_MESSAGE((message.starts_with(place + ": " + op + ": ") && message.find(cause) != std::string::npos),
                place, ": ", message);
}
