#pragma once

#include <string_view>

#include "tests/support/harness.h"

// A random program: calls to the public API that can be recorded again, on any device and at any of
// its trials' sizes.
namespace weft::testing::fuzz {

/// How many sets of sizes a program runs at.
inline constexpr int trial_count = 5;
/// The size of one axis in each trial. The generator needs no algebra of sizes: what it does with a
/// shape need only be right in every trial.
using Extent = std::array<std::int64_t, trial_count>;
using Extents = std::vector<Extent>;

/// The sizes in one trial.
Sizes sizes_in(const Extents& shape, int trial);

/// What is known about a value's elements in all trials. It sets the tolerance of the comparison.
struct Bound {
  double magnitude = 0;  ///< No element is further from 0.
  /// How far two right backends may differ. Where it is 0, the elements are also whole numbers, so their
  /// sums and products stay exact in any order and ops that jump, such as comparisons, may take them.
  double error = 0;
};

/// A tensor in a program.
struct Value {
  int id = -1;
  DType dtype = f32;
  Extents shape{};
  Bound bound{};

  [[nodiscard]] int rank() const { return static_cast<int>(shape.size()); }  ///< The number of axes.
  [[nodiscard]] bool exact() const { return bound.error == 0; }              ///< See Bound::error.
};
using Values = std::vector<Value>;

/// One or a few calls to the API.
struct Step {
  Values operands;
  Values results;
  Function record;
};

/// A sequence of steps: a whole program or the body of a loop.
struct Block {
  Values parameters;
  std::vector<Step> steps;
  Values results;

  /// The block whose parameters are `declared`, and then whatever else the steps and results need.
  static Block enclose(Values declared, std::vector<Step> steps, Values results);
  /// The same results, without the steps and the parameters that they do not need.
  [[nodiscard]] Block pruned() const;
  /// Records the steps on one tensor for each parameter.
  [[nodiscard]] Tensors record(const Tensors& arguments) const;
};

/// What a program's floating inputs may hold besides small whole numbers. A Bound is about the finite
/// elements.
enum class Hazards : std::uint8_t {
  none,
  nan,
  infinities,  ///< And NaN. Every operand is then exact, or the sign of its rounding could pick an infinity.
};

/// A block and the way to run it.
struct Program {
  std::uint64_t seed = 0;
  Block main;
  int marked_percent = 0;  ///< The share of the inputs' changing axes that go through dynamic().
  bool jitted = false;
  Hazards hazards = Hazards::none;
  std::vector<std::string_view> generators{};  ///< Those that made its steps.
  int draws = 0;                               ///< How many choices that took.

  /// The data of an input in one trial. It depends on the input's id, so it outlasts the removal of others.
  [[nodiscard]] HostTensor data(const Value& input, int trial) const;
  /// All inputs on the default device. With `marks`, some of their changing axes go through dynamic().
  [[nodiscard]] Tensors inputs(int trial, bool marks) const;
  /// What records `main`, without jit.
  [[nodiscard]] Function function() const;
  /// Its graph as text, at the sizes of one trial.
  [[nodiscard]] std::string spelling() const;
};

/// The program of `seed`, but for the choice numbered `twisted`.
Program generate_program(std::uint64_t seed, int twisted = -1);

/// A program that a careless cache key would take for `program`: one choice differs, or two inputs are the
/// same tensor, or the outputs are fewer or in another order.
Program make_twin(const Program& program);

}  // namespace weft::testing::fuzz
