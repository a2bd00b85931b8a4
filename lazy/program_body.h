#pragma once

#include <weft/program.h>

#include <mutex>

#include "ir/text/module.h"
#include "lazy/record.h"

namespace weft::lazy {

/// What the copies of a weft::Program share: a verified module, ready to be called.
class ProgramBody {
 public:
  /// `parsed` comes from ir::parse_module.
  explicit ProgramBody(ir::Module parsed);

  /// The module.
  [[nodiscard]] const ir::Module& module() const { return *module_; }
  /// The type of the constant at `position`.
  [[nodiscard]] const ir::Type& constant_type(std::size_t position) const;
  /// The constants as tensors on `backend`. They stay the same objects, so that weights are packed once.
  [[nodiscard]] const std::vector<Tensor>& constants_on(jit::Backend& backend) const;

  /// Checks the inputs, and records an Op::call.
  [[nodiscard]] Program::Named call(const Program::Named& inputs) const;

 private:
  // The axis that gives a symbol its value.
  struct Source {
    std::size_t input;
    int axis;
  };

  [[nodiscard]] const ir::Type& input_type(std::size_t position) const;
  [[nodiscard]] Tensors operands_of(const Program::Named& inputs) const;
  void check_sizes(const Tensors& operands, const std::vector<ir::Size>& sizes) const;
  [[nodiscard]] std::string glossary(const ir::Size& size, const std::vector<ir::Size>& sizes) const;

  std::shared_ptr<const ir::Module> module_;
  std::vector<Source> sources_;  // For each symbol.
  mutable std::mutex mutex_;     // For the next.
  mutable std::map<const jit::Backend*, std::vector<Tensor>> constants_;
};

}  // namespace weft::lazy
