#pragma once

#include <weft/detail/flat_tree.h>

#include <optional>
#include <span>
#include <vector>

#include "ir/size/guards.h"
#include "lazy/pending/node.h"
#include "lazy/record.h"

namespace weft::lazy {

class Tape;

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
    std::shared_ptr<ir::Graph> graph;  ///< Its parameters are the placeholders, and then the captures.
    Tensors captures;                  ///< The values from outside that it uses.

    /// The graph, which is copied only if a tape has it too.
    [[nodiscard]] ir::Graph take() { return graph.use_count() == 1 ? ir::Graph(std::move(*graph)) : *graph; }
  };

  /// Opens a body under the guards of the enclosing one. `op` has static lifetime.
  Trace(std::string_view op, SourceLine line);
  /// Opens an outermost body that will be replayed with other values for `symbols`, under `guards`.
  /// It and the bodies inside it record on `tape`, if there is one. All three outlive it.
  Trace(std::string_view op, SourceLine line, ir::Guards& guards, std::span<const ir::Symbol> symbols,
        Tape* tape = nullptr);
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
  /// What it records on, or null.
  [[nodiscard]] Tape* tape() const { return tape_; }
  /// The body's serial.
  [[nodiscard]] std::uint64_t serial() const { return body_->serial; }
  /// Whether `size` may differ when the body is replayed.
  [[nodiscard]] bool varies(const ir::Size& size) const;
  /// The body on whose symbols `operation` depends, or null.
  [[nodiscard]] std::shared_ptr<const Body> body_needed_by(const ir::Operation& operation) const;
  /// Whether `body` is this one or encloses it.
  [[nodiscard]] bool is_inside(const Body& body) const;

  /// Adds a parameter that stands for a value on `backend`.
  Tensor add_placeholder(DType dtype, std::span<const ir::Size> shape = {}, jit::Backend* backend = nullptr,
                         bool is_weak = false);
  /// The same for a part of `whole` that has `shape`.
  Tensor add_placeholder(const Tensor& whole, std::span<const ir::Size> shape);
  /// Adds a placeholder that an earlier call made on the same tape.
  void add_again(const NodePtr& placeholder) { placeholders_.push_back(Access::tensor(placeholder)); }
  /// `leaves` with a new placeholder for each tensor.
  detail::Leaves add_placeholders(detail::Leaves leaves);
  /// Which of the placeholders are weak.
  [[nodiscard]] ir::Weaknesses weak_placeholders() const;
  /// Notes a node that has an effect, and so belongs to the body even if no result needs it.
  void add_effect(NodePtr node) const { effects_.push_back(std::move(node)); }
  /// Those nodes, in the order of their recording.
  [[nodiscard]] std::span<const NodePtr> effects() const { return effects_; }
  /// The body, for a node that can have no value outside it.
  [[nodiscard]] const std::shared_ptr<const Body>& body() const { return body_; }
  /// The graph from the placeholders to `results`, with all effects or only the `chosen` ones. Its captures
  /// begin with `shared`, even if it uses none of those.
  [[nodiscard]] Closure close(std::span<const Tensor> results, std::span<const Tensor> shared = {},
                              std::optional<std::span<const NodePtr>> chosen = {}) const;

 private:
  static constinit thread_local const Trace* innermost;

  void open(std::string_view op, SourceLine line);

  const Trace* outer_ = innermost;
  std::shared_ptr<const Body> body_;
  ir::Guards* guards_;
  std::span<const ir::Symbol> symbols_;  // Those of the outermost trace.
  Tape* tape_;
  Tensors placeholders_;
  mutable std::vector<NodePtr> effects_;  // Ops know the open trace only as a constant.
};

/// Whether `size` may differ when the trace that is open on this thread, if any, is replayed.
inline bool varies(const ir::Size& size) {
  return Trace::current() != nullptr && Trace::current()->varies(size);
}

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
