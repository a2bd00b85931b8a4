#pragma once

#include <filesystem>

#include "importer/model.h"

namespace weft::importer {

/// Reads an .onnx file and its external data. A damaged one is a FormatError; what weft lacks is not.
Model read_model(const std::filesystem::path& path);

}  // namespace weft::importer
