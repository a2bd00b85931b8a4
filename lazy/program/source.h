#pragma once

#include <weft/program.h>

namespace weft::lazy {

class ProgramBody;

/// What the copies of a weft::Program share: one graph, or a model that is traced to suit its calls.
class ProgramSource {
 public:
  virtual ~ProgramSource() = default;

  /// The graph to show and to save. A ValueError if there is none without example inputs.
  [[nodiscard]] virtual const ProgramBody& body() const = 0;
  /// The graph that a call with `inputs` runs.
  [[nodiscard]] virtual std::shared_ptr<const ProgramBody> body_for(const Program::Named& inputs) const = 0;
  /// Checks the inputs, and records an Op::call.
  [[nodiscard]] virtual Program::Named call(const Program::Named& inputs) const = 0;
};

/// Reads an ONNX model. importer/ defines it, if that is part of the build.
std::shared_ptr<const ProgramSource> import_onnx(const std::filesystem::path& path);

}  // namespace weft::lazy
