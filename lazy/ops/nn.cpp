#include <weft/create.h>
#include <weft/elementwise.h>
#include <weft/linalg.h>
#include <weft/move.h>
#include <weft/nn.h>

#include <cmath>
#include <numbers>
#include <vector>

#include "lazy/ops/arguments.h"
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

Tensor normalize(Op op, lazy::Tensors operands, double epsilon) {
  if (!(epsilon >= 0)) ir::fail<ValueError>("epsilon must be 0 or more, but is {}", epsilon);
  const lazy::Meeting all(operands);
  const DType dtype = lazy::float_type(all.dtype());
  for (Tensor& operand : operands) operand = all.operand(operand, dtype);
  operands.push_back(lazy::materialize(epsilon, f64));
  return lazy::record({.op = op}, operands).to(dtype);
}

// 1 / sqrt(width), but finite at a width of 0, where all scores are 0.
Tensor default_attention_scale(const Dim& width) {
  const ir::Size terms = ir::max(width.expression(), 1);
  if (!terms.is_constant()) return rsqrt(lazy::materialize(Dim(terms), f64));
  return lazy::materialize(1 / std::sqrt(static_cast<double>(terms.constant())), f64);
}

}  // namespace

Tensor relu(TensorRef x) {
  const ir::CallSite site("relu", x.line);
  return ir::is_float(x->dtype()) ? lazy::record({.op = Op::relu}, {x}) : maximum(zeros({}, x->dtype()), x);
}

Tensor sigmoid(TensorRef x) { return float_function("sigmoid", x, Op::sigmoid); }

Tensor silu(TensorRef x) {
  return float_function("silu", x, [](const Tensor& v) {
    // Far below 0 the sigmoid is exp(v), which underflows before the product does. So `v` takes a share.
    constexpr double far = -80;
    constexpr double shift = 32;
    const auto if_far = [&, is_far = v < far](double yes, double no) {
      return where(is_far, lazy::materialize(yes, v.dtype()), no);
    };
    return v * if_far(std::exp(-shift), 1) * sigmoid(v + if_far(shift, 0));
  });
}

Tensor softplus(TensorRef x) {
  return float_function("softplus", x, [](const Tensor& v) { return logaddexp(v, 0); });
}

Tensor gelu(TensorRef x) { return float_function("gelu", x, Op::gelu); }

Tensor gelu_tanh(TensorRef x) {
  // (1 + tanh(u)) / 2 is sigmoid(2u), which is cheaper and does not cancel for negative u.
  return float_function("gelu_tanh", x, [](const Tensor& v) {
    constexpr double scale = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
    constexpr double saturated = 30;  // Even in f64. Further out, the cube could overflow.
    const Tensor near = clip(v, -saturated, saturated);
    return v * sigmoid(near * (scale + scale * 0.044715 * square(near)));
  });
}

Tensor softmax(TensorRef x, Axis axis) { return normalize_along("softmax", Op::softmax, x, axis); }

Tensor log_softmax(TensorRef x, Axis axis) {
  return normalize_along("log_softmax", Op::log_softmax, x, axis);
}

Tensor layer_norm(TensorRef x, const Tensor& gain, const Tensor& bias, double epsilon) {
  const ir::CallSite site("layer_norm", x.line);
  return normalize(Op::layer_norm, {x, gain, bias}, epsilon);
}

Tensor rms_norm(TensorRef x, const Tensor& gain, double epsilon) {
  const ir::CallSite site("rms_norm", x.line);
  return normalize(Op::rms_norm, {x, gain}, epsilon);
}

Tensor linear(TensorRef x, const Tensor& weight, const std::optional<Tensor>& bias) {
  const ir::CallSite site("linear", x.line);
  lazy::require_rank(x, 1);
  if (weight.rank() != 2 || weight.shape(1) != x->shape(-1)) {
    ir::fail<ShapeError>("the weight for {} must be [out,{}], but is {}", lazy::describe(x),
                         x->shape(-1).expression().value(), lazy::describe(weight));
  }
  if (!bias) return matmul(x, transpose(weight));
  if (bias->rank() != 1 || bias->shape(0) != weight.shape(0)) {
    ir::fail<ShapeError>("the bias for the weight {} must be [{}], but is {}", lazy::describe(weight),
                         weight.shape(0).expression().value(), lazy::describe(*bias));
  }
  const lazy::Meeting all{x, weight, *bias};
  const DType dtype = all.dtype();
  const auto widen = [&](const Tensor& operand) {
    return all.operand(operand, dtype).to(lazy::working_type(dtype));
  };
  return (matmul(widen(x), transpose(widen(weight))) + widen(*bias)).to(dtype);
}

Tensor attention(TensorRef query, const Tensor& key, const Tensor& value, const AttentionOptions& options) {
  const ir::CallSite site("attention", query.line);
  lazy::require_rank(query, 2);
  const lazy::Meeting all{query, key, value};
  const DType dtype = lazy::float_type(all.dtype());
  const Tensor scale =
      options.scale ? lazy::materialize(*options.scale, f64) : default_attention_scale(query->shape(-1));
  std::vector operands{all.operand(query, dtype), all.operand(key, dtype), all.operand(value, dtype), scale};
  if (const auto& mask = options.mask)
    operands.push_back(ir::is_float(mask->dtype()) ? lazy::materialize(*mask, lazy::working_type(dtype))
                                                   : *mask);
  return lazy::record({.op = Op::attention, .ints = {options.causal ? 1 : 0}}, operands).to(dtype);
}

}  // namespace weft
