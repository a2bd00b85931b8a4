#include <weft/create.h>
#include <weft/elementwise.h>
#include <weft/nn.h>

#include <numbers>

#include "lazy/ops/promote.h"

namespace weft {
namespace {

using ir::Op;
using lazy::float_function;

Tensor normalize_along(std::string_view name, Op op, TensorRef x, Axis axis) {
  const ir::CallSite site(name, x.line);
  const int along = lazy::normalize_axis(axis, x->rank());
  return lazy::record({.op = op, .ints = {along}}, {x->to(lazy::float_type(x->dtype()))});
}

// value * sigmoid(gate). Where exp overflows, the quotient is the 0 that it should be.
Tensor gated(const Operand& value, const Tensor& gate) { return value / (1 + exp(-gate)); }

}  // namespace

Tensor relu(TensorRef x) {
  const ir::CallSite site("relu", x.line);
  // A tie goes to the second operand, so -0 stays -0.
  return maximum(zeros({}, x->dtype()), x);
}

Tensor sigmoid(TensorRef x) {
  return float_function("sigmoid", x, [](const Tensor& v) { return gated(1, v); });
}

Tensor silu(TensorRef x) {
  return float_function("silu", x, [](const Tensor& v) { return gated(v, v); });
}

Tensor softplus(TensorRef x) {
  return float_function("softplus", x, [](const Tensor& v) { return logaddexp(v, 0); });
}

Tensor gelu(TensorRef x) { return float_function("gelu", x, Op::gelu); }

Tensor gelu_tanh(TensorRef x) {
  // (1 + tanh(u)) / 2 is sigmoid(2u), which is cheaper and does not cancel for negative u.
  return float_function("gelu_tanh", x, [](const Tensor& v) {
    constexpr double scale = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
    return gated(v, v * (scale + scale * 0.044715 * square(v)));
  });
}

Tensor softmax(TensorRef x, Axis axis) { return normalize_along("softmax", Op::softmax, x, axis); }

Tensor log_softmax(TensorRef x, Axis axis) {
  return normalize_along("log_softmax", Op::log_softmax, x, axis);
}

Tensor layer_norm(TensorRef x, const Tensor& gain, const Tensor& bias, double epsilon) {
  const ir::CallSite site("layer_norm", x.line);
  if (!(epsilon >= 0)) ir::fail<ValueError>("epsilon must be 0 or more, but is {}", epsilon);
  const DType dtype = lazy::float_type(lazy::promote(x->dtype(), lazy::promote(gain.dtype(), bias.dtype())));
  return lazy::record({.op = Op::layer_norm},
                      {x->to(dtype), gain.to(dtype), bias.to(dtype), lazy::materialize(epsilon, f64)});
}

}  // namespace weft
