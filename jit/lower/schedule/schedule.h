#pragma once

#include "jit/fusion/fusion.h"
#include "jit/target/machine.h"

// A schedule chooses the loops of a group: which axes merge, their order, and the kind of each.
// It decides speed alone, and every schedule of a group computes the same values up to rounding.
namespace weft::jit {

/// An axis that several nests may share, each under a symbol of its own.
struct SharedAxis {
  std::vector<ir::Symbol> symbols;
  ir::Size begin;
  ir::Size extent;
};

/// One loop.
struct Level {
  /// How the iterations run.
  enum class Kind : std::uint8_t { grid, serial, unrolled, lanes };
  std::vector<SharedAxis>
      axes;  ///< Outermost first. Several merge where all memory is contiguous across them.
  Kind kind = Kind::serial;
  int lanes = 1;          ///< See kernel::Loop.
  int interleave = 1;     ///< See kernel::Loop.
  std::int64_t tile = 0;  ///< If not 0, the loop is cut into runs this long, which join the grid.

  /// The number of iterations.
  [[nodiscard]] ir::Size extent() const;
};

/// One pass over a row, shared by nests that walk it alike.
struct Sweep {
  std::vector<const LoopNest*> nests;
  std::vector<Level> kept;     ///< The outer loops, in each iteration of which a reduction stores a result.
  std::vector<Level> reduced;  ///< The inner loops, which a reduction folds over.
};

/// The loops of a group.
struct Schedule {
  std::vector<Level> rows;
  std::vector<Sweep> sweeps;  ///< In order, inside the rows.
  ir::Size tile_cost;         ///< Roughly the instructions in one point of the grid.
};

/// Where a group runs.
enum class Placement : std::uint8_t {
  own_kernel,  ///< Its rows are the grid.
  loop_body,  ///< Inside a loop of a kernel, on one thread, and unrolled further to keep values in registers.
  in_lanes,   ///< Likewise, where the lanes already run over a batch.
};

/// The schedule of `group` for cores with vector registers. The group must outlive it.
Schedule make_schedule(const ir::Graph& graph, const Group& group, Placement placement,
                       const Machine& machine);

}  // namespace weft::jit
