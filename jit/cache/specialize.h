#pragma once

#include "jit/cache/variants.h"
#include "jit/target/backend.h"

namespace weft::jit {

/// The slots of a recorded graph, in the order that GraphKey gathers them.
std::vector<Slot> slots_of(const ir::Graph& recorded);
/// What the user would call one of them.
std::string name_slot(const ir::Graph& recorded, int slot);

/// `recorded` with `sizes` in its slots, typed afresh. Each of its operations knows its position.
Computation specialize(const ir::Graph& recorded, std::span<const ir::Size> sizes);

/// The same with its current sizes as constants, and without what no result needs.
Computation with_constant_sizes(const ir::Graph& recorded);

/// The origins of the operations of one call. A cached plan holds those of the call that compiled it.
class CurrentOrigins {
 public:
  /// Those of `recorded`.
  explicit CurrentOrigins(const ir::Graph& recorded);
  /// What stands in this call where `planned` stood in the plan's.
  [[nodiscard]] ir::Origin operator()(const ir::Origin& planned) const;

 private:
  std::vector<ir::Origin> by_position_;
};

}  // namespace weft::jit
