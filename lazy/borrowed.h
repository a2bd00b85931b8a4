#pragma once

#include "lazy/pending/node.h"

// The user may change borrowed memory between any two calls. So a *live* node, which shows it, is never an
// operand: an op gets a copy of the elements as they are now, and a call runs at once.
namespace weft::lazy {

/// Elements in the user's memory. The node that holds this gives their type.
struct Loan {
  const std::byte* first;
  std::vector<std::int64_t> strides;  ///< In elements.
  std::shared_ptr<const void> owner;
  jit::Backend* backend;                      ///< The device that they count as being on.
  mutable std::weak_ptr<Node> latest_copy{};  ///< Under the lock. Ops share it while the memory is the same.
};

/// Whether `tensor` shows the user's memory as it changes.
inline bool is_live(const Tensor& tensor) { return Access::node(tensor)->is_live; }

/// The strides of a dense, row-major `type`.
std::vector<std::int64_t> dense_strides(const ir::Type& type);

/// The live tensor of `type` for `loan`. It copies nothing.
Tensor make_live(std::shared_ptr<const Loan> loan, const ir::Type& type);
/// A tensor that reads the memory of the loan of `node` when it is evaluated, and is not live.
Tensor read_late(const NodePtr& node);

/// `tensor` or, if that is live, a copy of it.
Tensor as_it_is_now(const Tensor& tensor);
/// A copy of only what an Op::slice with a result of `type` shows of the live `node`.
Tensor copy_slice(const Node& node, const ir::Operation& slice, const ir::Type& type);
/// The result of an op that changes nothing: `tensor`, but for borrowed memory a pending op like any other.
Tensor unchanged(const Tensor& tensor);

/// The current elements of the live `node`, dense and in host memory.
jit::Buffer read_loan(const Node& node);

}  // namespace weft::lazy
