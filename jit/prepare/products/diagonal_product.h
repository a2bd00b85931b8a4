#pragma once

#include <optional>

#include "ir/builder.h"

namespace weft::jit {

/// The matmul at `site` as a scaling of rows or columns, if one factor is large and provably diagonal, as the
/// seed of a Jacobian is. The values are the same, also where a zero meets an infinity or a NaN.
std::optional<ir::Value> scale_by_diagonal(const ir::Site& site);

}  // namespace weft::jit
