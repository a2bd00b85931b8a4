"""Attention, norms, softmax and resampling."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch

from weft import _core as w
from weft._exported import Unsupported
from weft.torch._table import Call, Size, Tensor, along, at_least_1d, cast, gradients, is_exact, product, row, widened

row("_softmax")(lambda call, x, axis, _: w.reshape(w.softmax(at_least_1d(cast(x, call.dtype)), axis), x.shape))
row("_log_softmax")(lambda call, x, axis, _: w.reshape(w.log_softmax(at_least_1d(cast(x, call.dtype)), axis), x.shape))


def _for_each_query_head(x: Tensor, query: Tensor) -> Tensor:
    if min(x.ndim, query.ndim) < 3 or x.shape[-3] == query.shape[-3] or x.shape[-3] == 1 or query.shape[-3] == 1:
        return x
    return w.repeat(x, query.shape[-3] // x.shape[-3], -3)


def _hiding_later_keys(query: Tensor, key: Tensor, mask: Tensor | None) -> Tensor:
    """PyTorch lines up the first query with the first key."""
    seen = w.tril(w.ones((query.shape[-2], key.shape[-2]), w.bool_))
    return seen if mask is None else mask & seen if mask.dtype == w.bool_ else w.where(seen, mask, -math.inf)


def _attention(query: Tensor, key: Tensor, value: Tensor, mask: Tensor, causal: bool, scale: float | None) -> Tensor:
    if query.ndim == 2:
        return w.squeeze(_attention(w.unsqueeze(query, 0), key, value, mask, causal, scale), 0)
    if causal and query.shape[-2] != key.shape[-2]:
        mask, causal = _hiding_later_keys(query, key, mask), False
    key, value = (_for_each_query_head(x if x.ndim > 2 else w.unsqueeze(x, 0), query) for x in (key, value))
    return w.attention(query, key, value, mask=mask, causal=causal, scale=scale)


def _scores(query: Tensor, key: Tensor, mask: Tensor, causal: bool, scale: float | None) -> Tensor:
    """What the softmax of attention takes."""
    query = widened(query)
    factor = w.rsqrt(cast(query.shape[-1], query.dtype)) if scale is None else scale
    scores = w.matmul(query, w.matrix_transpose(widened(_for_each_query_head(key, query)))) * factor
    hiding = _hiding_later_keys(query, key, mask) if causal else mask
    if hiding is None:
        return scores
    return w.where(hiding, scores, -math.inf) if hiding.dtype == w.bool_ else scores + hiding


row("weft::attention")(lambda call, *operands: _attention(*operands))


@row("scaled_dot_product_attention")
def _scaled_dot_product(call: Call, query: Tensor, key: Tensor, value: Tensor, mask: Tensor, *options: Any) -> Tensor:
    dropout, causal, scale, _ = options
    if not dropout:
        return _attention(query, key, value, mask, causal, scale)
    scores = _scores(query, key, mask, causal, scale)
    weights = w.where(w.all(scores == -math.inf, -1, keepdims=True), 0, w.softmax(scores))
    kept = w.rng.bernoulli(call.key(), 1 - dropout, weights.shape)
    weights = w.where(kept, weights * (0 if dropout == 1 else 1 / (1 - dropout)), 0)
    return w.matmul(weights, widened(_for_each_query_head(value, query)))


@row("weft::attention_backward")
def _attention_backward(
    call: Call, cotangent: Tensor, query: Tensor, key: Tensor, value: Tensor, mask: Tensor, *options: Any
) -> list[Tensor]:
    causal, scale, for_mask = options
    if for_mask:
        return gradients(
            lambda q, k, v, mask: _attention(q, k, v, mask, causal, scale), [query, key, value, mask], cotangent
        )
    return gradients(lambda q, k, v: _attention(q, k, v, mask, causal, scale), [query, key, value], cotangent)


@row("_scaled_dot_product_flash_attention_for_cpu")
def _flash(
    call: Call, query: Tensor, key: Tensor, value: Tensor, dropout: float, causal: bool, mask: Tensor, scale: float
) -> tuple[Tensor, Tensor]:
    if dropout:
        raise Unsupported("dropout")
    # The second result serves PyTorch's own gradient. It is computed only if something else reads it.
    totals = w.logsumexp(_scores(query, key, mask, causal, scale), -1)
    return _attention(query, key, value, mask, causal, scale), w.where(totals == -math.inf, 0, totals)


@row("_scaled_dot_product_flash_attention_for_cpu_backward")
def _flash_backward(call: Call, cotangent: Tensor, query: Tensor, key: Tensor, value: Tensor, *rest: Any) -> Any:
    *_, causal, mask, scale = rest
    return _attention_backward(call, cotangent, query, key, value, mask, causal, scale, False)


@row("_native_multi_head_attention")
def _multi_head_attention(call: Call, query: Tensor, key: Tensor, value: Tensor, *rest: Any) -> list[Tensor | None]:
    width, heads, in_weight, in_bias, out_weight, out_bias, mask, wants_weights, averages, mask_kind = rest

    def projected(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        return w.swapaxes(w.reshape(w.linear(x, weight, bias), (*x.shape[:2], heads, width // heads)), 1, 2)

    query, key, value = map(projected, (query, key, value), w.split(in_weight, 3), w.split(in_bias, 3))
    if mask is not None:  # Whatever is not zero hides. Kind 1 is [batch, keys].
        mask = w.logical_not(mask[:, None, None] if mask_kind == 1 else mask)
    mixed = w.flatten(w.swapaxes(w.attention(query, key, value, mask=mask), 1, 2), 2)
    if not wants_weights:
        return [w.linear(mixed, out_weight, out_bias), None]
    scores = w.matmul(query, w.matrix_transpose(key)) * w.rsqrt(cast(width // heads, query.dtype))
    weights = w.softmax(scores if mask is None else w.where(mask, scores, -math.inf))
    return [w.linear(mixed, out_weight, out_bias), w.mean(weights, 1) if averages else weights]


@row("_transformer_encoder_layer_fwd")
def _encoder_layer(call: Call, x: Tensor, *rest: Any) -> Tensor:
    """nn.TransformerEncoderLayer is one op in inference."""
    (uses_gelu, norm_first, epsilon), (mask, mask_kind) = rest[6:9], rest[17:]

    def attend(x: Tensor) -> Tensor:
        return _multi_head_attention(call, x, x, x, *rest[:6], mask, False, False, mask_kind)[0]

    def feed_forward(x: Tensor) -> Tensor:
        return w.linear((w.gelu if uses_gelu else w.relu)(w.linear(x, *rest[13:15])), *rest[15:17])

    for block, (gain, bias) in [(attend, rest[9:11]), (feed_forward, rest[11:13])]:
        x = (
            x + block(w.layer_norm(x, gain, bias, epsilon))
            if norm_first
            else w.layer_norm(x + block(x), gain, bias, epsilon)
        )
    return x


def _moments(x: Tensor, axes: Sequence[int], epsilon: float) -> tuple[Tensor, Tensor]:
    """The mean and the reciprocal of the deviation."""
    return w.mean(x, axes, keepdims=True), w.rsqrt(w.var(x, axes, keepdims=True) + cast(epsilon, x.dtype))


@row("native_layer_norm")
def _layer_norm(
    call: Call, x: Tensor, shape: Sequence[Size], gain: Tensor | None, bias: Tensor | None, epsilon: float
) -> list[Tensor]:
    gain = w.ones(shape, x.dtype) if gain is None else gain
    bias = w.zeros(shape, x.dtype) if bias is None else bias
    mean, scale = _moments(widened(x), list(range(-len(shape), 0)), epsilon)
    is_plain = isinstance(epsilon, int | float) and epsilon >= 0
    result = w.layer_norm(x, gain, bias, epsilon) if is_plain else (x - mean) * scale * gain + bias
    return [result, w.zeros_like(mean) if product(shape) == 0 else mean, scale]


@row("_fused_rms_norm")
def _rms_norm(call: Call, x: Tensor, shape: Sequence[Size], gain: Tensor | None, epsilon: float | None) -> list[Tensor]:
    epsilon = torch.finfo(torch.float64 if x.dtype == w.f64 else torch.float32).eps if epsilon is None else epsilon
    scale = w.rsqrt(w.mean(w.square(widened(x)), list(range(-len(shape), 0)), keepdims=True) + epsilon)
    gain = w.ones(shape, x.dtype) if gain is None else gain
    return [w.rms_norm(x, gain, epsilon) if epsilon >= 0 else x * scale * gain, scale]


row("rms_norm", "weft::rms_norm")(lambda call, *operands: _rms_norm(call, *operands)[0])


@row("weft::rms_norm_backward")
def _rms_norm_backward(call: Call, cotangent: Tensor, x: Tensor, shape: Any, gain: Tensor, epsilon: float) -> Any:
    inputs = [widened(each) for each in (x, gain) if each is not None]

    def forward(x: Tensor, gain: Tensor | None = None) -> Tensor:
        return cast(_rms_norm(call, x, shape, gain, epsilon)[0], cotangent.dtype)

    return gradients(forward, inputs, cotangent)


def _by_channel(x: Tensor, gain: Tensor | None, bias: Tensor | None) -> Tensor:
    x = x if gain is None else x * along(gain, 1, x.ndim)
    return x if bias is None else x + along(bias, 1, x.ndim)


@row("native_group_norm")
def _group_norm(call: Call, x: Tensor, gain: Tensor | None, bias: Tensor | None, *rest: Any) -> list[Tensor]:
    batch, channels, pixels, groups, epsilon = rest
    grouped = w.reshape(widened(x), (batch, groups, channels // groups * pixels))
    mean, scale = _moments(grouped, [2], epsilon)
    result = _by_channel(w.reshape((grouped - mean) * scale, x.shape), gain, bias)
    return [result, w.squeeze(mean, 2), w.squeeze(scale, 2)]


@row("_native_batch_norm_legit_functional")
def _batch_norm(call: Call, x: Tensor, gain: Tensor | None, bias: Tensor | None, *rest: Any) -> list[Tensor]:
    """The result, the batch's mean and reciprocal deviation, and the new running mean and variance."""
    running_mean, running_variance, training, momentum, epsilon = rest
    x, axes = widened(x), [0, *range(2, x.ndim)]
    if training:
        mean, variance = w.mean(x, axes), w.var(x, axes)
    else:
        mean, variance = cast(running_mean, x.dtype), cast(running_variance, x.dtype)
    scale = w.rsqrt(variance + epsilon)
    result = _by_channel(x - along(mean, 1, x.ndim), scale if gain is None else scale * gain, bias)
    if training and running_mean is not None:
        count = cast(product([x.shape[axis] for axis in axes]), x.dtype)
        running_mean = widened(running_mean) * (1 - momentum) + mean * momentum
        running_variance = widened(running_variance) * (1 - momentum) + variance * (count / (count - 1) * momentum)
    saved = [each if training else w.zeros((0,), x.dtype) for each in (mean, scale)]
    return [result, *saved, running_mean, running_variance]


@row("_native_batch_norm_legit_no_training")
def _batch_norm_for_inference(call: Call, *operands: Any) -> list[Tensor]:
    return _batch_norm(call, *operands[:5], False, *operands[5:])[:3]


@row("_native_batch_norm_legit.no_stats")
def _batch_norm_without_state(call: Call, x: Tensor, gain: Tensor | None, bias: Tensor | None, *rest: Any) -> Any:
    return _batch_norm(call, x, gain, bias, None, None, *rest)[:3]


def _sample(x: Tensor, grid: Tensor, mode: int, padding: int, align_corners: bool) -> Tensor:
    return w.grid_sample(
        x,
        grid,
        mode=w.Interpolation[("bilinear", "nearest", "bicubic")[mode]],
        padding_mode=w.GridPadding[("zeros", "border", "reflection")[padding]],
        align_corners=align_corners,
    )


row("grid_sampler_2d", "grid_sampler_3d")(lambda call, *operands: _sample(*operands))


@row("grid_sampler_2d_backward", "grid_sampler_3d_backward")
def _sample_backward(call: Call, cotangent: Tensor, x: Tensor, grid: Tensor, *options: Any) -> list[Tensor]:
    return gradients(lambda x, grid: _sample(x, grid, *options[:3]), [x, grid], cotangent)


@row("weft::interpolate_uint8")
def _interpolate_bytes(call: Call, _: Tensor) -> Tensor:
    raise Unsupported("bilinear or bicubic mode, unless the image is converted to float first")


def _triangle(distance: Tensor) -> Tensor:
    return w.maximum(1 - distance, 0)


def _cubic(distance: Tensor) -> Tensor:
    """Keys' kernel, with a = -1/2."""
    near, far = (1.5 * distance - 2.5) * distance * distance + 1, -0.5 * (distance - 1) * w.square(distance - 2)
    return w.where(distance < 1, near, w.where(distance < 2, far, 0))


def _antialiased(kernel: Callable[[Tensor], Tensor], x: Tensor, shape: Sequence[Size], *options: Any) -> Tensor:
    """Resamples by a matrix for each axis, with the kernel widened by as much as the image shrinks."""
    align_corners, *scales = options
    if is_exact(x.dtype):
        raise Unsupported("integers")
    x = widened(x)
    for axis, count, scale in zip((-2, -1), shape, scales, strict=True):
        size = cast(x.shape[axis], w.f64)
        if align_corners:
            step = w.where(cast(count, w.i64) > 1, (size - 1) / (count - 1), 0)
        else:
            step = cast(1 / scale, w.f64) if scale else size / count
        centres = (w.arange(0, count, 1, w.f64) + 0.5) * step
        offsets = w.unsqueeze(w.arange(0, x.shape[axis], 1, w.f64) + 0.5, 1) - centres
        weights = kernel(w.abs(offsets) / w.maximum(step, 1))
        x = w.swapaxes(w.matmul(w.swapaxes(x, axis, -1), cast(weights / w.sum(weights, 0), x.dtype)), axis, -1)
    return x


for _name, _kernel in {"bilinear": _triangle, "bicubic": _cubic}.items():
    row(f"_upsample_{_name}2d_aa.default")(lambda call, *operands, kernel=_kernel: _antialiased(kernel, *operands))
    row(f"_upsample_{_name}2d_aa_backward")(
        lambda call, cotangent, shape, before, *options, kernel=_kernel: gradients(
            lambda x: _antialiased(kernel, x, shape, *options), [w.zeros(before, call.wide)], widened(cotangent)
        )[0]
    )
