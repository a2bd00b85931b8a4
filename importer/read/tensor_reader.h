#pragma once

#include "importer/read/message.h"

namespace weft::importer {

/// Copies the elements of a model's tensors, from their messages or from the files that those name.
class TensorReader {
 public:
  /// For the `model` at `path`, which outlives it and is blamed for every fault.
  TensorReader(std::filesystem::path path, const lazy::Input& model)
      : path_(std::move(path)), model_(model) {}

  /// Reads `tensor`, whose elements are of `dtype`.
  [[nodiscard]] Data read(const Message& tensor, DType dtype) const;

 private:
  [[nodiscard]] jit::Buffer read_inside(const Message& tensor, const ir::Type& type,
                                        const std::string& what) const;
  [[nodiscard]] jit::Buffer read_outside(const Message& tensor, const ir::Type& type,
                                         const std::string& what) const;
  void check_size(std::int64_t bytes, std::int64_t stride, const ir::Type& type,
                  const std::string& what) const;
  [[nodiscard]] std::filesystem::path locate(const std::string& location) const;

  std::filesystem::path path_;
  const lazy::Input& model_;
};

}  // namespace weft::importer
