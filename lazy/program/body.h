#pragma once

#include <mutex>

#include "ir/text/module.h"
#include "lazy/program/source.h"
#include "lazy/record.h"

namespace weft::lazy {

/// A verified module, ready to be called.
class ProgramBody final : public ProgramSource, public std::enable_shared_from_this<ProgramBody> {
 public:
  /// `parsed` comes from ir::parse_module.
  explicit ProgramBody(ir::Module parsed);

  /// The module.
  [[nodiscard]] const ir::Module& module() const { return *module_; }
  /// The type of the constant at `position`.
  [[nodiscard]] const ir::Type& constant_type(std::size_t position) const;
  /// The constants as tensors on `backend`. They stay the same objects, so that weights are packed once.
  [[nodiscard]] const std::vector<Tensor>& constants_on(jit::Backend& backend) const;

  /// Throws unless a call may have these inputs.
  void check(const Program::Named& inputs) const;
  /// Whether a call may have the sizes of these inputs. For any other fault it throws as check() does.
  [[nodiscard]] bool allows_sizes(const Program::Named& inputs) const;

  [[nodiscard]] const ProgramBody& body() const override { return *this; }
  [[nodiscard]] std::shared_ptr<const ProgramBody> body_for(const Program::Named& inputs) const override;
  [[nodiscard]] Program::Named call(const Program::Named& inputs) const override;

 private:
  // The axis that gives a symbol its value.
  struct Source {
    std::size_t input;
    int axis;
  };

  [[nodiscard]] const ir::Type& input_type(std::size_t position) const;
  [[nodiscard]] Tensors operands_of(const Program::Named& inputs) const;
  [[nodiscard]] std::vector<ir::Size> sizes_of(const Tensors& operands) const;
  [[nodiscard]] std::optional<std::string> misfit(const Tensors& operands,
                                                  const std::vector<ir::Size>& sizes) const;
  [[nodiscard]] std::string glossary(const ir::Size& size, const std::vector<ir::Size>& sizes) const;

  std::shared_ptr<const ir::Module> module_;
  std::vector<Source> sources_;  // For each symbol.
  mutable std::mutex mutex_;     // For the next.
  mutable std::map<const jit::Backend*, std::vector<Tensor>> constants_;
};

/// Behind Program::trace, and outside any other trace.
std::shared_ptr<const ProgramBody> trace_program(
    const std::function<Program::Named(const Program::Named&)>& function, const Program::Named& examples);

}  // namespace weft::lazy
