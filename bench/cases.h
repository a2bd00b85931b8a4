#pragma once

#include <weft/weft.h>

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace weft::bench {

/// A case's arrays, by the names that cases.py gives them.
using Inputs = std::map<std::string, Tensor>;
/// A case's results, in the order of on_jax.py.
using Outputs = std::vector<Tensor>;

/// One case of the race.
struct Case {
  std::string_view name;
  /// Its results need last only until its next call.
  std::function<Outputs(const Inputs&)> function;
  /// Whether one timed call runs the function on each of x[:, :1] to x[:, :longest] in turn.
  bool sweeps = false;
};

/// The cases that this program has. Each program that is linked with main.cpp defines it.
std::vector<Case> cases();

}  // namespace weft::bench
