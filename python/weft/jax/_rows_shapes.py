"""Primitives that make, rearrange, cut and join arrays."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from weft import _core
from weft.jax._forms import padded, permuted, placed, reshaped, same
from weft.jax._table import Equation, Tensor, row


@row("iota")
def _iota(eqn: Equation, *, dimension: int, **_: Any) -> Tensor:
    shape = eqn.shape()
    return _core.broadcast_to(placed(_core.arange(shape[dimension], eqn.dtype()), [dimension], len(shape)), shape)


@row("empty", "empty2")
def _empty(eqn: Equation, **_: Any) -> Tensor:
    return _core.zeros(eqn.shape(), eqn.dtype())


@row("broadcast_in_dim")
def _broadcast_in_dim(eqn: Equation, x: Tensor, *, broadcast_dimensions: Sequence[int], **_: Any) -> Tensor:
    return _core.broadcast_to(placed(x, broadcast_dimensions, len(eqn.shape())), eqn.shape())


@row("reshape")
def _reshape(eqn: Equation, x: Tensor, *, dimensions: Sequence[int] | None, **_: Any) -> Tensor:
    return reshaped(permuted(x, dimensions or ()), eqn.shape())


@row("squeeze")
def _squeeze(eqn: Equation, x: Tensor, **_: Any) -> Tensor:
    return reshaped(x, eqn.shape())


@row("transpose")
def _transpose(eqn: Equation, x: Tensor, *, permutation: Sequence[int], **_: Any) -> Tensor:
    return permuted(x, permutation)


@row("rev")
def _rev(eqn: Equation, x: Tensor, *, dimensions: Sequence[int], **_: Any) -> Tensor:
    return _core.flip(x, list(dimensions)) if dimensions else x


@row("slice")
def _slice(eqn: Equation, x: Tensor, *, start_indices: Any, limit_indices: Any, strides: Any, **_: Any) -> Tensor:
    for axis, size in enumerate(x.shape):
        start, stop = eqn.dim(start_indices[axis]), eqn.dim(limit_indices[axis])
        step = 1 if strides is None else int(eqn.dim(strides[axis]))
        if step != 1 or not same(stop - start, size):
            x = _core.slice(x, axis, start, stop, step)
    return reshaped(x, eqn.shape())


@row("pad")
def _pad(eqn: Equation, x: Tensor, value: Tensor, *, padding_config: Any, **_: Any) -> Tensor:
    for axis, (before, after, between) in enumerate(padding_config):
        x = padded(x, axis, eqn.dim(before), eqn.dim(after), value, eqn.dim(between))
    return reshaped(x, eqn.shape())


@row("concatenate")
def _concatenate(eqn: Equation, *pieces: Tensor, dimension: int, **_: Any) -> Tensor:
    return _core.concatenate(list(pieces), dimension)


@row("stack")
def _stack(eqn: Equation, *pieces: Tensor, axis: int, **_: Any) -> Tensor:
    return _core.stack(list(pieces), axis)


@row("split")
def _split(eqn: Equation, x: Tensor, *, sizes: Any, axis: int, **_: Any) -> list[Tensor]:
    return _core.split_sizes(x, [eqn.dim(size) for size in sizes], axis)


@row("unstack")
def _unstack(eqn: Equation, x: Tensor, *, axis: int, **_: Any) -> list[Tensor]:
    return _core.unstack(x, axis)


@row("tile")
def _tile(eqn: Equation, x: Tensor, *, reps: Any, **_: Any) -> Tensor:
    return _core.tile(x, tuple(eqn.dim(copies) for copies in reps))
