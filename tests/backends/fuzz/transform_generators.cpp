#include <weft/weft.h>

#include "tests/backends/fuzz/generators.h"
#include "tests/backends/host_flip.h"

namespace weft::testing::fuzz {
namespace {

// A body of a few steps on `parameter`, which returns all that they make.
Block build_function(Builder& b, const Value& parameter, const Extent& calls) {
  require(b.depth() < 2);
  return b.build_body({parameter}, calls, [&] {
    b.grow(b.random().between(1, 4));
    const Values results = b.unused();
    return results.empty() ? Values{parameter} : results;
  });
}

// Adds a step that takes `argument` and then the captures of `body`, and has the bounds of its results.
void add_call(Builder& b, const Value& argument, const Block& body, const Function& record) {
  Values operands = body.parameters;
  operands.front() = argument;
  std::vector<Bound> bounds;
  bounds.reserve(body.results.size());
  for (const Value& result : body.results) bounds.push_back(result.bound);
  b.add_step(operands, record, bounds);
}

void call_jitted(Builder& b) {
  const Value x = b.pick();
  const Block body = build_function(b, b.parameter(x.dtype, x.shape, x.bound), constant(1));
  add_call(b, x, body, [body](X t) { return jit([&](X arguments) { return body.record(arguments); })(t); });
}

void map_over_items(Builder& b) {
  const Value x = b.pick(has_axes);
  const int axis = b.random().below(x.rank());
  Extents item = x.shape;
  item.erase(item.begin() + axis);
  const Block body = build_function(b, b.parameter(x.dtype, item, x.bound), x.shape[axis]);
  add_call(b, x, body, [body, axis](X t) {
    const auto on_item = [&](const Tensor& one) {
      Tensors arguments = t;
      arguments.front() = one;
      return body.record(arguments);
    };
    return vmap(on_item, {.in_axes = axis})(t[0]);
  });
}

void give_own_gradient(Builder& b) {
  const Value x = b.pick(is_real);
  const auto flipped =
      custom_gradient([](const Tensor& y) { return abs(y); },
                      [](const Tensor& cotangent, const Tensor&, const Tensor&) { return -cotangent; });
  b.add(
      {x}, [=, stops = b.random().chance(50)](X t) { return stops ? stop_gradient(t[0]) : flipped(t[0]); },
      x.bound);
}

void call_checkpointed(Builder& b) {
  const Value x = b.pick();
  const Block body = build_function(b, b.parameter(x.dtype, x.shape, x.bound), constant(1));
  add_call(b, x, body,
           [body](X t) { return checkpoint([&](X arguments) { return body.record(arguments); })(t); });
}

// Each gives minus its operand.
void give_own_tangent(Builder& b) {
  const Value x = b.pick(is_real);
  const auto by_rule = custom_jvp([](const Tensor& y) { return -y; }, [](const Tensor& tangent, const Tensor&,
                                                                         const Tensor&) { return -tangent; });
  const auto by_equation = [](const Tensor& y) {
    return custom_root([&](const Tensor& root) { return root + y; }, y,
                       [&](const auto&, const Tensor&) { return -y; },
                       [](const auto&, const Tensor& right) { return right; });
  };
  b.add(
      {x}, [=, is_root = b.random().chance(50)](X t) { return is_root ? by_equation(t[0]) : by_rule(t[0]); },
      x.bound);
}

void call_host(Builder& b) {
  const Value x = b.pick();
  b.add({x}, [](X t) { return host_flip()(t[0]); }, x.bound);
}

}  // namespace

Generators transform_generators() {
  return {
      {"call_jitted", 2, call_jitted},
      {"map_over_items", 3, map_over_items},
      {"give_own_gradient", 1, give_own_gradient},
      {"call_checkpointed", 1, call_checkpointed},
      {"give_own_tangent", 1, give_own_tangent},
      {"call_host", 1, call_host},
  };
}

}  // namespace weft::testing::fuzz
