#pragma once

#include "tests/backends/fuzz/program.h"

namespace weft::testing::fuzz {

/// Thrown to drop the steps being generated, because they would not be well typed, would be slow, or
/// could not be compared tightly.
struct Rejected {};
/// Throws Rejected unless `condition` holds.
void require(bool condition);

/// The extent that is `size` in every trial.
Extent constant(std::int64_t size);
/// The size in the trial where it is largest.
double longest(const Extent& extent);
/// Whether the two shapes broadcast in every trial.
bool broadcastable(const Extents& a, const Extents& b);

/// The bound of a sum or a product, given what it would be if `dtype` did not round.
Bound rounded(Bound ideal, DType dtype);
/// The bound of a function that is accurate to working_accuracy() of max(1, |result|).
Bound approximated(Bound ideal, DType dtype);

/// Grows a program, step by step.
class Builder {
 public:
  using Filter = std::function<bool(const Value&)>;
  using Op = std::function<Tensor(const Tensors&)>;

  /// The arguments are those of its Random.
  Builder(std::uint64_t seed, int twisted);

  Random& random() { return random_; }                        ///< The source of every choice.
  [[nodiscard]] Hazards hazards() const { return hazards_; }  ///< What any float may hold.
  /// What makes a tensor finite, for an op whose result is otherwise unspecified. Mostly it records nothing.
  [[nodiscard]] std::function<Tensor(const Tensor&)> make_finite() const;
  /// A size: one of the few that change from trial to trial, or a constant.
  Extent random_extent();
  /// Any dtype, but mostly the common ones.
  DType random_dtype();
  /// A shape that broadcasts to `shape`.
  Extents narrowed(Extents shape);

  /// A new input of the program. Inside a body, that makes it a capture.
  Value input(DType dtype, Extents shape);
  /// A value in scope that `wanted` accepts, more likely a recent one.
  Value pick(const Filter& wanted = {});
  /// A value of `dtype`: one in scope that `wanted` accepts, cast if need be, or else a new input of `shape`.
  Value partner(DType dtype, const Filter& wanted, Extents shape);
  /// `value` as `dtype`.
  Value cast(const Value& value, DType dtype);

  /// Appends a step. Its results' types come from recording it in each trial, so no generator repeats a
  /// type rule, and one that breaks a rule is simply rejected.
  Values add_step(const Values& operands, const Function& record, const std::vector<Bound>& bounds);
  /// Appends a step that has one result.
  Value add(const Values& operands, const Op& op, Bound bound);
  /// Runs `count` generators from the table.
  void grow(int count);

  /// A value that only the body given it by build_body() can see.
  Value parameter(DType dtype, Extents shape, Bound bound);
  /// The body, run `steps` times, that `fill` builds and returns the results of.
  Block build_body(const Values& parameters, const Extent& steps, const std::function<Values()>& fill);
  /// How many bodies are open.
  [[nodiscard]] int depth() const { return scope_.depth; }

  /// The results of the open block's steps that no later step takes.
  [[nodiscard]] Values unused() const;
  /// The whole program.
  [[nodiscard]] Block finish(const Values& outputs) const;
  /// The names of the generators that added a step.
  [[nodiscard]] const std::vector<std::string_view>& generators_used() const { return scope_.generators; }

 private:
  // All that a rejection or the end of a body takes back.
  struct Scope {
    Values visible;
    std::vector<Step> steps;
    std::vector<std::string_view> generators;
    Extent repeats = constant(1);
    int depth = 0;
  };

  void require_affordable(const Extents& shape) const;

  Random random_;
  Hazards hazards_ = Hazards::none;
  std::array<Extent, 3> changing_{};
  Scope scope_;
  int next_id_ = 0;
};

}  // namespace weft::testing::fuzz
