#include <weft/inspect.h>

#include "ir/diagnostics.h"
#include "jit/runtime/stats.h"
#include "lazy/listing.h"
#include "lazy/pending/evaluate.h"
#include "lazy/pending/snapshot.h"
#include "lazy/tracing/trace.h"

namespace weft {

std::optional<jit::Listing> lazy::listing_of(Stage stage) {
  switch (stage) {
    case Stage::traced:
      return std::nullopt;
    case Stage::optimized:
      return jit::Listing::optimized;
    case Stage::plan:
      return jit::Listing::plan;
    case Stage::kernels:
      return jit::Listing::kernels;
    case Stage::code:
      return jit::Listing::code;
    case Stage::assembly:
      return jit::Listing::assembly;
    case Stage::dot:
      return jit::Listing::dot;
  }
  ir::fail<ValueError>("there is no stage {}", static_cast<int>(stage));
}

std::string dump(const detail::LocatedTensors& tree, Stage stage) {
  const ir::CallSite site("dump", tree.line);
  std::vector<lazy::NodePtr> nodes;
  for (const Tensor& tensor : tree.tensors) nodes.push_back(lazy::usable_node(tensor));
  std::string text;
  for (const lazy::Batch& batch : lazy::batch_by_device(nodes, lazy::default_backend())) {
    const lazy::Snapshot snapshot(
        batch.roots, [&](const lazy::Node& node) { return lazy::is_input_on(*batch.backend, node); });
    text += jit::dump(*batch.backend, snapshot.graph(), lazy::listing_of(stage));
  }
  return text;
}

Stats stats() {
  const jit::Counters& counters = jit::counters();
  return {.compiles = counters.compiles,
          .kernels_built = counters.kernels_built,
          .cache_hits = counters.cache_hits,
          .launches = counters.launches,
          .library_calls = counters.library_calls,
          .peak_bytes = counters.peak_bytes(),
          .traces = counters.traces,
          .copied_bytes = counters.copied_bytes};
}

void reset_stats() { jit::counters().reset(); }

}  // namespace weft
