#pragma once

#include <functional>
#include <map>

#include "ir/builder.h"

// How the elementwise ops around a loop move into it, where each computes one slice at a time.
namespace weft::jit {

/// A value, and its axis that the steps of a loop go along.
struct Sequence {
  ir::Value value;
  int axis;
  friend auto operator<=>(const Sequence&, const Sequence&) = default;
};

/// Whether `value` is a constant of rank 0, which a step makes for itself.
bool is_number(const ir::Graph& graph, ir::Value value);
/// The axis of `operand` that broadcasting pairs with the steps of `result`; negative if it has none.
int aligned_axis(const ir::Graph& graph, const Sequence& result, ir::Value operand);
/// Whether an elementwise op makes `result`, and runs as well slice by slice as over all steps at once.
bool is_worth_slicing(const ir::Graph& graph, const Sequence& result);

/// The values worth slicing that serve only to make `sequences`, each after those that it reads. `uses` are
/// the graph's use counts. A value that `is_taken` is left out.
std::vector<Sequence> producers_of(const ir::Graph& graph, const std::vector<int>& uses,
                                   const std::vector<Sequence>& sequences,
                                   const std::function<bool(ir::Value)>& is_taken = {});

/// The body of a loop, and what it reads of the graph that holds the loop.
struct SlicedStep {
  ir::Graph body;  ///< Takes its own parameters, then slices of the inputs, then the captures.
  std::vector<Sequence> inputs;
  ir::Values captures;
};

/// Builds a SlicedStep.
class StepBuilder {
 public:
  /// `outer` holds the loop. It must outlive the builder, as must `guards`.
  StepBuilder(const ir::Graph& outer, ir::Guards& guards) : outer_(outer), body_(guards) {}

  /// For ops of the step's own.
  ir::Builder& body() { return body_; }
  /// Adds a parameter that comes before the inputs.
  ir::Value parameter(ir::Type type) { return own_.emplace_back(body_.parameter(std::move(type))); }
  /// Adds `value` to the captures, and returns its parameter.
  ir::Value capture(ir::Value value);
  /// The step's slice of `sequence`, which becomes an input unless the step computes it.
  ir::Value slice_of(const Sequence& sequence);
  /// Says that the step computes its slice of `sequence`, as `slice`.
  void define(const Sequence& sequence, ir::Value slice) { slices_[sequence] = slice; }
  /// Computes the step's slice of `result`, which an elementwise op makes.
  void compute(const Sequence& result);

  /// The finished step.
  SlicedStep finish(ir::Values results) &&;

 private:
  ir::Value steady(const Sequence& result, ir::Value operand);

  const ir::Graph& outer_;
  ir::Builder body_;
  SlicedStep step_;
  std::map<Sequence, ir::Value> slices_;
  ir::Values own_;  // These three are the parameters.
  ir::Values inputs_;
  ir::Values captures_;
};

}  // namespace weft::jit
