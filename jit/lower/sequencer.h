#pragma once

#include "jit/fusion/fusion.h"
#include "jit/lower/place.h"

namespace weft::jit {

/// Puts the units of a graph in order and gives each stored value a place. A plan and a kernel with a loop
/// in it do this alike, and differ in what a step is, which a subclass says.
class Sequencer {
 public:
  virtual ~Sequencer() = default;

  /// Emits the steps that compute the results of `graph` from its parameters, into the places given.
  void sequence(const ir::Graph& graph, std::span<const Place> parameters, std::span<const Place> results);
  /// Emits `scan`, a node of `graph`, as a loop around the steps of its body.
  void sequence_loop(const ir::Graph& graph, const ir::Node& scan, const PlaceOf& place_of);

 protected:
  /// Room for a tensor.
  virtual Place allocate(const ir::Type& type) = 0;
  /// Whether a tensor this small lives in registers, where a copy is free.
  [[nodiscard]] virtual bool fits_registers(const ir::Type& type) const = 0;

  /// Emits a copy of one tensor.
  virtual void emit_copy(const Place& to, const Place& from, const ir::Type& type) = 0;
  /// Emits a loop of `counter` up to its bound around what `body` emits.
  virtual void emit_repeat(const ir::Symbol& counter, const ir::Size& steps,
                           const std::function<void()>& body) = 0;
  /// Emits a group of stages.
  virtual void emit(const ir::Graph& graph, const Group& group, const PlaceOf& place_of) = 0;
  /// Emits a library call.
  virtual void emit(const ir::Graph& graph, const ClaimedOp& claimed, const PlaceOf& place_of) = 0;
  /// Emits a scan.
  virtual void emit(const ir::Graph& graph, const ScanLoop& scan, const PlaceOf& place_of) = 0;
};

}  // namespace weft::jit
