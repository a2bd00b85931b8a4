#pragma once

#include "ir/size/size.h"

// How much larger a value is than what it is made from decides whether it is stored whole.
namespace weft::ir {

/// How many times `size` can exceed `other`, as any one symbol grows and the rest are 1. For constants it is
/// their ratio. It is huge if `size` has the higher degree in some symbol, as `m*n` has over `n*width`.
double swelling(const Size& size, const Size& other);

/// More than the fourfold of a transformer's hidden layer, whose weights no block of rows repays fetching.
constexpr double large_swelling = 5;

/// Whether a value of so many `elements`, and of that swelling, is better computed twice than stored. Fewer
/// than a million would stay in the last-level cache.
inline bool is_worth_recomputing(const Size& elements, double swelling) {
  return swelling >= large_swelling && !provably_at_most(elements, (1 << 20) - 1);
}

}  // namespace weft::ir
