// A Jacobian is a vmap of a jvp or of a pullback, over the positions of all elements on the side that is
// seeded.
#include <weft/create.h>
#include <weft/jacobian.h>
#include <weft/vmap.h>

#include "lazy/ops/views.h"
#include "lazy/transforms/vectors.h"
#include "lazy/tree.h"

namespace weft::lazy {
namespace {

using detail::FlatTree;
using detail::Leaves;

// Why the seeded side cannot be complex. hessian has no options.
const char* complex_seed_cause(std::string_view root) {
  if (ir::CallSite::name() == "hessian")
    return "the argument and the result must be real; take the real and imaginary parts";
  return root == "x" ? "forward mode needs a real argument; pass its real and imaginary parts, or "
                       "{.holomorphic = true} if the function is so"
                     : "reverse mode needs a real result; use JacobianMode::forward for a real argument, or "
                       "{.holomorphic = true} if the function is so";
}

void check_jacobian_side(const FlatTree& tree, std::string_view root, bool is_seeded, bool holomorphic) {
  reject_unusable_tensors(tree, root);
  if (tensors_of(tree.leaves).empty()) ir::fail<ValueError>("{} holds no tensor", root);
  for_each_tensor(tree.leaves, [&](const Tensor& leaf, std::size_t position) {
    const bool is_complex = ir::is_complex(leaf.dtype());
    const char* cause = !ir::is_inexact(leaf.dtype()) ? "only floats have derivatives"
                        : holomorphic && !is_complex  ? "a holomorphic function has only complex tensors"
                        : !holomorphic && is_complex && is_seeded ? complex_seed_cause(root)
                                                                  : nullptr;
    if (cause != nullptr)
      ir::fail<TypeError>("{} is {}, but {}", leaf_path(tree, position, root), ir::describe(type_of(leaf)),
                          cause);
  });
}

// What `derive` makes of each basis vector of `seeded`, along a new axis 0.
std::vector<Tensor> over_basis(std::string_view name, const FlatTree& seeded,
                               FunctionRef<Leaves(const FlatTree&)> derive, SourceLine line) {
  const Tensors like = tensors_of(seeded.leaves);
  const auto at = [&](const Tensor& position) {
    FlatTree seed = seeded;
    {
      const ir::CallSite site(name, line);
      seed.leaves = with_tensors(seed.leaves, basis_vector(like, position));
    }
    const Tensors derivative = tensors_of(derive(seed));
    return std::vector<Tensor>(derivative.begin(), derivative.end());
  };
  // An i32 fills as many lanes as an f32. The work is quadratic, so no Jacobian outgrows it.
  return vmap(at, {}, line)(arange(element_total(like), i32, line));
}

// `stacked`, cut along axis 0 into a block for each of `seeded`, whose axes come first or last.
Tensors blocks_of(const Tensor& stacked, const Tensors& seeded, bool come_first) {
  const ir::Shape own(type_of(stacked).shape.begin() + 1, type_of(stacked).shape.end());
  Tensors blocks;
  ir::Size start = 0;
  for (const Tensor& leaf : seeded) {
    const ir::Type& type = type_of(leaf);
    const Tensor part = narrow(stacked, 0, std::exchange(start, start + type.elements()), type.elements());
    ir::Shape shape = own;
    shape.insert(come_first ? shape.begin() : shape.end(), type.shape.begin(), type.shape.end());
    blocks.push_back(reshape_to(come_first ? part : move_to_end(part, {0}), std::move(shape)));
  }
  return blocks;
}

}  // namespace
}  // namespace weft::lazy

namespace weft::detail {

std::vector<Leaves> record_jacobian(std::string_view name, const TreeFunction& function, const FlatTree& x,
                                    JacobianOptions options, SourceLine line) {
  const bool is_forward = options.mode == JacobianMode::forward;
  const auto check = [&](const FlatTree& tree, std::string_view root, bool is_seeded) {
    const ir::CallSite site(name, line);
    lazy::check_jacobian_side(tree, root, is_seeded, options.holomorphic);
  };
  check(x, "x", is_forward);
  FlatTree result;
  const auto checked = [&](const Leaves& leaves) {
    check(result = function(leaves), "result", !is_forward);
    return result;
  };

  std::vector<Tensor> stacks;
  if (is_forward) {
    const auto column = [&](const FlatTree& tangent) {
      return record_jvp(checked, x, tangent, line).derivative;
    };
    stacks = lazy::over_basis(name, x, column, line);
  } else {
    const Linearised linearised = record_vjp(checked, x, line);
    result.leaves = linearised.result;
    stacks = lazy::over_basis(
        name, result, [&](const FlatTree& seed) { return linearised.pullback(seed, line); }, line);
  }

  const ir::CallSite site(name, line);
  const lazy::Tensors seeded = lazy::tensors_of(is_forward ? x.leaves : result.leaves);
  std::vector<lazy::Tensors> rows(is_forward ? stacks.size() : seeded.size());
  for (std::size_t i = 0; i < stacks.size(); ++i) {
    const lazy::Tensors blocks = lazy::blocks_of(stacks[i], seeded, !is_forward);
    for (std::size_t j = 0; j < blocks.size(); ++j) rows[is_forward ? i : j].push_back(blocks[j]);
  }
  std::vector<Leaves> trees;
  trees.reserve(rows.size());
  for (const lazy::Tensors& row : rows) trees.push_back(lazy::with_tensors(x.leaves, row));
  return trees;
}

}  // namespace weft::detail
