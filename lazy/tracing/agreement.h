#pragma once

#include <weft/detail/flat_tree.h>

// Where either of two trees may take one place at run time, they may differ only in the values of their
// tensors. The errors name the first leaf that does otherwise.
namespace weft::lazy {

/// Checks the carry that leaves a body against the one that entered it.
void check_carry(const detail::FlatTree& before, const detail::FlatTree& after);
/// Checks what the combine of an associative_scan returns against its operands.
void check_combined(const detail::FlatTree& operand, const detail::FlatTree& result);
/// Checks the results of the two branches of a cond against each other.
void check_branches(const detail::FlatTree& yes, const detail::FlatTree& no);
/// Checks a tangent, a cotangent or a gradient, which errors call `role`, against the tree that it belongs
/// to.
void check_derivative(const detail::FlatTree& tree, std::string_view root, const detail::FlatTree& derivative,
                      std::string_view role);

}  // namespace weft::lazy
