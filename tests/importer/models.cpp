#include "tests/importer/models.h"

#include <fmt/core.h>
#include <onnx/defs/parser.h>

onnx::ModelProto parse_model(const std::string& text, int opset) {
  onnx::ModelProto model;
  const std::string whole =
      fmt::format(R"(<ir_version: 8, opset_import: ["" : {}, "local" : 1]> {})", opset, text);
  const auto status = onnx::OnnxParser::Parse(model, whole.c_str());
  REQUIRE_MESSAGE(status.IsOK(), status.ErrorMessage());
  return model;
}

weft::Program import_model(const onnx::ModelProto& model) {
  const ScratchFile scratch("model.onnx");
  return weft::Program::load(scratch.with_bytes(model.SerializeAsString()));
}

weft::Program import_model(const std::string& text, int opset) {
  return import_model(parse_model(text, opset));
}
