#pragma once

#include <weft/detail/flat_tree.h>

#include "lazy/ops/promote.h"

// Where either of two trees may take one place at run time, they may differ only in the values of their
// tensors. The errors name the first leaf that does otherwise.
namespace weft::lazy {

/// Checks the carry that leaves a body against the one that entered it.
void check_carry(const detail::FlatTree& before, const detail::FlatTree& after);
/// Checks what the combine of an associative_scan returns against its operands.
void check_combined(const detail::FlatTree& operand, const detail::FlatTree& result);
/// Checks the results of two branches of a cond against each other. Errors call those by their `numbers`, if
/// any.
void check_branches(const detail::FlatTree& yes, const detail::FlatTree& no,
                    std::optional<std::pair<std::size_t, std::size_t>> numbers = {});
/// Checks a tangent, a cotangent or a gradient, which errors call `role`, against the tree that it belongs
/// to.
void check_derivative(const detail::FlatTree& tree, std::string_view root, const detail::FlatTree& derivative,
                      std::string_view role);

/// Converts each weak float of `tree` to the type of its counterpart in `model`.
void adopt_types(detail::FlatTree& tree, const detail::FlatTree& model);
/// Converts the weak floats of two branches' results to the type in which they meet their counterparts.
void match_types(detail::FlatTree& yes, detail::FlatTree& no);

/// What a loop starts from. A weak float in it takes the type that the body gives it, but never a half. The
/// body must then be traced again, since it has seen another type.
class Carry {
 public:
  /// `init` must outlive it.
  explicit Carry(const detail::FlatTree& init) : tree_(&init) {}

  /// The carry, as it is by now.
  [[nodiscard]] const detail::FlatTree& tree() const { return *tree_; }
  /// Inside the body: whether `next` leaves the carry's types as they are. If so, its own weak floats adopt
  /// them.
  bool keeps_types(detail::FlatTree& next);
  /// Calls `trace`, which gives nothing if the types were not kept, until they are.
  template <class Attempt>
  auto settle(std::string_view op, SourceLine line, const Attempt& trace) {
    while (true) {
      if (auto traced = trace()) return std::move(*traced);
      const ir::CallSite site(op, line);
      change_types();
    }
  }

 private:
  struct Change {
    std::size_t leaf;
    DType dtype;
    bool is_weak;
  };

  void change_types();

  const detail::FlatTree* tree_;
  std::unique_ptr<detail::FlatTree> changed_;
  std::vector<Change> changes_;
  std::uint64_t narrowings_ = weak_narrowings();
};

}  // namespace weft::lazy
