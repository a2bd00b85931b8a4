#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "lazy/ops/promote.h"
#include "lazy/ops/random/bits.h"

// What the distributions with parameters share.
namespace weft::rng {

/// `wanted`, to which each of `shapes` must broadcast, or their common shape if that is empty.
ir::Shape sample_shape(const Shape& wanted, const std::vector<ir::Shape>& shapes);
/// The shape of a parameter.
ir::Shape shape_of(const Operand& parameter);
/// `wanted`, which must be a real float, or else the float type in which `parameters` meet.
DType sample_type(std::optional<DType> wanted, lazy::Operands parameters);
/// `parameter` as `dtype`, and not weak: a draw is not the same in two types.
inline Tensor as_parameter(const Operand& parameter, DType dtype) {
  return lazy::convert_operand(parameter, dtype, false);
}

/// What an element of a loop holds.
struct Progress {
  Tensor goes_on;              ///< Whether it takes another step.
  std::vector<Tensor> values;  ///< They stay as they are once it does not.
};
/// Takes steps in each element of `shape`, and gives its last values. `step` gets those and the step's u64
/// number. No element waits for more than the others in its register, or sees what they do.
std::vector<Tensor> step_elements(
    const ir::Shape& shape, Progress start,
    const std::function<Progress(const std::vector<Tensor>&, const Tensor&)>& step);

/// One try of a rejection method.
struct Proposal {
  Tensor value;
  Tensor is_accepted;
};
/// The first accepted value in each element that `is_needed`, and `otherwise` in the rest. Each try gets two
/// fresh keys.
Tensor first_accepted(const Key& key, const ir::Shape& shape, const Tensor& is_needed,
                      const Tensor& otherwise,
                      const std::function<Proposal(const Key&, const Key&)>& propose);

/// The exponential distribution of mean 1, cut off where it leaves the probability `beyond` = 1 - `within`.
Tensor exponential_quantile(const TwoSided& fraction, const Operand& within = 1, const Operand& beyond = 0);

}  // namespace weft::rng
