"""Views, and other ops that rearrange elements."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch

from weft import _core as w
from weft._exported import Unsupported
from weft.torch._layout import base_of, dense_order
from weft.torch._sizes import constant
from weft.torch._table import (
    Call,
    Operand,
    Size,
    Tensor,
    along,
    cast,
    gradients,
    is_static,
    is_tensor,
    product,
    row,
)

# What PyTorch writes for a slice that has no end.
_NO_END = 2**62

row("view.default", "_unsafe_view", "_reshape_alias", "prims::reshape")(lambda call, x, shape, *_: w.reshape(x, shape))
row("permute", "prims::transpose")(lambda call, x, order: w.transpose(x, list(order)) if x.ndim else x)
row("transpose.int")(lambda call, x, a, b: w.swapaxes(x, a, b) if x.ndim else x)
row("t")(lambda call, x: w.transpose(x))
row("unsqueeze")(lambda call, x, axis: w.unsqueeze(x, axis))
row("flip", "prims::rev")(lambda call, x, axes: w.flip(x, list(axes)) if x.ndim and axes else x)
row("diagonal")(lambda call, x, offset, first, second: w.diagonal(x, offset, first, second))
row("repeat")(lambda call, x, counts: w.tile(x, counts))
row("tril")(lambda call, x, offset: w.tril(x, offset))
row("triu")(lambda call, x, offset: w.triu(x, offset))
row("split_with_sizes")(lambda call, x, sizes, axis: w.split_sizes(x, list(sizes), axis))
row("view_as_real")(lambda call, x: w.bitcast(x, call.dtype))
row("view_as_complex")(lambda call, x: w.bitcast(x, call.dtype))


@row("view.dtype", "prims::view_of_dtype")
def _view_as(call: Call, x: Tensor, _: Any) -> Tensor:
    before, after = call.example(0).element_size(), call.result.element_size()
    x = cast(x, w.u8) if x.dtype == w.bool_ else x
    if after > before:
        x = w.reshape(x, (*x.shape[:-1], x.shape[-1] // (after // before), after // before))
    x = w.bitcast(x, w.u8 if call.dtype == w.bool_ else call.dtype)
    return w.flatten(x, -2, -1) if after < before else x


@row("squeeze", "prims::squeeze")
def _squeeze(call: Call, x: Tensor, axes: int | Sequence[int] | None = None) -> Tensor:
    axes = range(x.ndim) if axes is None else [axes] if isinstance(axes, int) else axes
    # Each comparison records a guard, so that an exported program refuses a size of 1 that it would not drop.
    ones = [axis for axis in axes if x.ndim and x.shape[axis] == 1]
    return x if call.result.ndim == x.ndim else w.squeeze(x, ones)


@row("expand")
def _expand(call: Call, x: Tensor, shape: Sequence[Size], *_: Any) -> Tensor:
    kept = [x.shape[axis - len(shape)] if is_static(size, -1) else size for axis, size in enumerate(shape)]
    return w.broadcast_to(x, kept)


@row("prims::broadcast_in_dim")
def _broadcast_in_dim(call: Call, x: Tensor, shape: Sequence[Size], axes: Sequence[int]) -> Tensor:
    sizes = dict(zip(axes, x.shape, strict=True))
    return w.broadcast_to(w.reshape(x, [sizes.get(axis, 1) for axis in range(len(shape))]), shape)


@row("select.int")
def _select(call: Call, x: Tensor, axis: int, index: Operand) -> Tensor:
    return w.take(x, index, axis) if is_tensor(index) else w.select(x, axis, index)


def _steps_from(start: Operand | None, step: Operand, count: Size, size: Size) -> Tensor:
    """The positions of a slice whose bounds are data, and whose length is not."""
    first = cast(0 if start is None else start, w.i64)
    return w.where(first < 0, w.maximum(first + size, 0), first) + w.arange(count) * step


@row("slice.Tensor")
def _slice(call: Call, x: Tensor, axis: int, start: Size | None, stop: Size | None, step: Size) -> Tensor:
    if is_tensor(start) or is_tensor(stop) or is_tensor(step):
        length = call.translator.symbols.size(call.result.shape[axis])
        return w.take(x, _steps_from(start, step, length, x.shape[axis]), axis)
    stop = None if isinstance(stop, int) and stop >= _NO_END else stop
    return w.slice(x, axis, start, stop, min(constant(step), 2**31 - 1))


def _on_axis(x: Tensor, axis: int, index: Any) -> tuple[Any, ...]:
    return (slice(None),) * (axis % x.ndim) + (index,)


@row("slice_scatter")
def _put_slice(call: Call, x: Tensor, part: Tensor, axis: int, start: Size, stop: Size, step: Size) -> Tensor:
    if is_tensor(start) or is_tensor(stop) or is_tensor(step):
        positions = _steps_from(start, step, part.shape[axis], x.shape[axis])
        return x.at(_on_axis(x, axis, positions)).set(cast(part, x.dtype))
    stop = None if isinstance(stop, int) and stop >= _NO_END else stop
    return x.at(_on_axis(x, axis, slice(start, stop, constant(step)))).set(cast(part, x.dtype))


@row("select_scatter")
def _put_position(call: Call, x: Tensor, part: Tensor, axis: int, index: Size) -> Tensor:
    return x.at(_on_axis(x, axis, index)).set(cast(part, x.dtype))


@row("diagonal_scatter")
def _put_diagonal(call: Call, x: Tensor, part: Tensor, offset: int, first: int, second: int) -> Tensor:
    steps = w.arange(part.shape[-1])
    moved = w.moveaxis(x, [first, second], [-2, -1])
    moved = moved.at((..., steps + max(-offset, 0), steps + max(offset, 0))).set(cast(part, x.dtype))
    return w.moveaxis(moved, [-2, -1], [first, second])


@row("cat")
def _concatenate(call: Call, tensors: Sequence[Tensor], axis: int) -> Tensor:
    # An empty vector may stand among tensors of any rank.
    return w.concatenate(
        [cast(x, call.dtype) for x in tensors if x.ndim == call.result.ndim], axis if call.result.ndim > 1 else 0
    )


@row("unfold")
def _unfold(call: Call, x: Tensor, axis: int, length: Size, step: int) -> Tensor:
    if x.ndim == 0:
        return w.broadcast_to(x, (length,))
    if length == 0:
        return w.zeros([call.translator.symbols.size(size) for size in call.result.shape], x.dtype)
    return w.sliding_window_view(x, length, axis, stride=step)


def _pad(x: Tensor, amounts: Sequence[Size], filling: Any) -> Tensor:
    """PyTorch lists the amounts from the last axis on, and cuts off what is negative."""
    for position in range(len(amounts) // 2):
        axis, before, after = -1 - position, amounts[2 * position], amounts[2 * position + 1]
        x = w.pad(x, axis, w.maximum(before, 0), w.maximum(after, 0), filling)
        x = w.slice(x, axis, -w.minimum(before, 0), x.shape[axis] + w.minimum(after, 0))
    return x


row("constant_pad_nd")(lambda call, x, amounts, value: _pad(x, amounts, cast(value, x.dtype)))
for _name, _mode in {"reflection": w.PadMode.reflect, "replication": w.PadMode.edge}.items():
    row(*(f"{_name}_pad{rank}d" for rank in (1, 2, 3)))(lambda call, x, amounts, mode=_mode: _pad(x, amounts, mode))
    row(*(f"{_name}_pad{rank}d_backward" for rank in (1, 2, 3)))(
        lambda call, cotangent, x, amounts, mode=_mode: gradients(lambda x: _pad(x, amounts, mode), [x], cotangent)[0]
    )


def _positions(shape: Sequence[Size], strides: Sequence[Size], offset: Size) -> Tensor:
    positions = w.full(shape, offset, w.i64)
    for axis, (size, stride) in enumerate(zip(shape, strides, strict=True)):
        positions = positions + along(w.arange(size) * stride, axis, len(shape))
    return positions


def _memory_order(example: torch.Tensor) -> list[int]:
    order = dense_order(example)
    if order is None:
        raise Unsupported("the memory of a tensor that has gaps or overlaps")
    return order


@row("as_strided", "prims::as_strided")
def _as_strided(call: Call, x: Tensor, shape: Sequence[Size], strides: Sequence[Size], offset: Size | None) -> Tensor:
    base, size_of = base_of(call.node.args[0]), call.translator.symbols.size
    example = base.meta["val"]
    memory = w.flatten(w.transpose(call.values[base], _memory_order(example)))
    offset = (size_of(call.example(0).storage_offset()) if offset is None else offset) - size_of(
        example.storage_offset()
    )
    last = offset + sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True))
    if product(shape) > 0 and (offset < 0 or last >= memory.shape[0]):
        raise Unsupported("memory outside the tensor")
    return w.take(memory, _positions(shape, strides, offset))


@row("as_strided_scatter", "prims::as_strided_scatter")
def _put_strided(
    call: Call, x: Tensor, part: Tensor, shape: Sequence[Size], strides: Sequence[Size], offset: Size | None
) -> Tensor:
    if call.translator.symbols.size(call.example(0).storage_offset()) != 0:
        raise Unsupported("a tensor that starts inside its memory")
    order = _memory_order(call.example(0))
    laid_out = w.transpose(x, order)
    memory = w.flatten(laid_out).at((_positions(shape, strides, 0 if offset is None else offset),)).set(part)
    return w.transpose(w.reshape(memory, laid_out.shape), [order.index(axis) for axis in range(x.ndim)])


@row("resize", "prims::resize")
def _resize(call: Call, x: Tensor, shape: Sequence[Size], *_: Any) -> Tensor:
    if not call.result.is_contiguous():
        raise Unsupported("a memory format")
    memory, count = w.flatten(w.transpose(x, _memory_order(call.example(0)))), product(shape)
    return w.reshape(w.slice(w.pad(memory, 0, 0, w.maximum(count - memory.shape[0], 0)), 0, 0, count), shape)
