#include "lazy/tree.h"

#include <weft/tree.h>

#include <algorithm>

#include "lazy/borrowed.h"
#include "lazy/pending/evaluate.h"
#include "lazy/pending/twin.h"
#include "lazy/record.h"
#include "lazy/tracing/trace.h"

namespace weft {

using detail::FlatTree;
using detail::Part;

namespace lazy {
namespace {

// A part whose children are being gone through.
struct Ancestor {
  const FlatTree::Entry* entry;
  std::size_t children_seen;
  std::string path;
};

std::string path_of_child(const Ancestor& parent, const FlatTree::Entry& child) {
  switch (parent.entry->part) {
    case Part::fields:
      return fmt::format("{}.{}", parent.path, parent.children_seen);
    case Part::list:
      return fmt::format("{}[{}]", parent.path, parent.children_seen);
    case Part::map:
      return fmt::format("{}[\"{}\"]", parent.path, child.key);
    default:
      return parent.path;
  }
}

std::string path_of_entry(const FlatTree& tree, std::size_t target, std::string_view root) {
  std::vector<Ancestor> ancestors{{&tree.outline.front(), 0, std::string(root)}};
  for (const FlatTree::Entry& entry : std::span(tree.outline).subspan(1, target)) {
    while (ancestors.back().children_seen == ancestors.back().entry->children) ancestors.pop_back();
    std::string path = path_of_child(ancestors.back(), entry);
    ++ancestors.back().children_seen;
    ancestors.push_back({&entry, 0, std::move(path)});
  }
  return ancestors.back().path;
}

// The path to the part at `position` among those from `first` to `last`.
std::string path_among(const FlatTree& tree, Part first, Part last, std::size_t position,
                       std::string_view root) {
  for (std::size_t entry = 0;; ++entry) {
    const Part part = tree.outline[entry].part;
    if (part >= first && part <= last && position-- == 0) return path_of_entry(tree, entry, root);
  }
}

std::string describe(const FlatTree::Entry& entry) {
  switch (entry.part) {
    case Part::tensor:
      return "a Tensor";
    case Part::dim:
      return "a Dim";
    case Part::scalar:
      return "a Scalar";
    case Part::plain:
      return "a plain value";
    case Part::fields:
      return fmt::format("a tuple or struct of {}", entry.children);
    case Part::list:
      return fmt::format("a list of {}", entry.children);
    case Part::optional:
      return entry.children == 0 ? "an empty optional" : "an optional with a value";
    default:
      return fmt::format("a map of {}", entry.children);
  }
}

Tensor with_symbol(const Tensor& tensor, Axis axis, std::string_view name) {
  const Node& node = *usable_node(tensor);
  const int position = normalize_axis(axis, node.type.rank());
  if (node.needs) return tensor;
  ir::Type type = node.type;
  type.shape[position] = ir::make_symbol({.name = std::string(name), .value = type.shape[position].value()});
  if (node.is_live) return make_live(node.loan, type);
  if (const Storage* storage = node.storage()) {
    const NodePtr alias = make_data(std::move(type), *storage);
    alias->backend = node.backend;
    alias->from_borrowed = node.from_borrowed;
    inherit_weakness(*alias, Access::node(tensor));
    return Access::tensor(alias);
  }
  if (!node.is(ir::OpKind::source)) return record_boundary(tensor, std::move(type), node.backend);
  ir::Operation source = node.operation;  // Its sizes end in its shape.
  std::ranges::copy(type.shape, source.sizes.end() - type.rank());
  return record(std::move(source));
}

}  // namespace

std::string leaf_path(const FlatTree& tree, std::size_t position, std::string_view root) {
  return path_among(tree, Part::tensor, Part::scalar, position, root);
}

std::string plain_path(const FlatTree& tree, std::size_t position, std::string_view root) {
  return path_among(tree, Part::plain, Part::plain, position, root);
}

std::string describe_part(const FlatTree& tree, std::size_t entry, std::string_view root) {
  return fmt::format("{} is {}", path_of_entry(tree, entry, root), describe(tree.outline[entry]));
}

std::optional<Difference> find_difference(const FlatTree& first, const FlatTree& second,
                                          std::string_view root) {
  // Outlines that agree so far have the same number of parts to come, so neither is a prefix of the other.
  const auto [a, b] = std::ranges::mismatch(first.outline, second.outline);
  if (a == first.outline.end()) return std::nullopt;
  std::string path = path_of_entry(first, a - first.outline.begin(), root);
  if (a->key == b->key) return Difference{std::move(path), describe(*a), describe(*b)};
  if (const FlatTree::Entry& previous = *(a - 1); previous.part == Part::optional && previous.children == 1)
    return Difference{std::move(path), "alternative " + a->key, "alternative " + b->key};
  return Difference{std::move(path), describe(*a), fmt::format("the key \"{}\"", b->key)};
}

void require_same_plains(const FlatTree& first, const FlatTree& second, std::string_view root,
                         std::string_view change) {
  for (std::size_t i = 0; i < first.plains.size(); ++i) {
    if (!first.plains[i].is_held()) {
      ir::fail<TypeError>("{} has no ==, so nothing tells whether it {}; give it one, or capture it instead",
                          plain_path(first, i, root), change);
    }
    if (first.plains[i] != second.plains[i])
      ir::fail<TypeError>("{} {}, which only a Tensor may", plain_path(first, i, root), change);
  }
}

void reject_empty_tensors(const FlatTree& tree, std::string_view root) {
  for_each_tensor(tree.leaves, [&](const Tensor& tensor, std::size_t position) {
    if (Access::is_empty(tensor))
      ir::fail<ValueError>("{} is an empty tensor", leaf_path(tree, position, root));
  });
}

void reject_unusable_tensors(const FlatTree& tree, std::string_view root) {
  reject_empty_tensors(tree, root);
  for_each_tensor(tree.leaves, [&](const Tensor& tensor, std::size_t position) {
    if (has_escaped(tensor)) reject_escaped(tensor, leaf_path(tree, position, root));
  });
}

}  // namespace lazy

void detail::reject_shared_member() {
  ir::fail<TypeError>(
      "tree_members() lists a member that lies outside its object, so copies would share it; hold "
      "it by value, and not behind a pointer");
}

void detail::check_mapped_trees(std::span<const FlatTree> trees, SourceLine line) {
  const ir::CallSite site("tree_map", line);
  for (std::size_t i = 1; i < trees.size(); ++i) {
    if (const auto difference = lazy::find_difference(trees.front(), trees[i], "tree")) {
      ir::fail<TypeError>("{} is {} in the first tree but {} in tree {}", difference->path, difference->first,
                          difference->second, i + 1);
    }
  }
}

void detail::evaluate_all(const LocatedTensors& all) {
  const ir::CallSite site("eval", all.line);
  lazy::Nodes nodes;
  for (const Tensor& tensor : all.tensors) nodes.push_back(lazy::readable_node(tensor));
  lazy::evaluate(nodes);
}

detail::Leaves detail::make_dynamic(FlatTree tree, Axis axis, std::string_view name) {
  const ir::CallSite site("dynamic", axis.line);
  lazy::reject_empty_tensors(tree, "tree");
  lazy::for_each_tensor(tree.leaves,
                        [&](Tensor& tensor, std::size_t) { tensor = lazy::with_symbol(tensor, axis, name); });
  return std::move(tree.leaves);
}

}  // namespace weft
