#include "importer/ops/activation.h"

#include <weft/weft.h>

#include <algorithm>
#include <cctype>

#include "importer/ops/helpers.h"
#include "importer/ops/table.h"
#include "ir/text/names.h"

namespace weft::importer {
namespace {

Tensor hard_sigmoid(const Tensor& x, double alpha, double beta) { return clip(alpha * x + beta, 0, 1); }

// The minimum keeps an overflow on the unused side out of the gradient.
Tensor elu(const Tensor& x, double alpha) { return where(x < 0, alpha * expm1(minimum(x, 0)), x); }

// Far from 0, the derivative of the quotient would cancel.
Tensor softsign(const Tensor& x) {
  const Tensor divisor = 1 + abs(x);
  return where(divisor < 2, x / divisor, sign(x) * (1 - 1 / divisor));
}

// clang-format off
constexpr auto activations = std::to_array<Activation>({
    {"Affine", [](const Tensor& x, double a, double b) { return a * x + b; }, {{{"alpha", 1}, {"beta", 0}}}},
    {"Celu", [](const Tensor& x, double a, double) { return where(x < 0, a * expm1(minimum(x, 0) / a), x); }, {{{"alpha", 1}}}},
    {"Elu", [](const Tensor& x, double a, double) { return elu(x, a); }, {{{"alpha", 1}}}},
    {"HardSigmoid", hard_sigmoid, {{{"alpha", 0.2}, {"beta", 0.5}}}},
    {"HardSwish", [](const Tensor& x, double, double) { return x * hard_sigmoid(x, 1. / 6, 0.5); }},
    {"LeakyRelu", [](const Tensor& x, double a, double) { return where(x < 0, a * x, x); }, {{{"alpha", 0.01}}}},
    {"Mish", [](const Tensor& x, double, double) { return x * tanh(softplus(x)); }},
    {"Relu", [](const Tensor& x, double, double) { return relu(x); }},
    {"ScaledTanh", [](const Tensor& x, double a, double b) { return a * tanh(b * x); },
     {{{"alpha", 1}, {"beta", 1}}}},
    {"Selu", [](const Tensor& x, double a, double g) { return g * elu(x, a); },
     {{{"alpha", 1.67326319217681884765625}, {"gamma", 1.05070102214813232421875}}}},
    {"Shrink", [](const Tensor& x, double l, double b) { return where(x < -l, x + b, where(x > l, x - b, 0)); },
     {{{"lambd", 0.5}, {"bias", 0}}}},
    {"Sigmoid", [](const Tensor& x, double, double) { return sigmoid(x); }},
    {"Softplus", [](const Tensor& x, double, double) { return softplus(x); }},
    {"Softsign", [](const Tensor& x, double, double) { return softsign(x); }},
    {"Swish", [](const Tensor& x, double a, double) { return x * sigmoid(a * x); }, {{{"alpha", 1}}}},
    {"Tanh", [](const Tensor& x, double, double) { return tanh(x); }},
    {"ThresholdedRelu", [](const Tensor& x, double a, double) { return where(x > a, x, 0); }, {{{"alpha", 1}}}},
});
// clang-format on

Tensor activate(const Call& c) {
  const Activation& activation = find_activation(c.op());
  const auto value = [&](const Activation::Parameter& parameter) {
    return c.real(parameter.name, parameter.otherwise);
  };
  return activation.apply(widened(c[0]), value(activation.parameters[0]), value(activation.parameters[1]))
      .to(c[0].dtype());
}

Tensor hardmax(TensorRef x, Axis axis) {
  return moveaxis(one_hot(argmax(x, axis), x->shape(axis), x->dtype()), -1, axis);
}

// Before opset 13, these take all axes from the named one on as one.
template <Tensor (*function)(TensorRef, Axis)>
Tensor over_rows(const Call& c) {
  const int axis = c.axis(c[0].rank(), c.opset() < 13 ? 1 : -1);
  if (c.opset() >= 13 || axis == c[0].rank() - 1) return function(c[0], axis);
  return reshape(function(flatten(c[0], axis), -1), c[0].shape());
}

Tensor gelu_of_either_form(const Call& c) {
  return c.choice("approximate", {"none", "tanh"}) == "none" ? gelu(c[0]) : gelu_tanh(c[0]);
}

}  // namespace

const Activation& find_activation(std::string_view name) {
  const auto lower = [](unsigned char letter) { return std::tolower(letter); };
  for (const Activation& activation : activations) {
    if (std::ranges::equal(activation.name, name, {}, lower, lower)) return activation;
  }
  malformed("there is no activation {}", ir::quote(name));
}

Rows activation_rows() {
  Rows rows{
      {"Gelu", gelu_of_either_form, "approximate"},
      {"Hardmax", over_rows<hardmax>, "axis"},
      {"LogSoftmax", over_rows<log_softmax>, "axis"},
      {"PRelu", [](const Call& c) { return where(c[0] < 0, c[0] * c[1], c[0]); }},
      {"Softmax", over_rows<softmax>, "axis"},
  };
  for (const Activation& activation : activations) {
    if (activation.name == "Affine" || activation.name == "ScaledTanh")
      continue;  // Only recurrent ops have these.
    const auto& [first, second] = activation.parameters;
    rows.emplace_back(activation.name, activate, fmt::format("{} {}", first.name, second.name));
  }
  return rows;
}

}  // namespace weft::importer
