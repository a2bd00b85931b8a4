"""A layer of an LSTM, which PyTorch keeps whole on the CPU."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from weft import _core as w
from weft.torch._table import Call, Tensor, row, widened


def _layer(operands: Sequence[Tensor], reverse: bool, has_biases: bool) -> list[Tensor]:
    """The hidden state after each step, and the last hidden and cell states."""
    xs, input_weight, hidden_weight, input_bias, hidden_bias, *states = operands

    def step(carry: list[Tensor], x: list[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
        hidden, cell = carry
        admit, keep, candidate, emit = w.split(x[0] + w.linear(hidden, hidden_weight), 4, -1)
        cell = w.sigmoid(keep) * cell + w.sigmoid(admit) * w.tanh(candidate)
        hidden = w.sigmoid(emit) * w.tanh(cell)
        return [hidden, cell], [hidden]

    gates = w.linear(xs, input_weight, input_bias + hidden_bias) if has_biases else w.linear(xs, input_weight)
    last, ys = w.scan(step, [w.reshape(x, x.shape[-2:]) for x in states], [gates], reverse=reverse)
    return [*ys, *(w.reshape(x, like.shape) for x, like in zip(last, states, strict=True))]


@row("mkldnn_rnn_layer")
def _lstm(call: Call, *args: Any) -> list[Tensor]:
    workspace = w.zeros((0,), w.u8)
    return [*_layer([*map(widened, args[:7])], reverse=args[7], has_biases=args[12]), workspace]


@row("mkldnn_rnn_layer_backward")
def _lstm_backward(call: Call, *args: Any) -> list[Tensor]:
    reverse, has_biases = args[13], args[17]
    results, pullback = w.vjp(lambda xs: _layer(xs, reverse, has_biases), [*map(widened, args[:7])])
    cotangents = [w.zeros_like(y) if x is None else widened(x) for x, y in zip(args[10:13], results, strict=True)]
    gradients = list(pullback(cotangents))
    if not has_biases:  # Matrices stand in for them.
        gradients[3:5] = [w.zeros(args[1].shape[:1], call.wide)] * 2
    return gradients
