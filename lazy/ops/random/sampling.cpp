#include "lazy/ops/random/sampling.h"

#include <weft/control.h>
#include <weft/create.h>
#include <weft/elementwise.h>

#include <tuple>

#include "lazy/ops/views.h"

namespace weft::rng {

ir::Shape sample_shape(const Shape& wanted, const std::vector<ir::Shape>& shapes) {
  // The type rules do the checking, and word the errors.
  Tensor common = lazy::fill(false, bool_, {});
  for (const ir::Shape& shape : shapes) common = common | lazy::fill(false, bool_, shape);
  return lazy::type_of(wanted.empty() ? common : lazy::stretch_to(common, lazy::checked_shape(wanted))).shape;
}

ir::Shape shape_of(const Operand& parameter) {
  return parameter.tensor() != nullptr ? lazy::type_of(*parameter.tensor()).shape : ir::Shape();
}

DType sample_type(std::optional<DType> wanted, lazy::Operands parameters) {
  const DType dtype = wanted ? *wanted : lazy::float_type(lazy::common_type(parameters));
  require_floating(dtype);
  return dtype;
}

std::vector<Tensor> step_elements(
    const ir::Shape& shape, Progress start,
    const std::function<Progress(const std::vector<Tensor>&, const Tensor&)>& step) {
  constexpr int most_steps = 1000;  // No valid parameters come near it.
  using Carry = std::tuple<Tensor, Tensor, std::vector<Tensor>>;
  const auto any_goes_on = [](const Carry& carry) {
    const Tensor& flags = std::get<1>(carry);
    return flags.rank() == 0
               ? flags
               : lazy::record({.op = ir::Op::any_item, .ints = lazy::all_axes(flags.rank())}, {flags});
  };
  const auto advance = [&](const Carry& carry) {
    const auto& [number, goes_on, values] = carry;
    Progress next = step(values, number);
    for (std::size_t i = 0; i < values.size(); ++i)
      next.values[i] = where(goes_on, next.values[i], values[i]);
    return Carry{number + 1, goes_on & next.goes_on & (number < most_steps), std::move(next.values)};
  };
  for (Tensor& value : start.values) value = lazy::stretch_to(value, shape);
  const Carry first{zeros({}, u64), lazy::stretch_to(start.goes_on, shape), std::move(start.values)};
  return std::get<2>(while_loop(any_goes_on, advance, first, {}, ir::CallSite::line()));
}

Tensor first_accepted(const Key& key, const ir::Shape& shape, const Tensor& is_needed,
                      const Tensor& otherwise,
                      const std::function<Proposal(const Key&, const Key&)>& propose) {
  const auto attempt = [&](const std::vector<Tensor>&, const Tensor& number) {
    const Tensor even = number + number;
    const Proposal proposal = propose(substream(key, even), substream(key, even + 1));
    return Progress{~proposal.is_accepted, {proposal.value}};
  };
  return step_elements(drawn_shape(key, shape), {is_needed, {otherwise}}, attempt).front();
}

// One logarithm serves both ends. Near 0, what its argument has rounded away is added back.
Tensor exponential_quantile(const TwoSided& fraction, const Operand& within, const Operand& beyond) {
  const Tensor part = fraction.distance * within;
  const Tensor rest = where(fraction.is_upper, part + beyond, 1 - part);
  return where(fraction.is_upper, 0, part - (1 - rest)) - log(rest);
}

}  // namespace weft::rng
