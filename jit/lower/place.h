#pragma once

#include <functional>

#include "ir/index.h"
#include "jit/runtime/plan.h"

namespace weft::jit {

/// Where a tensor lies: in a buffer of a plan, or in a memory of a kernel.
struct Place {
  int memory = -1;
  ir::Size offset{};  ///< In elements.
  /// How far beyond `offset` each element lies. If it is empty, the tensor is dense.
  /// Otherwise it is a block of a larger one.
  std::function<ir::Size(const ir::Index&)> layout{};

  /// Where it begins.
  [[nodiscard]] Location start() const { return {memory, offset}; }
  /// The position in `memory` of the element at `index` of the tensor, which has `shape`.
  [[nodiscard]] ir::Size at(const ir::Index& index, const ir::Shape& shape) const;
  /// The place of the tensor, which has `shape`, when it is reshaped to `other`.
  [[nodiscard]] Place reshaped(const ir::Shape& shape, const ir::Shape& other) const;
  /// The place of the block of `block_shape` whose first element is at `corner`.
  [[nodiscard]] Place block(const ir::Shape& shape, const ir::Index& corner,
                            const ir::Shape& block_shape) const;
  /// The place of the tensor that is at `position` along `axis`, without that axis.
  [[nodiscard]] Place select(const ir::Shape& shape, int axis, const ir::Size& position) const;
};

/// Gives the place of a stored value.
using PlaceOf = std::function<Place(ir::Value)>;

}  // namespace weft::jit
