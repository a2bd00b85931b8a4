#pragma once

#include <weft/detail/flat_tree.h>
#include <weft/from_host.h>

// A tree is a leaf (Tensor, Dim, Scalar), or a pair, tuple, array, vector, deque, list, optional, variant,
// map, unordered_map or plain struct of trees. A map's keys are strings, integers or enums. A plain struct
// has at most 24 members, none of them a C array, and no base class. Any other class becomes a tree by a
// public `auto tree_members() { return std::tie(/* every member */); }`.
//
// Any other member is a plain value. One whose type may hide a tensor does not compile, unless
// `weft::is_plain<Type>` is specialised as true.
//
// Errors name a leaf by its path, such as carry.1["p"][2]. A struct's members go by their positions.
namespace weft {

namespace detail {

/// Throws TypeError unless all `trees` have the structure of the first.
void check_mapped_trees(std::span<const FlatTree> trees, SourceLine line);
/// Behind eval.
void evaluate_all(const LocatedTensors& all);
/// The leaves of `tree`, each tensor with a new symbol along `axis`.
Leaves make_dynamic(FlatTree tree, Axis axis, std::string_view name);

/// Behind tree_map. `I` counts all the trees.
template <std::size_t... I, class F, class Tree, class... Trees>
Tree map_tensors(std::index_sequence<I...> /*positions*/, SourceLine line, F& on_tensors, const Tree& tree,
                 const Trees&... others) {
  std::array<FlatTree, sizeof...(I)> flat{flatten(tree), flatten(others)...};
  check_mapped_trees(flat, line);
  Leaves& leaves = flat.front().leaves;
  for (std::size_t i = 0; i < leaves.size(); ++i) {
    if (Tensor* mapped = std::get_if<Tensor>(&leaves[i])) {
      *mapped = on_tensors(std::get<Tensor>(std::as_const(flat[I].leaves[i]))...);
    }
  }
  return with_leaves(tree, leaves);
}

}  // namespace detail

/// `tree` with each tensor replaced by `on_tensors` of it and of its counterparts in `others`, which must
/// have the same structure. All else is copied from `tree`.
template <class F, class Tree, class... Trees>
  requires(sizeof...(Trees) != 1)
Tree tree_map(F on_tensors, const Tree& tree, const Trees&... others) {
  return detail::map_tensors(std::index_sequence_for<Tree, Trees...>(), {}, on_tensors, tree, others...);
}
/// The same for two trees, where the caller's line can follow them.
template <class F, class Tree, class Other>
Tree tree_map(F on_tensors, const Tree& tree, const Other& other,
              detail::Caller caller = SourceLine::current()) {
  return detail::map_tensors(std::index_sequence<0, 1>(), caller.line, on_tensors, tree, other);
}

/// Evaluates every tensor in the trees, as one graph for each device, and returns when that is done.
template <class... Trees>
void eval(detail::LocatedTensors first, const Trees&... others) {
  (first.add(others), ...);
  detail::evaluate_all(first);
}

/// The same data, with each tensor's size along `axis` a symbol of its own: one compile then serves every
/// size. `name` is a label for dumps and errors, and never implies that two sizes are equal.
///
/// A tensor that is still to be computed will be so in a graph of its own. One that depends on a body's
/// arguments is returned as it is: mark the arguments instead.
template <class Tree>
Tree dynamic(const Tree& tree, Axis axis, std::string_view name) {
  return detail::with_leaves(tree, detail::make_dynamic(detail::flatten(tree), axis, name));
}

}  // namespace weft
