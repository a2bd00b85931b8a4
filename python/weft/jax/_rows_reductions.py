"""Reductions, running totals and sorts."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

from weft import _core
from weft.jax import _forms
from weft.jax._forms import Combine, Tensors, extreme, is_complex, is_empty, other_axes, permuted
from weft.jax._table import Equation, Tensor, row


def _in_order(combine: Combine, starts: Sequence[Tensor], operands: Sequence[Tensor], axes: Sequence[int]) -> Tensors:
    """A reduction that weft has no op for, which takes its elements one after another."""
    kept = other_axes(operands[0].ndim, axes)
    shape = tuple(operands[0].shape[axis] for axis in kept)
    sequences = [permuted(x, [*sorted(axes), *kept]) for x in operands]
    return _forms.fold(combine, [_core.broadcast_to(start, shape) for start in starts], sequences, len(axes))


def _by(function: Callable[[Tensor, Tensor], Tensor], start: Tensor, x: Tensor, axes: Sequence[int]) -> Tensor:
    return _in_order(lambda a, b: [function(a[0], b[0])], [start], [x], axes)[0]


@row("reduce")
def _reduce(eqn: Equation, *operands: Tensor, jaxpr: Any, dimensions: Sequence[int], **_: Any) -> Tensors:
    half = len(operands) // 2
    return _in_order(_forms.by_element(eqn, jaxpr), operands[half:], operands[:half], dimensions)


@row("reduce_sum", "reduce_prod")
def _reduce_arithmetic(eqn: Equation, x: Tensor, *, axes: Sequence[int], **_: Any) -> Tensor:
    return (_core.sum if eqn.name == "reduce_sum" else _core.prod)(x, list(axes)).to(x.dtype)


def extreme_over(x: Tensor, axes: Sequence[int], greatest: bool) -> Tensor:
    """The maximum or the minimum, also of complex numbers and of nothing."""
    if is_complex(x) or is_empty(x.shape):
        return _by(_forms.maximum if greatest else _forms.minimum, extreme(x, not greatest), x, axes)
    return (_core.max if greatest else _core.min)(x, list(axes))


@row("reduce_max", "reduce_min")
def _reduce_extreme(eqn: Equation, x: Tensor, *, axes: Sequence[int], **_: Any) -> Tensor:
    return extreme_over(x, axes, eqn.name == "reduce_max")


@row("reduce_and")
def _reduce_and(eqn: Equation, x: Tensor, *, axes: Sequence[int], **_: Any) -> Tensor:
    if x.dtype == _core.bool_:
        return _core.all(x, list(axes))
    return _by(operator.and_, ~_core.zeros((), x.dtype), x, axes)


@row("reduce_or")
def _reduce_or(eqn: Equation, x: Tensor, *, axes: Sequence[int], **_: Any) -> Tensor:
    if x.dtype == _core.bool_:
        return _core.any(x, list(axes))
    return _by(operator.or_, _core.zeros((), x.dtype), x, axes)


@row("reduce_xor")
def _reduce_xor(eqn: Equation, x: Tensor, *, axes: Sequence[int], **_: Any) -> Tensor:
    return _by(operator.xor, _core.zeros((), x.dtype), x, axes)


@row("argmax", "argmin")
def _arg_extreme(eqn: Equation, x: Tensor, *, axes: Sequence[int], **_: Any) -> Tensor:
    return (_core.argmax if eqn.name == "argmax" else _core.argmin)(x, list(axes)).to(eqn.dtype())


def _logaddexp_of_complex(x: Tensor, y: Tensor) -> Tensor:
    larger = _forms.maximum(x, y)
    return larger + _core.log1p(_core.exp(_forms.minimum(x, y) - larger))


def _with_principal_phase(x: Tensor) -> Tensor:
    return _core.make_complex(_core.real(x), _core.remainder(_core.imag(x) + math.pi, math.tau) - math.pi)


_RUNNING = {
    "cumsum": _core.cumsum,
    "cumprod": _core.cumprod,
    "cummax": _core.cummax,
    "cummin": _core.cummin,
    "cumlogsumexp": _core.logcumsumexp,
}
_RUNNING_COMPLEX = {"cummax": _forms.maximum, "cummin": _forms.minimum, "cumlogsumexp": _logaddexp_of_complex}


@row(*_RUNNING)
def _running(eqn: Equation, x: Tensor, *, axis: int, reverse: bool, **_: Any) -> Tensor:
    x = _core.flip(x, axis) if reverse else x
    if is_complex(x) and eqn.name in _RUNNING_COMPLEX:
        combine = _RUNNING_COMPLEX[eqn.name]
        (totals,) = _core.associative_scan(lambda a, b: [combine(a[0], b[0])], [x], axis=axis)
        totals = _with_principal_phase(totals) if eqn.name == "cumlogsumexp" else totals
    else:
        totals = _RUNNING[eqn.name](x, axis).to(x.dtype)
    return _core.flip(totals, axis) if reverse else totals


@row("sort")
def _sort(eqn: Equation, *operands: Tensor, dimension: int, num_keys: int, **_: Any) -> Tensors:
    """One stable sort for each key, from the least significant on."""
    keys = [part for x in operands[:num_keys] for part in ([_core.real(x), _core.imag(x)] if is_complex(x) else [x])]
    order = _core.argsort(keys.pop(), dimension)
    for key in reversed(keys):
        order = _core.gather(order, dimension, _core.argsort(_core.gather(key, dimension, order), dimension))
    return [_core.gather(x, dimension, order) for x in operands]


@row("top_k")
def _top_k(eqn: Equation, x: Tensor, *, k: Any, axis: int = -1, **_: Any) -> Tensors:
    order = _core.topk(_forms.total_order(x), eqn.dim(k), axis)[1]
    return [_core.gather(x, axis, order), order.to(eqn.dtype(1))]


@row("approx_top_k")
def _approx_top_k(eqn: Equation, x: Tensor, *, reduction_dimension: int, is_max_k: bool, **_: Any) -> Tensors:
    """Exact, as in JAX on any device but a TPU."""
    values, order = _core.topk(x, eqn.shape()[reduction_dimension], reduction_dimension, largest=is_max_k)
    return [values, order.to(eqn.dtype(1))]
