#pragma once

#include "jit/kernel/builder.h"
#include "jit/lower/place.h"
#include "jit/lower/schedule/schedule.h"

namespace weft::jit {

/// How a target spreads a group over its threads and lanes. Inside lanes there is nothing left to spread, so
/// it is not asked there.
struct Scheduler {
  /// See make_schedule.
  Schedule (*schedule)(const ir::Graph&, const Group&, Placement, const Machine&);
  /// See lower_scatter.
  ir::Size (*scatter)(kernel::Builder&, const ir::Graph&, const LoopNest&, Placement, const Machine&,
                      const PlaceOf&);
};

/// For cores with vector registers.
extern const Scheduler vector_scheduler;

}  // namespace weft::jit
