#pragma once

#include <map>
#include <set>

#include "ir/expr.h"
#include "ir/ports.h"

// The gradient of a scan starts from one graph that holds a step and its way back. These decide which loop
// computes each of its values, or whether neither does.
namespace weft::ir::autodiff {

/// The earliest time at which a value of that graph is known.
enum class Phase : std::uint8_t {
  before,    ///< No step changes it.
  forward,   ///< In its step.
  backward,  ///< On the way back, since it depends on a cotangent.
};

/// A step with its way back.
struct Step {
  /// `parameters` gives the phase of each parameter.
  Step(Graph whole, const std::vector<Phase>& parameters);

  /// The phase of `value`.
  [[nodiscard]] Phase phase(Value value) const { return phases[value.id]; }
  /// The graph as the way back sees it, which must not repeat the effects of the way forward.
  [[nodiscard]] Graph way_back() const;

  Graph graph;
  std::vector<Phase> phases;  ///< By id.
};

/// Computes values of one graph in another, from some that are given.
class Excerpt {
 public:
  /// Both must outlive the object.
  Excerpt(Builder& builder, const Graph& graph)
      : builder_(builder), graph_(graph), known_(graph.definitions.size()) {}

  /// Adds a parameter for each of `values`.
  void take(const Values& values);
  /// Adds every node that the parameters suffice for. What is not needed is left as dead code.
  void compute();
  /// What stands for `values`.
  Exprs operator[](const Values& values) const { return items_of(values, known_); }

 private:
  Builder& builder_;
  const Graph& graph_;
  Exprs known_;
};

/// The small parts that `step` reads of large tensors on its way forward.
Values parts_read(const Step& step);

/// The values that the forward loop should stack so that the backward loop can compute `needed` most cheaply.
/// That loop has the `free` values anyway, and recomputes all others.
Values choose_saved(const Step& step, const Values& needed, const Values& free);

/// The most terms that a total adds one after another in f32.
inline constexpr std::int64_t most_narrow_terms = 32;

/// The sums over all steps of some values of a step, such as the cotangents of captured weights. Each is
/// taken apart as far as it is linear. A large product then leaves the loop as one matmul of its stacked
/// operands, and a sum across a batch leaves it so that the items stay independent. The rest is accumulated
/// in carries.
class StepTotals {
 public:
  /// `step` must outlive the object.
  StepTotals(const Step& step, const Values& terms);

  /// The values that the loop must add up.
  [[nodiscard]] const std::set<Value>& accumulated() const { return accumulated_; }
  /// The values that it must stack.
  [[nodiscard]] const std::set<Value>& stacked() const { return stacked_; }

  /// Adds the total of `term` to `builder`. `sums` has those that were accumulated, and gains the others.
  Expr total(Builder& builder, Value term, std::map<Value, Expr>& sums,
             const std::map<Value, Expr>& stacks) const;

 private:
  enum class Way : std::uint8_t { accumulate, zero, product, distribute };

  [[nodiscard]] bool is_deferred_product(const Step& step, const Node& node) const;
  [[nodiscard]] bool commutes_with_sum(const Node& node) const;
  [[nodiscard]] Value beneath_views(Value value) const;
  [[nodiscard]] Expr stack_of(Value value, const std::map<Value, Expr>& stacks) const;
  void plan(Value term);

  const Graph& graph_;
  double largest_parameter_ = 0;  // In elements, among those that vary.
  std::vector<bool> gains_;       // By id: whether anything is won by taking the value apart.
  std::map<Value, Way> ways_;
  std::set<Value> accumulated_;
  std::set<Value> stacked_;
};

}  // namespace weft::ir::autodiff
