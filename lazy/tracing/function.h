#pragma once

#include <weft/jit.h>

#include "jit/variants.h"
#include "lazy/pending/node.h"

namespace weft::lazy {

/// The leaves of one call's arguments, sorted into what a trace fixes and what it may leave open.
struct CallArguments {
  /// Sorts `leaves`, whose tensors are not empty.
  explicit CallArguments(const detail::Leaves& leaves);

  std::vector<std::intptr_t> signature;  ///< The dtypes, ranks and devices.
  std::vector<jit::Slot> slots;          ///< Tensors' extents, Dims, and the bits of Scalars.
  std::vector<std::int64_t> values;      ///< The slots' current values.
  std::vector<Tensor> tensors;           ///< The operands of the call.
};

/// One trace of a jitted function.
class TracedFunction {
 public:
  /// Calls `function` with placeholders for `arguments` that have the sizes of `pattern`, and adds to
  /// `pattern` what the function assumed of them.
  TracedFunction(const detail::TraceCache::Function& function, const detail::Leaves& arguments,
                 jit::Pattern& pattern, SourceLine line);

  /// Records a call with arguments that the pattern matches.
  [[nodiscard]] detail::TraceCache::Result call(CallArguments arguments) const;

 private:
  std::shared_ptr<const ir::Graph> graph_;
  std::vector<Tensor> captures_;  // Evaluated.
  // Its sizes are in the graph's symbols. Its tensors, which are the graph's results, only mark their places.
  detail::TraceCache::Result result_;
};

}  // namespace weft::lazy
