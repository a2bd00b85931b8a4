#pragma once

#include "ir/graph.h"

// An Op::host_call runs C++ on host memory. Its function is an operand, and not part of the op: so no graph
// keeps a function alive, and no cache can take one for another.
//
// The second operand says which items are *busy*, and has an axis for each vmap around the call. Every input
// begins with those axes, with length 1 where the items share it, and so does every output. The function
// never sees an idle item, whose outputs are 0.
namespace weft::ir {

/// The attributes of an Op::host_call.
struct HostCallLayout {
  static constexpr int first_input = 2;  ///< Among the operands.

  std::string name;           ///< For dumps and errors.
  std::vector<Type> outputs;  ///< For one item. There is at least one.
  bool is_ordered = false;    ///< As in External. Nothing reads the outputs of such a call.

  /// Reads them from a host_call.
  static HostCallLayout of(const Operation& call);
  /// The host_call with this layout.
  [[nodiscard]] Operation operation() const;
};

/// `operation` with its ordered calls as pure ones, which are dead code.
Operation without_effects(Operation operation);
/// `graph` with its ordered calls left out, for work that is done a second time.
Graph without_effects(Graph graph);

}  // namespace weft::ir
