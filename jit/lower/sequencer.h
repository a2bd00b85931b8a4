#pragma once

#include "jit/fusion/fusion.h"
#include "jit/lower/place.h"

namespace weft::jit {

/// Puts the units of a graph in order and gives each stored value a place. A plan and a kernel with a loop
/// in it do this alike, and differ in what a step is, which a subclass says.
class Sequencer {
 public:
  /// `machine` outlives it.
  explicit Sequencer(const Machine& machine) : machine_(machine) {}
  virtual ~Sequencer() = default;

  /// Emits the steps that compute the results of `graph` from its parameters, into the places given. A
  /// result that lies in a parameter's memory stays there.
  void sequence(const ir::Graph& graph, std::span<const Place> parameters, std::span<const Place> results);
  /// Emits a loop or a cond, which is a node of `graph`, around the steps of its regions.
  void sequence_control(const ir::Graph& graph, const ir::Node& node, const PlaceOf& place_of);

 protected:
  /// Emits some steps.
  using Steps = std::function<void()>;

  /// What it plans for.
  [[nodiscard]] const Machine& machine() const { return machine_; }

  /// Room for a tensor.
  virtual Place allocate(const ir::Type& type) = 0;
  /// Whether a tensor this small lives in registers, where a copy is free.
  [[nodiscard]] virtual bool fits_registers(const ir::Type& type) const = 0;
  /// Whether each lane runs the steps for an item of its own.
  [[nodiscard]] virtual bool is_in_lanes() const { return false; }

  /// Emits a copy of one tensor.
  virtual void emit_copy(const Place& to, const Place& from, const ir::Type& type) = 0;
  /// Emits a loop of `counter` up to `steps`.
  virtual void emit_repeat(const ir::Symbol& counter, const ir::Size& steps, const Steps& body) = 0;
  /// Emits a loop that runs while the bool at `go` is true. Afterwards `counter` is the number of steps.
  virtual void emit_while(const ir::Symbol& counter, const Place& go, const Steps& body) = 0;
  /// Emits a choice by the bool at `predicate`.
  virtual void emit_branch(const Place& predicate, const Steps& yes, const Steps& no) = 0;
  /// Emits a group of nests.
  virtual void emit(const ir::Graph& graph, const Group& group, const PlaceOf& place_of) = 0;
  /// Emits a loop, a cond, a map or a library call.
  virtual void emit(const ir::Graph& graph, const ControlOp& control, const PlaceOf& place_of) = 0;

 private:
  class LoopSequence;

  const Machine& machine_;
};

/// Where each operand of a loop, a cond or a map lies. One that is donated is reached through its result.
std::vector<Place> operand_places(const ir::Graph& graph, const ir::Node& node, const PlaceOf& place_of);

}  // namespace weft::jit
