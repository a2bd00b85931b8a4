#pragma once

#include <algorithm>
#include <unordered_map>

#include "lazy/record.h"
#include "lazy/tracing/trace.h"

// A jitted function runs on every call, so that it sees what it captures. A tape makes that cheap. It lists
// the steps of the last call, and a step that is taken again gets the nodes that it made then: nothing is
// inferred, allocated or transformed. At the first step that differs, recording simply goes on from there.
//
// A tensor from outside enters through a *port*, a boundary that is given a new operand in each call. So the
// tape's nodes always stand for the current values, and a new weight is no difference.
namespace weft::lazy {

/// What a step gave.
struct Made {
  Tensors tensors{};
  std::shared_ptr<void> object{};
};
/// Takes a step on the given operands.
using Maker = FunctionRef<Made(std::span<const Tensor>)>;

/// One thread at a time uses it, between start() and stop().
class Tape {
 public:
  /// What a step does. A `block` records any number of ops.
  enum class Kind : std::uint8_t { op, number, body, placeholder, closure, block, graph };

  Tape() { clear(); }

  /// The tape of the trace that is open on this thread, or null.
  static Tape* current() noexcept {
    const Trace* trace = Trace::current();
    return trace != nullptr ? trace->tape() : nullptr;
  }

  /// What Node::tape holds for its nodes.
  [[nodiscard]] std::uint64_t number() const { return number_; }
  /// Whether it has no steps.
  [[nodiscard]] bool empty() const { return steps_.empty(); }
  /// Forgets the steps, at any time. Nodes that something else holds live on, with their ports as they are.
  void clear();

  /// Goes back to the first step.
  void start();
  /// Passes over the next `count` steps, whose results the caller has kept.
  void skip(std::size_t count) { next_ += count; }
  /// Lets go of what came from outside. If a node has been evaluated, or has escaped beyond the `kept`
  /// references of the caller's, it clears the tape.
  void stop(std::int64_t kept);

  /// What the next step made, if that is of this `kind`, has these `operands` and a label that `fits`.
  const Made* follow(Kind kind, const auto& operands, const auto& fits) {
    if (next_ == steps_.size()) return nullptr;
    const Step& step = steps_[next_];
    if (step.kind != kind || step.operands.size() != std::size(operands) || !fits(step.label)) return nullptr;
    const NodePtr* expected = step.operands.begin();
    for (const Tensor& operand : operands) {
      const NodePtr& node = Access::node(operand);
      if (node != *expected && !plug(node, **expected)) return nullptr;
      ++expected;
    }
    ++next_;
    if (!step.effects.empty()) repeat_effects(step);
    return &step.made;
  }
  /// Drops the steps that are left, and takes a new one. Those that `make` takes are part of it.
  Made add(Kind kind, ir::Operation label, std::span<const Tensor> operands, Maker make);
  /// Takes a node that has just been recorded, if a step is making it.
  void adopt(const NodePtr& node);

  /// Notes the next number of the call, and says whether it has had another value in an earlier one. Such a
  /// number should come from outside.
  bool changes(ir::Literal number) {
    if (depth_ > 0) return false;
    const Number current{number, ir::CallSite::line().line};
    if (next_number_ == numbers_.size()) numbers_.push_back(current);
    Number& known = numbers_[next_number_++];
    if (known.line != current.line || known.first.dtype != number.dtype) known = current;
    if (!known.changes && known.first.bits != number.bits) note_change(known, number);
    return known.changes;
  }
  /// Which number has begun to change in this call, in words; empty if none has.
  [[nodiscard]] const std::string& new_change() const { return new_change_; }
  /// The tensor behind `input`, if that is a port; otherwise itself.
  [[nodiscard]] Tensor outside(const Tensor& input) const;

 private:
  struct Step {
    Kind kind;
    ir::Operation label;
    Nodes operands;
    Made made{};
    std::size_t nodes_end = 0;
    std::vector<NodePtr> effects{};  // Those that it added to the open trace.
  };
  struct Port {
    NodePtr node;
    NodePtr source;  // Null between calls.
  };
  struct Number {
    ir::Literal first;
    std::int32_t line;
    bool changes = false;
  };

  static void repeat_effects(const Step& step);
  bool plug(const NodePtr& source, Node& port);
  void note_change(Number& known, ir::Literal now);
  void diverge();
  [[nodiscard]] bool is_mostly_dead() const;
  NodePtr admit(const Tensor& operand);
  [[nodiscard]] std::int64_t count_own_references() const;
  [[nodiscard]] std::optional<std::int64_t> count_references() const;

  std::uint64_t number_ = 0;
  std::vector<Step> steps_;
  std::vector<NodePtr> nodes_;  // All but the ports, in order.
  std::vector<Port> ports_;     // A port's position is its place here.
  std::int64_t own_references_ = 0;
  std::vector<Number> numbers_;  // These outlive the steps.

  // Of the current call.
  std::size_t next_ = 0;
  std::size_t next_number_ = 0;
  int depth_ = 0;  // Of steps that are being made.
  bool has_diverged_ = false;
  bool can_repeat_ = true;
  std::string new_change_;
  std::unordered_map<const Node*, int> port_of_;  // Once it has diverged.
};

/// Behind once().
Made take_once(Tape* tape, Tape::Kind kind, std::span<const ir::Size> options,
               std::span<const Tensor> operands, Maker make);

/// `make(operands)`, with copies in place of live operands. If there is a `tape` it is one step, and so must
/// give the same for the same `options` and operands after the same earlier steps. `use` gets the result.
auto once(Tape* tape, Tape::Kind kind, std::span<const ir::Size> options, std::span<const Tensor> operands,
          Maker make, const auto& use) {
  const auto fits = [&](const ir::Operation& label) { return std::ranges::equal(label.sizes, options); };
  const Made* made = tape != nullptr ? tape->follow(kind, operands, fits) : nullptr;
  return made != nullptr ? use(*made) : use(take_once(tape, kind, options, operands, make));
}

/// The same for a step that records ops, on the current tape.
Tensors record_once(std::span<const ir::Size> options, std::span<const Tensor> operands,
                    FunctionRef<Tensors(std::span<const Tensor>)> record_ops);

}  // namespace weft::lazy
