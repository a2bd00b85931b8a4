#include <weft/weft.h>

#include <utility>

#include "tests/backends/fuzz/generators.h"

namespace weft::testing::fuzz {
namespace {

// Carries are exact, so that no error builds up. Integer ones may wrap, and float ones stay within this.
constexpr int carry_limit = 16;

// Makes the value that a body passes on in place of `carry`.
Value next_carry(Builder& b, const Value& carry, const Values& carries) {
  // This is the carry itself, passed through, or another one, swapped in.
  Value other = b.random().among(carries);
  if (other.dtype == carry.dtype && other.shape == carry.shape &&
      b.random().chance(other.id == carry.id ? 15 : 60)) {
    return other;
  }
  // Younger than the carries are the step's slices, and what the body made.
  Value next = b.pick([&](const Value& v) { return v.exact() && v.id > carries.back().id; });
  while (next.rank() > carry.rank() || !broadcastable(next.shape, carry.shape)) {
    const Bound total = rounded(times(next.bound, {longest(next.shape[0])}), next.dtype);
    next = b.add({next}, [](X t) { return sum(t[0], 0); }, total);
  }
  next = b.cast(next, carry.dtype);
  if (next.shape != carry.shape || b.random().chance(60)) {
    // The subtraction makes the order of the steps matter.
    const auto mix = [](X t) { return t[0].dtype() == bool_ ? t[0] ^ t[1] : t[1] - t[0]; };
    next = b.add({carry, next}, mix, rounded(plus(carry.bound, next.bound), carry.dtype));
  }
  require(next.exact() && next.shape == carry.shape);
  return is_real(next) && next.bound.magnitude > carry_limit ? confine(b, next, carry_limit) : next;
}

// Appends the initial values of a few carries, most of them like `model`, to `operands`, and returns the
// parameters that stand for them.
Values add_carries(Builder& b, const Value& model, Values& operands) {
  Values carries;
  for (int left = b.random().among({1, 1, 2, 2, 3}); left > 0; --left) {
    const Value like = b.random().chance(75) ? model : b.pick();
    const Value init =
        b.partner(like.dtype, [&](const Value& v) { return v.shape == like.shape; }, like.shape);
    require(init.exact() && (!is_real(init) || init.bound.magnitude <= carry_limit));
    operands.push_back(init);
    carries.push_back(b.parameter(init.dtype, init.shape, {is_real(init) ? carry_limit : greatest(u64)}));
  }
  return carries;
}

// Records a loop on its carries, its sequences and then its captures, which the body takes from outside.
Tensors record_loop(const Block& body, int carries, int sequences, ScanOptions options,
                    const Tensors& operands) {
  const auto first_capture = operands.begin() + carries + sequences;
  const auto step = [&](Tensors arguments, const Tensors& xs) {
    arguments.insert(arguments.end(), xs.begin(), xs.end());
    arguments.insert(arguments.end(), first_capture, operands.end());
    const Tensors results = body.record(arguments);
    return std::pair{Tensors(results.begin(), results.begin() + carries),
                     Tensors(results.begin() + carries, results.end())};
  };
  const Tensors init(operands.begin(), operands.begin() + carries);
  const Tensors xs(operands.begin() + carries, first_capture);
  if (std::ssize(body.results) == carries) {
    return fold([&](const Tensors& c, const Tensors& x) { return step(c, x).first; }, init, xs, options);
  }
  auto [results, ys] = scan(step, init, xs, options);
  results.insert(results.end(), ys.begin(), ys.end());
  return results;
}

void loop(Builder& b) {
  require(b.depth() < 2);
  Values sequences{b.pick(has_axes)};
  const int axis = b.random().chance(70) ? 0 : b.random().below(sequences[0].rank());
  const Extent steps = sequences[0].shape[axis];
  if (b.random().chance(30)) {
    sequences.push_back(b.pick([&](const Value& v) { return v.rank() > axis && v.shape[axis] == steps; }));
  }
  if (axis == 0 && b.random().chance(25)) {
    sequences.push_back(b.add({sequences[0]}, [](X t) { return arange(t[0].shape(0)); }, {longest(steps)}));
  }
  Values slices = sequences;
  for (Value& slice : slices) slice.shape.erase(slice.shape.begin() + axis);

  Values operands;
  const Values carries = add_carries(b, slices[0], operands);

  Values parameters = carries;
  for (const Value& slice : slices) parameters.push_back(b.parameter(slice.dtype, slice.shape, slice.bound));
  const Block body = b.build_body(parameters, steps, [&] {
    b.grow(b.random().between(1, 5));
    Values results;
    for (const Value& carry : carries) results.push_back(next_carry(b, carry, carries));
    if (b.random().chance(25)) return results;
    for (const Value& value : b.unused()) {
      if (value.rank() >= axis) results.push_back(value);
    }
    if (b.random().chance(30)) results.push_back(b.random().among(parameters));
    return results;
  });

  operands.insert(operands.end(), sequences.begin(), sequences.end());
  operands.insert(operands.end(), body.parameters.begin() + std::ssize(parameters), body.parameters.end());
  std::vector<Bound> bounds;
  bounds.reserve(body.results.size());
  for (std::size_t i = 0; i < body.results.size(); ++i) {
    bounds.push_back(i < carries.size() ? carries[i].bound : body.results[i].bound);
  }
  const ScanOptions options{.axis = axis, .reverse = b.random().chance(35)};
  const auto record = [body, options, m = static_cast<int>(carries.size()),
                       n = static_cast<int>(sequences.size())](X t) {
    return record_loop(body, m, n, options, t);
  };
  b.add_step(operands, record, bounds);
}

// An i64 that depends on every element of an exact value.
Tensor checksum(const Tensor& x) { return sum(x.to(i64)); }

void loop_on_data(Builder& b) {
  constexpr int most_steps = 4;
  require(b.depth() < 2);
  Values operands;
  const Values carries = add_carries(b, b.pick(), operands);
  Values parameters = carries;
  parameters.push_back(b.parameter(i64, {}, {most_steps}));
  const Block body = b.build_body(parameters, constant(most_steps), [&] {
    b.grow(b.random().between(1, 4));
    Values results;
    for (const Value& carry : carries) results.push_back(next_carry(b, carry, carries));
    return results;
  });
  operands.insert(operands.end(), body.parameters.begin() + std::ssize(parameters), body.parameters.end());

  // The last carry counts the steps, and the first may end them early.
  const auto record = [body, count = std::ssize(carries), reads_carry = b.random().chance(70)](X t) {
    const auto keep_going = [&](const Tensors& c) {
      const Tensor is_early = c.back() < most_steps;
      return reads_carry ? is_early & (remainder(checksum(c.front()) + c.back(), 7) != 3) : is_early;
    };
    const auto step = [&](const Tensors& c) {
      Tensors arguments = c;
      arguments.insert(arguments.end(), t.begin() + count, t.end());
      Tensors next = body.record(arguments);
      next.push_back(c.back() + 1);
      return next;
    };
    Tensors init(t.begin(), t.begin() + count);
    init.push_back(zeros({}, i64));
    return while_loop(keep_going, step, init);
  };
  std::vector<Bound> bounds;
  bounds.reserve(parameters.size());
  for (const Value& parameter : parameters) bounds.push_back(parameter.bound);
  b.add_step(operands, record, bounds);
}

void branch_on_data(Builder& b) {
  require(b.depth() < 3);
  Values operands{b.pick(is_exact)};
  const Block yes = b.build_body({}, constant(1), [&] {
    b.grow(b.random().between(0, 3));
    Values results = b.unused();
    if (results.empty() || b.random().chance(30)) results.push_back(b.pick());
    return results;
  });
  const Block no = b.build_body({}, constant(1), [&] {
    b.grow(b.random().between(0, 3));
    Values results;
    for (const Value& like : yes.results)
      results.push_back(
          b.partner(like.dtype, [&](const Value& v) { return v.shape == like.shape; }, like.shape));
    return results;
  });
  for (const Block* branch : {&yes, &no})
    operands.insert(operands.end(), branch->parameters.begin(), branch->parameters.end());

  const auto record = [yes, no](X t) {
    const auto middle = t.begin() + 1 + std::ssize(yes.parameters);
    return cond(
        remainder(checksum(t[0]), 2) == 0, [&] { return yes.record({t.begin() + 1, middle}); },
        [&] { return no.record({middle, t.end()}); });
  };
  std::vector<Bound> bounds;
  bounds.reserve(yes.results.size());
  for (std::size_t i = 0; i < yes.results.size(); ++i)
    bounds.push_back(either(yes.results[i].bound, no.results[i].bound));
  b.add_step(operands, record, bounds);
}

void prefix(Builder& b) {
  const Value x = b.pick([](const Value& v) { return has_axes(v) && v.exact(); });
  const int axis = b.random().below(x.rank());
  const Bound total = rounded(times(x.bound, {longest(x.shape[axis])}), is_real(x) ? x.dtype : i64);
  const AssociativeScanOptions options{axis, b.random().chance(50),
                                       b.random().among({CombineMode::pointwise, CombineMode::generic})};
  // The order of its operands matters.
  const auto latest_positive = [](const Tensor& p, const Tensor& q) { return where(q > 0, q, p); };
  if (b.random().chance(40)) {
    b.add({x}, [=](X t) { return cumsum(t[0], axis); }, total);
  } else if (b.random().chance(30)) {
    b.add({x}, [=](X t) { return options.reverse ? cummin(t[0], axis) : cummax(t[0], axis); }, x.bound);
  } else if (!is_real(x) && b.random().chance(30)) {
    b.add({x}, [=](X t) { return cumprod(t[0], axis); }, {greatest(u64)});
  } else {
    b.add({x}, [=](X t) { return associative_scan(latest_positive, t[0], options); }, x.bound);
  }
}

}  // namespace

Generators loop_generators() {
  return {
      {"loop", 9, loop},
      {"loop_on_data", 4, loop_on_data},
      {"branch_on_data", 4, branch_on_data},
      {"prefix", 4, prefix},
  };
}

}  // namespace weft::testing::fuzz
