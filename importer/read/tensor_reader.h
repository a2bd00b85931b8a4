#pragma once

#include "importer/model.h"
#include "lazy/io/file.h"

namespace onnx {
class TensorProto;
}

namespace weft::importer {

/// Copies the elements of a model's tensors, from their messages or from the files that those name.
class TensorReader {
 public:
  /// For the `model` at `path`, which outlives it and is blamed for every fault.
  TensorReader(std::filesystem::path path, const lazy::Input& model)
      : path_(std::move(path)), model_(model) {}

  /// Reads `tensor`, whose elements are of `dtype`.
  Data read(const onnx::TensorProto& tensor, DType dtype);

 private:
  struct MappedFile {
    std::shared_ptr<std::byte> start;
    std::int64_t bytes;
  };

  std::string_view external_bytes(const onnx::TensorProto& tensor, std::int64_t expected);
  const MappedFile& open(const std::string& location);

  std::filesystem::path path_;
  const lazy::Input& model_;
  std::map<std::string, MappedFile> files_;  // By location.
};

}  // namespace weft::importer
