#pragma once

#include "lazy/tracing/call.h"

namespace weft::lazy {

/// One trace of a function whose captures never change, so that it need not run again.
class FrozenFunction {
 public:
  /// Calls `function` with placeholders for `arguments` that have the sizes of `pattern`, and adds to
  /// `pattern` what the function assumed of them. The body takes its name from the current CallSite.
  FrozenFunction(const detail::TraceCache::Function& function, const detail::Leaves& arguments,
                 jit::Pattern& pattern, SourceLine line, bool keeps_weakness = true);

  /// The function. Its graph's parameters are the arguments' tensors, and then the captures.
  [[nodiscard]] const Callee& callee() const { return *callee_; }
  /// What the function captured, evaluated.
  [[nodiscard]] std::span<const Tensor> captures() const { return captures_; }

  /// A call with arguments that the pattern matches.
  [[nodiscard]] PreparedCall prepare(const CallArguments& arguments) const;

  /// Traces `function` again at the same sizes, and says what has changed, if anything has.
  [[nodiscard]] std::optional<std::string> find_stale(const detail::TraceCache::Function& function,
                                                      const detail::Leaves& arguments, SourceLine line) const;

 private:
  jit::Pattern pattern_;
  std::shared_ptr<const ir::Graph> graph_;  // As it was recorded, without twins.
  std::shared_ptr<const Callee> callee_;
  Tensors captures_;
  detail::TraceCache::Result result_;  // Its sizes are in the graph's symbols.
};

}  // namespace weft::lazy
