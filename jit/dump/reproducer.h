#pragma once

#include "jit/target/backend.h"

namespace weft::jit {

/// A graph as a stored program, with the inputs of one call.
struct Reproducer {
  /// An argument for the program.
  struct Input {
    std::string name;
    ir::Type type;  ///< Its sizes are constants.
    int position;   ///< Among the graph's parameters, or -1 if it has no elements and only carries a size.
  };
  std::string text;
  std::vector<Input> inputs;
};

/// Text that Program::parse accepts, for a `computation` that no pass has changed. The format takes symbols
/// only from the axes of inputs, so any other size gets an empty input of its own, and a number that is
/// passed at run time becomes its current value.
Reproducer make_reproducer(const Computation& computation);

}  // namespace weft::jit
