#pragma once

#include <weft/weft.h>

#include <map>
#include <span>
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
  Outputs (*function)(const Inputs&);
  /// Whether one timed call runs the function on each of x[:, :1] to x[:, :longest] in turn.
  bool sweeps = false;
};

/// The cases that weft has.
std::span<const Case> cases();

}  // namespace weft::bench
