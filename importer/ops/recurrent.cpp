// Each direction is one scan. The product with the inputs is taken for all steps before it.
#include <weft/weft.h>

#include <functional>

#include "importer/ops/activation.h"
#include "importer/ops/helpers.h"
#include "importer/ops/table.h"

namespace weft::importer {
namespace {

using Gate = std::function<Tensor(const Tensor&)>;

// The weights and the functions of one direction.
struct Cell {
  Tensor recurrence;  // [gates * hidden, hidden]
  Tensor recurrence_bias;
  std::optional<Tensor> peepholes;
  std::vector<Gate> functions;
  double limit = 0;  // Of a gate's argument, unless it is 0.

  [[nodiscard]] Tensor gate(std::size_t function, const Tensor& x) const {
    return functions[function](limit > 0 ? clip(x, -limit, limit) : x);
  }
};

// What tells the three ops apart.
struct Recurrence {
  int states;
  Texts default_functions;
  // From the states, of which the hidden one is first, and the projected input to the next states.
  Tensors (*step)(const Call& c, const Cell& cell, const Tensors& states, const Tensor& input);
};

Tensors simple_step(const Call&, const Cell& cell, const Tensors& states, const Tensor& input) {
  return {cell.gate(0, input + linear(states[0], cell.recurrence, cell.recurrence_bias))};
}

Tensors gru_step(const Call& c, const Cell& cell, const Tensors& states, const Tensor& input) {
  const Tensor& hidden = states[0];
  const auto x = split<3>(input, -1);
  const auto blend = [&](const Tensor& update, const Tensor& recurrent) {
    const Tensor keep = cell.gate(0, x[0] + update);
    return Tensors{(1 - keep) * cell.gate(1, x[2] + recurrent) + keep * hidden};
  };
  if (c.flag("linear_before_reset")) {
    const auto h = split<3>(linear(hidden, cell.recurrence, cell.recurrence_bias), -1);
    return blend(h[0], cell.gate(0, x[1] + h[1]) * h[2]);
  }
  const auto weights = split<3>(cell.recurrence);
  const auto biases = split<3>(cell.recurrence_bias);
  const Tensor reset = cell.gate(0, x[1] + linear(hidden, weights[1], biases[1]));
  return blend(linear(hidden, weights[0], biases[0]), linear(reset * hidden, weights[2], biases[2]));
}

Tensors lstm_step(const Call& c, const Cell& cell, const Tensors& states, const Tensor& input) {
  // In the order input, output, forget and candidate.
  const auto sums = split<4>(input + linear(states[0], cell.recurrence, cell.recurrence_bias), -1);
  const auto gate = [&](int which, const Tensor& memory) {
    return cell.gate(0,
                     cell.peepholes ? sums[which] + split<3>(*cell.peepholes)[which] * memory : sums[which]);
  };
  const Tensor admit = gate(0, states[1]);
  const Tensor keep = c.flag("input_forget") ? 1 - admit : gate(2, states[1]);
  const Tensor memory = keep * states[1] + admit * cell.gate(1, sums[3]);
  return {gate(1, memory) * cell.functions[2](memory), memory};
}

// Those of all directions. Each function that has an alpha or a beta takes the next of that list.
std::vector<Gate> gate_functions(const Call& c, const Texts& defaults, int directions) {
  Texts names = c.list<Texts>("activations");
  for (int i = 0; i < directions && !c.has_attribute("activations"); ++i)
    names.insert(names.end(), defaults.begin(), defaults.end());
  if (names.size() < directions * defaults.size()) malformed("it names too few activations");
  std::array lists{c.list<Reals>("activation_alpha"), c.list<Reals>("activation_beta")};
  std::vector<Gate> functions;
  for (const std::string& name : names) {
    const Activation& activation = find_activation(name);
    std::array values{activation.parameters[0].otherwise, activation.parameters[1].otherwise};
    for (const int i : {0, 1}) {
      if (activation.parameters[i].name.empty() || lists[i].empty()) continue;
      values[i] = lists[i].front();
      lists[i].erase(lists[i].begin());
    }
    functions.emplace_back(
        [&activation, values](const Tensor& x) { return activation.apply(x, values[0], values[1]); });
  }
  return functions;
}

// Past its length in input 4, a sequence keeps its states and gives zeros.
std::pair<Tensors, Tensor> run_direction(const Call& c, const Recurrence& kind, const Cell& cell,
                                         const Tensors& first, const Tensor& inputs, bool reverse) {
  const auto step = [&](const Tensors& states, const std::pair<Tensor, Tensor>& now) {
    Tensors next = kind.step(c, cell, states, now.first);
    if (!c.has(4)) return std::pair{next, next[0]};
    const Tensor is_inside = unsqueeze(now.second < c[4], 1);
    for (std::size_t i = 0; i < next.size(); ++i) next[i] = where(is_inside, next[i], states[i]);
    return std::pair{next, where(is_inside, next[0], 0)};
  };
  return scan(step, first, std::pair{inputs, arange(inputs.shape(0))}, {.reverse = reverse});
}

Tensors recur(const Call& c, const Recurrence& kind) {
  const std::string_view direction = c.choice("direction", {"forward", "reverse", "bidirectional"});
  const int directions = direction == "bidirectional" ? 2 : 1;
  const auto by_layout = [&](const Tensor& x) { return c.flag("layout") ? swapaxes(x, 0, 1) : x; };
  const Tensor xs = by_layout(c.with_rank(0, 3));
  const Shape weights = c.with_rank(2, 3).shape();
  const Tensor biases = c.input_or(3, zeros({directions, 2 * weights[1]}, xs.dtype()));
  const std::vector<Gate> functions = gate_functions(c, kind.default_functions, directions);

  std::vector<Tensors> results(1 + kind.states);
  for (int d = 0; d < directions; ++d) {
    const auto [input_bias, recurrence_bias] = split<2>(biases[d]);
    const auto own = functions.begin() + d * std::ssize(kind.default_functions);
    const Cell cell{c[2][d],
                    recurrence_bias,
                    c.has(7) ? std::optional(c[7][d]) : std::nullopt,
                    {own, functions.end()},
                    c.real("clip", 0)};
    Tensors first;
    for (int i = 0; i < kind.states; ++i)
      first.push_back(c.has(5 + i) ? by_layout(c[5 + i])[d] : zeros({xs.shape(1), weights[2]}, xs.dtype()));
    const auto [last, ys] = run_direction(c, kind, cell, first, linear(xs, c[1][d], input_bias),
                                          d == 1 || direction == "reverse");
    results[0].push_back(ys);
    for (int i = 0; i < kind.states; ++i) results[1 + i].push_back(last[i]);
  }
  const Tensor ys = stack(results[0], 1);
  Tensors outputs{c.flag("layout") ? moveaxis(ys, 2, 0) : ys};
  for (int i = 0; i < kind.states; ++i) outputs.push_back(by_layout(stack(results[1 + i])));
  return outputs;
}

Tensors simple_rnn(const Call& c) { return recur(c, {1, {"Tanh"}, simple_step}); }
Tensors gru(const Call& c) { return recur(c, {1, {"Sigmoid", "Tanh"}, gru_step}); }
Tensors lstm(const Call& c) { return recur(c, {2, {"Sigmoid", "Tanh", "Tanh"}, lstm_step}); }

}  // namespace

Rows recurrent_rows() {
  const std::string common = "activation_alpha activation_beta activations clip direction hidden_size layout";
  return {
      {"GRU", gru, common + " linear_before_reset"},
      {"LSTM", lstm, common + " input_forget"},
      {"RNN", simple_rnn, common},
  };
}

}  // namespace weft::importer
