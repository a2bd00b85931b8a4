#pragma once

#include <weft/detail/flat_tree.h>

#include <span>
#include <string>

#include "lazy/record.h"

// Questions about flat trees, mostly for errors. `root` is what the user calls the whole tree.
namespace weft::lazy {

/// The path to the leaf at `position`, such as carry.1["p"][2].
std::string leaf_path(const detail::FlatTree& tree, std::size_t position, std::string_view root);
/// The path to the plain value at `position`.
std::string plain_path(const detail::FlatTree& tree, std::size_t position, std::string_view root);

/// What the part at `entry` of the outline is, such as "carry.1 is a list of 3".
std::string describe_part(const detail::FlatTree& tree, std::size_t entry, std::string_view root);

/// The first place where two trees differ in structure.
struct Difference {
  std::string path;
  std::string first;   ///< What the first tree has there, such as "a list of 3".
  std::string second;  ///< What the second has.
};
/// Where the structures of `first` and `second` differ, if they do.
std::optional<Difference> find_difference(const detail::FlatTree& first, const detail::FlatTree& second,
                                          std::string_view root);

/// Throws a TypeError unless two trees of one structure are known to have the same plain values. `change` is
/// what one must not do, such as "changes in the body".
void require_same_plains(const detail::FlatTree& first, const detail::FlatTree& second, std::string_view root,
                         std::string_view change);

/// Calls `visit(tensor, position)` for each of `leaves` that is a tensor.
template <class Leaves, class Visit>
void for_each_tensor(Leaves& leaves, const Visit& visit) {
  for (std::size_t i = 0; i < leaves.size(); ++i) {
    if (auto* tensor = std::get_if<Tensor>(&leaves[i])) visit(*tensor, i);
  }
}

/// Appends those of `leaves` that are tensors to `tensors`.
inline void append_tensors(Tensors& tensors, const detail::Leaves& leaves) {
  for_each_tensor(leaves, [&](const Tensor& tensor, std::size_t) { tensors.push_back(tensor); });
}

/// Those of `leaves` that are tensors.
inline Tensors tensors_of(const detail::Leaves& leaves) {
  Tensors tensors;
  append_tensors(tensors, leaves);
  return tensors;
}

/// `leaves` with `tensors`, in order, in place of its own.
inline detail::Leaves with_tensors(detail::Leaves leaves, std::span<const Tensor> tensors) {
  auto next = tensors.begin();
  for_each_tensor(leaves, [&](Tensor& leaf, std::size_t) { leaf = *next++; });
  return leaves;
}

/// Throws a ValueError with the leaf's path if a tensor in `tree` is empty.
void reject_empty_tensors(const detail::FlatTree& tree, std::string_view root);
/// The same, and a TraceError with the leaf's path if one has escaped from its body.
void reject_unusable_tensors(const detail::FlatTree& tree, std::string_view root);

}  // namespace weft::lazy
