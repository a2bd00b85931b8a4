#pragma once

#include "ir/builder.h"
#include "ir/external.h"
#include "jit/runtime/device.h"

namespace weft::jit {

/// For how long a value stays the same.
enum class Steadiness : std::uint8_t {
  none,
  loop,   ///< Through all steps of the innermost loop.
  input,  ///< As long as some input of the graph lives: it is that input, rearranged or converted.
};

/// Where an op stands in its program.
struct Surroundings {
  std::vector<Steadiness> operands;
  bool in_loop = false;
  bool in_map = false;  ///< A map is one kernel, whose blocks run in any order.
};

/// An op that a target may take over. It may add any ops to the site's builder, before and after its calls.
struct Offer {
  const ir::Site& site;
  const Surroundings& around;
  bool real_time = false;  ///< See Computation::real_time.

  /// Adds an Op::external that has `op` run on `operands`, and returns its results; or nothing, if what
  /// `external` says of it rules it out here. `choice` is for dumps, as in Origin.
  [[nodiscard]] ir::Values call(std::shared_ptr<const LibraryOp> op, ir::External external,
                                const ir::Values& operands, const char* choice) const;
};

/// The code that `external` calls.
inline std::shared_ptr<const LibraryOp> library_op(const ir::External& external) {
  return std::static_pointer_cast<const LibraryOp>(external.payload);
}

/// The builder of `site`, with what it adds from now on marked with `choice` for the plan's dump.
ir::Builder& with_choice(const ir::Site& site, const char* choice);

}  // namespace weft::jit
