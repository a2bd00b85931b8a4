#pragma once

#include <weft/jit.h>

#include "jit/cache/variants.h"
#include "lazy/pending/node.h"
#include "lazy/record.h"

namespace weft::lazy {

/// The leaves of one call's arguments, sorted into what a trace fixes and what it may leave open.
struct CallArguments {
  /// Sorts `leaves`, whose tensors are not empty.
  explicit CallArguments(const detail::Leaves& leaves);

  /// What a trace fixes of one leaf.
  struct Fixed {
    DType dtype = i64;
    int rank = -1;  ///< None for a number or a size.
    const jit::Backend* backend = nullptr;
    friend bool operator==(const Fixed&, const Fixed&) = default;
  };
  /// One for each leaf.
  using Signature = detail::SmallVector<Fixed, 8>;

  Signature signature;
  const jit::Backend* host_data_on = &default_backend();  ///< Where the function's own data goes.
  detail::SmallVector<jit::Slot, 16> slots;      ///< Tensors' extents, Dims, and the bits of Scalars.
  detail::SmallVector<std::int64_t, 16> values;  ///< The slots' current values.
  Tensors tensors;                               ///< The operands of the call.
};

/// A Graph::identity that no other function has.
std::uint64_t new_function_identity();

/// One trace of a jitted function.
class TracedFunction {
 public:
  /// Calls `function` with placeholders for `arguments` that have the sizes of `pattern`, and adds to
  /// `pattern` what the function assumed of them. The body takes its name from the current CallSite.
  TracedFunction(const detail::TraceCache::Function& function, const detail::Leaves& arguments,
                 jit::Pattern& pattern, SourceLine line);

  /// The graph, whose parameters are the arguments' tensors and then the captures.
  [[nodiscard]] const ir::Graph& graph() const { return *graph_; }
  /// What the function captured, evaluated.
  [[nodiscard]] std::span<const Tensor> captures() const { return captures_; }

  /// Records a call with arguments that the pattern matches, and adds its captures to them.
  [[nodiscard]] detail::TraceCache::Result call(CallArguments& arguments) const;

  /// Traces `function` again at the same sizes, and says what has changed, if anything has.
  [[nodiscard]] std::optional<std::string> find_stale(const detail::TraceCache::Function& function,
                                                      const detail::Leaves& arguments, SourceLine line) const;

 private:
  jit::Pattern pattern_;
  std::shared_ptr<const ir::Graph> graph_;
  std::vector<Tensor> captures_;  // Evaluated.
  // Its sizes are in the graph's symbols. Its tensors, which are the graph's results, only mark their places.
  detail::TraceCache::Result result_;
};

}  // namespace weft::lazy
