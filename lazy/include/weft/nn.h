#pragma once

#include <weft/tensor.h>

// The functions of neural networks, as PyTorch defines them. NaN propagates, f16 and bf16 round once, at
// the end, and integers and bools give f32, except in relu.
namespace weft {

Tensor relu(TensorRef x);       ///< maximum(x, 0), in the type of `x`.
Tensor sigmoid(TensorRef x);    ///< 1 / (1 + exp(-x)).
Tensor silu(TensorRef x);       ///< x * sigmoid(x).
Tensor softplus(TensorRef x);   ///< log(1 + exp(x)), without overflow.
Tensor gelu(TensorRef x);       ///< x * (1 + erf(x / sqrt(2))) / 2.
Tensor gelu_tanh(TensorRef x);  ///< The approximation of gelu by tanh.

/// exp(x) over its sum along `axis`, without overflow. A row of only minus infinity gives NaN.
Tensor softmax(TensorRef x, Axis axis = -1);
/// The logarithm of softmax, accurate also where that underflows.
Tensor log_softmax(TensorRef x, Axis axis = -1);
/// (x - mean) / sqrt(var + epsilon) * gain + bias, over as many last axes as `gain` has. Those axes,
/// `gain` and `bias` have one shape.
Tensor layer_norm(TensorRef x, const Tensor& gain, const Tensor& bias, double epsilon = 1e-5);

}  // namespace weft
