"""Random ops. They have PyTorch's distributions, and weft's bits."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from weft import _core as w
from weft._exported import Unsupported
from weft.torch._table import Call, Operand, Size, Tensor, cast, is_complex, is_tensor, row, widened


def _key(call: Call, generator: Any = None) -> Any:
    if generator is not None or call.node.kwargs.get("generator") is not None:
        raise Unsupported("a generator of one's own")
    return call.key()


def _uniform(call: Call, shape: Sequence[Size]) -> Tensor:
    if is_complex(call.dtype):
        return w.bitcast(w.rng.uniform(_key(call), (*shape, 2), w.f32 if call.dtype == w.c64 else w.f64), call.dtype)
    return w.rng.uniform(_key(call), shape, call.dtype)


def _normal(call: Call, shape: Sequence[Size], mean: Operand = 0, deviation: Operand = 1) -> Tensor:
    return w.rng.normal(_key(call), shape, call.wide) * deviation + mean


def _shape(x: Operand) -> Sequence[Size]:
    return x.shape if is_tensor(x) else ()


row("rand")(lambda call, shape, *_: _uniform(call, shape))
row("rand_like")(lambda call, x, *_: _uniform(call, x.shape))
row("uniform")(lambda call, x, low, high, _: widened(_uniform(call, x.shape)) * (high - low) + low)
row("prims::uniform")(lambda call, shape, low, high, *_: widened(_uniform(call, shape)) * (high - low) + low)
row("randn")(lambda call, shape, *_: _normal(call, shape))
row("randn_like")(lambda call, x, *_: _normal(call, x.shape))
row("normal_functional")(lambda call, x, mean, deviation, _: _normal(call, x.shape, mean, deviation))
row("normal.float_float")(lambda call, mean, deviation, shape, *_: _normal(call, shape, mean, deviation))
row("normal")(lambda call, mean, std, _: _normal(call, w.broadcast_shapes([_shape(mean), _shape(std)]), mean, std))
row("prims::normal")(lambda call, shape, mean, deviation, *_: _normal(call, shape, mean, deviation))
row("randint.default")(lambda call, high, shape, *_: w.rng.randint(_key(call), shape, 0, high))
row("randint.low")(lambda call, low, high, shape, *_: w.rng.randint(_key(call), shape, low, high))
row("randint_like.default")(lambda call, x, high, *_: w.rng.randint(_key(call), x.shape, 0, high))
row("randint_like.low_dtype")(lambda call, x, low, high, *_: w.rng.randint(_key(call), x.shape, low, high))
row("randperm")(lambda call, count, *_: w.rng.permutation(_key(call), count))
row("bernoulli.default")(lambda call, p, generator: w.rng.bernoulli(_key(call, generator), p, p.shape))
row("bernoulli.p", "bernoulli.Tensor")(lambda call, x, p, _: w.rng.bernoulli(_key(call), p, x.shape))
row("exponential")(lambda call, x, rate, _: w.rng.exponential(_key(call), x.shape, call.wide) / rate)
row("poisson")(lambda call, rate, generator: w.rng.poisson(_key(call, generator), rate))
row("binomial")(lambda call, count, p, generator: w.rng.binomial(_key(call, generator), count, p))
row("_standard_gamma")(lambda call, a, generator: w.rng.gamma(_key(call, generator), a))
row("_sample_dirichlet")(lambda call, a, generator: w.rng.dirichlet(_key(call, generator), a))


@row("native_dropout")
def _dropout(call: Call, x: Tensor, p: float, training: bool | None) -> tuple[Tensor, Tensor]:
    if training is False:
        return x, w.ones(x.shape, w.bool_)
    kept = w.rng.bernoulli(_key(call), 1 - p, x.shape)
    return widened(x) * cast(kept, call.wide) * (0 if p == 1 else 1 / (1 - p)), kept


@row("rrelu_with_noise_functional")
def _random_slope(
    call: Call, x: Tensor, noise: Tensor, low: float, high: float, training: bool, _: Any
) -> list[Tensor]:
    slope = _uniform(call, x.shape) * (high - low) + low if training else (low + high) / 2
    factor = w.where(x <= 0, slope, cast(1, x.dtype))
    return [x * factor, factor if training else noise]


@row("geometric")
def _trials(call: Call, x: Tensor, p: float, _: Any) -> Tensor:
    return w.floor(w.rng.exponential(_key(call), x.shape, w.f64) / -math.log1p(-p)) + 1


@row("multinomial")
def _multinomial(call: Call, weights: Tensor, count: Size, replace: bool, _: Any) -> Tensor:
    weights = widened(weights)
    if not replace:
        # The categories ring as clocks whose rates are their weights.
        return w.topk(w.log(weights) - w.log(w.rng.exponential(_key(call), weights.shape, weights.dtype)), count)[1]
    logits = w.broadcast_to(w.unsqueeze(w.log(weights), -2), (*weights.shape[:-1], count, weights.shape[-1]))
    return w.rng.categorical(_key(call), logits)
