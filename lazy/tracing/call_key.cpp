#include "lazy/tracing/call_key.h"

#include <algorithm>

#include "lazy/tree.h"

namespace weft::lazy {
namespace {

constexpr std::string_view all_arguments = "arguments";

std::size_t first_mismatch(const auto& a, const auto& b) {
  return std::ranges::mismatch(a, b).in1 - a.begin();
}

std::string describe_leaf(const CallArguments::Fixed& leaf) {
  std::string text(ir::name(leaf.dtype));
  if (leaf.rank < 0) return text;
  return fmt::format("{}{} of rank {} on {}", leaf.is_weak ? "a weak " : "", text, leaf.rank,
                     leaf.backend->name());
}

}  // namespace

std::string JitCall::name_slot(int slot) const {
  for (std::size_t leaf = 0;; ++leaf) {
    const int rank = arguments.signature[leaf].rank;
    const int slots = rank < 0 ? 1 : rank;
    if (slot < slots)
      return (rank < 0 ? "" : fmt::format("axis {} of ", slot)) + leaf_path(tree, leaf, all_arguments);
    slot -= slots;
  }
}

CallKey::CallKey(const JitCall& call)
    : types_(call.types),
      tree_{call.tree.outline, {}, call.tree.plains},
      signature_(call.arguments.signature),
      host_data_on_(call.arguments.host_data_on) {}

CallKey::Difference CallKey::compare(const JitCall& call) const {
  if (types_ != call.types) return Difference::types;
  if (tree_.outline != call.tree.outline) return Difference::structure;
  if (host_data_on_ != call.arguments.host_data_on) return Difference::device;
  if (signature_ != call.arguments.signature) return Difference::leaf;
  return tree_.plains != call.tree.plains ? Difference::plain_value : Difference::none;
}

std::string CallKey::explain(const JitCall& call) const {
  const Difference difference = compare(call);
  if (const auto found = find_difference(tree_, call.tree, all_arguments))
    return fmt::format("{} changed from {} to {}", found->path, found->first, found->second);
  if (difference == Difference::types) return "the C++ types of the arguments changed";
  if (difference == Difference::device) return "the default device changed";
  if (difference == Difference::leaf) {
    const std::size_t leaf = first_mismatch(signature_, call.arguments.signature);
    return fmt::format("{} changed from {} to {}", leaf_path(call.tree, leaf, all_arguments),
                       describe_leaf(signature_[leaf]), describe_leaf(call.arguments.signature[leaf]));
  }
  return fmt::format("the plain value {} changed, where a Scalar or a Dim could do so freely",
                     plain_path(call.tree, first_mismatch(tree_.plains, call.tree.plains), all_arguments));
}

}  // namespace weft::lazy
