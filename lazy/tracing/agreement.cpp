#include "lazy/tracing/agreement.h"

#include "ir/infer.h"
#include "lazy/pending/node.h"
#include "lazy/record.h"
#include "lazy/tracing/trace.h"
#include "lazy/tree.h"

namespace weft::lazy {
namespace {

// How errors speak of the two trees.
struct Wording {
  std::string_view root;
  std::string_view first;   // Before what the first tree has.
  std::string_view second;  // Before what the second has.
  std::string_view rule;    // Before "structure", "type" or "shape".
  std::string_view change;  // What a member that is no tensor must not do. If empty, it may.
};

bool same_number(const detail::Leaf& a, const detail::Leaf& b) {
  if (const Dim* size = std::get_if<Dim>(&a)) return *size == std::get<Dim>(b);
  const auto& x = std::get<Scalar>(a);
  const auto& y = std::get<Scalar>(b);
  return x.dtype() == y.dtype() && Access::computed(x) == Access::computed(y) &&
         Access::bits(x) == Access::bits(y);
}

template <class E>
[[noreturn]] void reject_difference(const Difference& difference, std::string_view aspect,
                                    const Wording& words) {
  ir::fail<E>("{} {} {} but {} {}; {} {}", difference.path, words.first, difference.first, words.second,
              difference.second, words.rule, aspect);
}

void check_agreement(const detail::FlatTree& first, const detail::FlatTree& second, const Wording& words) {
  if (const auto difference = find_difference(first, second, words.root))
    reject_difference<TypeError>(*difference, "structure", words);
  reject_unusable_tensors(first, words.root);
  reject_unusable_tensors(second, words.root);
  if (!words.change.empty()) require_same_plains(first, second, words.root, words.change);
  for (std::size_t i = 0; i < first.leaves.size(); ++i) {
    if (!std::holds_alternative<Tensor>(first.leaves[i])) {
      if (words.change.empty() || same_number(first.leaves[i], second.leaves[i])) continue;
      ir::fail<TypeError>("{} {}, which only a Tensor may", leaf_path(first, i, words.root), words.change);
    }
    const ir::Type& a = type_of(std::get<Tensor>(first.leaves[i]));
    const ir::Type& b = type_of(std::get<Tensor>(second.leaves[i]));
    const auto types = [&] {
      return Difference{leaf_path(first, i, words.root), ir::describe(a), ir::describe(b)};
    };
    if (a.dtype != b.dtype) reject_difference<TypeError>(types(), "type", words);
    if (!ir::same_shape(a.shape, b.shape, guards())) reject_difference<ShapeError>(types(), "shape", words);
  }
}

// Visits the pairs of floats of which one is weak, unless a check is about to refuse the trees.
template <class First, class Second, class Visit>
void for_each_weak_pair(First& first, Second& second, const Visit& visit) {
  if (first.outline != second.outline) return;
  const auto is_float = [](const Tensor& leaf) {
    return !Access::is_empty(leaf) && ir::is_inexact(type_of(leaf).dtype) && !has_escaped(leaf);
  };
  for_each_tensor(first.leaves, [&](auto& a, std::size_t position) {
    auto& b = std::get<Tensor>(second.leaves[position]);
    if (is_float(a) && is_float(b) && (is_weak(a) || is_weak(b))) visit(a, b, position);
  });
}

}  // namespace

void adopt_types(detail::FlatTree& tree, const detail::FlatTree& model) {
  for_each_weak_pair(tree, model, [](Tensor& own, const Tensor& other, std::size_t) {
    own = adopt_type(own, other.dtype());
  });
}

void match_types(detail::FlatTree& yes, detail::FlatTree& no) {
  for_each_weak_pair(yes, no, [](Tensor& a, Tensor& b, std::size_t) { match_types(a, b); });
}

bool Carry::keeps_types(detail::FlatTree& next) {
  // Otherwise a weak f32 was treated as any other would have been, and one trace is enough.
  const bool weakness_showed = std::exchange(narrowings_, weak_narrowings()) != weak_narrowings();
  for_each_weak_pair(tree(), next, [&](const Tensor& before, const Tensor& after, std::size_t leaf) {
    if (!is_weak(before)) return;
    DType dtype = is_weak(after) ? promote(before.dtype(), after.dtype()) : working_type(after.dtype());
    if (ir::is_complex(before.dtype())) dtype = ir::complex_type(dtype);
    if (dtype != before.dtype() || (weakness_showed && !is_weak(after)))
      changes_.push_back({leaf, dtype, is_weak(after)});
  });
  if (changes_.empty()) adopt_types(next, tree());
  return changes_.empty();
}

void Carry::change_types() {
  if (!changed_) tree_ = (changed_ = std::make_unique<detail::FlatTree>(tree())).get();
  for (const auto [position, dtype, stays_weak] : std::exchange(changes_, {})) {
    auto& leaf = std::get<Tensor>(changed_->leaves[position]);
    leaf = convert_operand(leaf, dtype, stays_weak);
  }
}

void check_carry(const detail::FlatTree& before, const detail::FlatTree& after) {
  check_agreement(before, after,
                  {"carry", "enters as", "leaves as", "a carry must keep its", "changes in the body"});
}

void check_combined(const detail::FlatTree& operand, const detail::FlatTree& result) {
  check_agreement(
      operand, result,
      {"xs", "enters the combine as", "leaves as", "a combine must keep its", "changes in the combine"});
}

void check_branches(const detail::FlatTree& yes, const detail::FlatTree& no,
                    std::optional<std::pair<std::size_t, std::size_t>> numbers) {
  const std::string first =
      numbers ? fmt::format("leaves branch {} as", numbers->first) : "leaves the first branch as";
  const std::string second = numbers ? fmt::format("branch {} as", numbers->second) : "the second as";
  check_agreement(yes, no, {"result", first, second, "both must give one", "differs between the branches"});
}

void check_derivative(const detail::FlatTree& tree, std::string_view root, const detail::FlatTree& derivative,
                      std::string_view role) {
  reject_unusable_tensors(derivative, role);
  const std::string its = fmt::format("its {} is", role);
  check_agreement(tree, derivative, {root, "is", its, "the two must have one", {}});
}

}  // namespace weft::lazy
