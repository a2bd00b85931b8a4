#pragma once

#include <weft/jit.h>

#include "jit/cache/variants.h"
#include "lazy/pending/twin.h"
#include "lazy/tracing/trace.h"

// What the two kinds of jitted function share: taking a call's arguments apart, and recording the call.
namespace weft::lazy {

/// The leaves of one call's arguments, sorted into what a trace fixes and what it may leave open.
struct CallArguments {
  /// Sorts `leaves`, whose tensors are not empty. Only a frozen trace fixes which of them are weak.
  explicit CallArguments(const detail::Leaves& leaves, bool fixes_weakness = false);

  /// What a trace fixes of one leaf.
  struct Fixed {
    DType dtype = i64;
    int rank = -1;  ///< None for a number or a size.
    const jit::Backend* backend = nullptr;
    bool is_weak = false;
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

/// The node of a leaf that is a tensor, as a computed Scalar is too; otherwise null.
const NodePtr* node_of(const detail::Leaf& leaf);
/// Applies `change` to the size or the bits of each other leaf.
void change_sizes(detail::Leaves& leaves, FunctionRef<ir::Size(const ir::Size&)> change);

/// The symbols that `pattern` gives to its slots.
std::vector<ir::Symbol> symbols_of(const jit::Pattern& pattern);
/// `leaves` with placeholders of `trace`, and with `sizes` in their slots.
detail::Leaves make_placeholders(Trace& trace, detail::Leaves leaves, std::span<const ir::Size> sizes,
                                 bool keeps_weakness);
/// Takes the tensors out of a function's result, and leaves a mark in each place.
Tensors take_tensors(detail::Leaves& result);
/// The values of `captures` as they are now: evaluated, and no longer in borrowed memory, which may change.
Tensors freeze(std::span<const Tensor> captures);

/// A Graph::identity that no other function has.
std::uint64_t new_function_identity();

/// A function that is ready to be called.
struct Callee {
  std::shared_ptr<const ir::Graph> graph;
  /// Its parameters in terms of the arguments and the captures. If empty, they are just those.
  std::vector<ir::WithTwins::Input> inputs{};
  WeakResults weak{};
};

/// The graph of `closure` with the twins that it asks for, and which of its results are weak.
/// `weak_parameters` comes to describe that graph's.
Callee resolve_closure(const Trace::Closure& closure, ir::Weaknesses& weak_parameters);
/// Whether it needs a TwinFunction.
bool gives_weak_floats(const Callee& callee);
/// The twins of the weak floats that `function` gives.
std::shared_ptr<const TwinFunction> twin_function(const ir::Graph& function,
                                                  const ir::Weaknesses& weak_parameters,
                                                  const ir::Weaknesses& weak_results);

/// One call, once its function has been traced.
struct PreparedCall {
  std::shared_ptr<const Callee> callee;
  std::vector<ir::Size> sizes;  ///< For the symbols of its graph.
  Tensors captures;
  detail::TraceCache::Result result;  ///< As take_tensors left it, but with the caller's sizes.

  /// Records it, which uses up `arguments`, and fills in the result.
  void record(Tensors& arguments, bool to_be_bound);
};

}  // namespace weft::lazy
