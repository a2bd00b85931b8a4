#pragma once

#include "ir/transforms/activity.h"

namespace weft::ir::batching {

/// Which operands and results of `node` have to be mapped, if these `operands` are. A carry or a leaf is so
/// on both sides or on neither.
Ports mapped_ports(const Node& node, const Mask& operands);

}  // namespace weft::ir::batching
