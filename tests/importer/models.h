#pragma once

#include <onnx/onnx_pb.h>

#include <functional>

#include "check.h"
#include "tests/lazy/io/scratch_file.h"

/// The model of a text in ONNX's own syntax: a graph, and then any functions of the domain "local".
onnx::ModelProto parse_model(const std::string& text, int opset = 17);

/// Loads `model` from a file that is gone afterwards.
weft::Program import_model(const onnx::ModelProto& model);
/// The same for a text.
weft::Program import_model(const std::string& text, int opset = 17);

/// The message of the `E` that `action` throws.
template <class E>
doctest::String message_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const E& error) {
    return error.what();
  }
  return "nothing was thrown";
}

/// Checks that the expression throws an `E` whose message holds `cause`.
#define CHECK_FAILS(E, cause, ...) \
  CHECK(message_of<E>([&] { (void)(__VA_ARGS__); }) == doctest::Contains(cause))
