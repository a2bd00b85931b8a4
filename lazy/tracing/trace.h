#pragma once

#include <weft/detail/flat_tree.h>

#include <span>

#include "ir/guards.h"
#include "lazy/pending/node.h"

namespace weft::lazy {

/// One call of a user's function with placeholders. Values that depend on them remember it.
struct Body {
  std::uint64_t serial;  ///< Counts from 1, so a body's is greater than those of the bodies around it.
  std::string_view op;   ///< "jit", "scan" and so on.
  SourceLine line;
};

/// Keeps a body open on this thread: ops recorded meanwhile belong to it. Traces nest as scopes do.
class Trace {
 public:
  /// A body as a closed graph.
  struct Closure {
    ir::Graph graph;               ///< Its parameters are the placeholders, and then the captures.
    std::vector<Tensor> captures;  ///< The values from outside that it uses.
  };

  /// Opens a body under the guards of the enclosing one. `op` has static lifetime.
  Trace(std::string_view op, SourceLine line);
  /// Opens an outermost body that will be replayed with other values for `symbols`, under `guards`.
  /// Both outlive it.
  Trace(std::string_view op, SourceLine line, ir::Guards& guards, std::span<const ir::Symbol> symbols);
  ~Trace();
  Trace(const Trace&) = delete;
  Trace& operator=(const Trace&) = delete;

  /// While one lives no body is open on this thread, so that an unrelated outermost one may be traced.
  class Pause {
   public:
    Pause() noexcept : paused_(std::exchange(innermost, nullptr)) {}
    ~Pause() { innermost = paused_; }
    Pause(const Pause&) = delete;
    Pause& operator=(const Pause&) = delete;

   private:
    const Trace* paused_;
  };

  /// The innermost trace that is open on this thread, or null.
  static const Trace* current() noexcept { return innermost; }

  /// Notes that the open trace has recorded an op. Too many, with those of all bodies that it is in or holds,
  /// are a LimitError.
  static void count_op();

  /// What answers questions about sizes in this body.
  [[nodiscard]] ir::Guards& guards() const { return *guards_; }
  /// The body's serial.
  [[nodiscard]] std::uint64_t serial() const { return body_->serial; }
  /// Whether `size` may differ when the body is replayed.
  [[nodiscard]] bool varies(const ir::Size& size) const;
  /// The body on whose symbols `operation` depends, or null.
  [[nodiscard]] std::shared_ptr<const Body> body_needed_by(const ir::Operation& operation) const;
  /// Whether `body` is this one or encloses it.
  [[nodiscard]] bool is_inside(const Body& body) const;

  /// Adds a parameter that stands for a value on `backend`.
  Tensor add_placeholder(ir::Type type, jit::Backend* backend);
  /// `leaves` with a new placeholder for each tensor.
  detail::Leaves add_placeholders(detail::Leaves leaves);
  /// The graph from the placeholders to `results`. Its captures begin with `shared`, even if it uses none
  /// of those.
  [[nodiscard]] Closure close(std::span<const Tensor> results, std::span<const Tensor> shared = {}) const;

 private:
  static constinit thread_local const Trace* innermost;

  const Trace* outer_;
  std::shared_ptr<const Body> body_;
  ir::Guards* guards_;
  std::span<const ir::Symbol> symbols_;  // Those of the outermost trace.
  std::vector<NodePtr> placeholders_;
};

/// Whether `tensor` depends on the arguments of a body that is not open on this thread.
bool has_escaped(const Tensor& tensor);
/// Throws the TraceError for such a tensor, which it calls `name`.
[[noreturn]] void reject_escaped(const Tensor& tensor, std::string_view name);
/// The same, and calls it by its type.
[[noreturn]] void reject_escaped(const Tensor& tensor);
/// The node of `tensor`, for use as an operand. One that escaped from its body is a TraceError.
inline const NodePtr& usable_node(const Tensor& tensor) {
  const NodePtr& node = Access::node(tensor);
  if (node->needs && has_escaped(tensor)) reject_escaped(tensor);
  return node;
}
/// The node of `tensor`, for evaluation. One that depends on the arguments of any body is a TraceError.
const NodePtr& readable_node(const Tensor& tensor);

}  // namespace weft::lazy
