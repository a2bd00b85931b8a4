"""Reductions over sliding windows, and their derivatives. As weft's pooling does, they reduce a view of the windows."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from weft import _core
from weft.jax import _forms
from weft.jax._forms import Combine, Tensors, extreme, is_empty, padded, permuted, reshaped, same
from weft.jax._rows_reductions import extreme_over
from weft.jax._table import Equation, Shape, Tensor, row


class _Windows:
    """The windows that the parameters of an equation describe."""

    def __init__(self, eqn: Equation, params: dict[str, Any]) -> None:
        def steps(name: str) -> list[int]:
            return [int(eqn.dim(step)) for step in params.get(name, [1] * len(self._lengths))]

        self._lengths = [eqn.dim(length) for length in params["window_dimensions"]]
        self._margins = [(eqn.dim(before), eqn.dim(after)) for before, after in params["padding"]]
        self._strides = steps("window_strides")
        self._spacings = steps("base_dilation")
        self._dilations = steps("window_dilation")
        self.taps: Shape = tuple(length for length in self._lengths if not same(length, 1))

    def of(self, x: Tensor, filling: Tensor) -> Tensor:
        """[windows..., taps...]."""
        for axis, (before, after) in enumerate(self._margins):
            x = padded(x, axis, before, after, filling, self._spacings[axis] - 1)
        for axis, length in enumerate(self._lengths):
            if not same(length, 1):
                x = _core.sliding_window_view(
                    x, length, axis, stride=self._strides[axis], dilation=self._dilations[axis]
                )
            elif self._strides[axis] > 1:
                x = _core.slice(x, axis, None, None, self._strides[axis])
        return x

    def tap_axes(self) -> list[int]:
        return [len(self._lengths) + i for i in range(len(self.taps))]

    def fold(self, combine: Combine, starts: Sequence[Tensor], views: Sequence[Tensor]) -> Tensors:
        """Combines the taps of `views` into `starts`, one after another."""
        rank = len(self._lengths)
        sequences = [permuted(view, [*self.tap_axes(), *range(rank)]) for view in views]
        carry = [_core.broadcast_to(start, views[0].shape[:rank]) for start in starts]
        return _forms.fold(combine, carry, sequences, len(self.taps))


@row("reduce_window_sum", "reduce_window_max", "reduce_window_min")
def _reduce_window_by_op(eqn: Equation, x: Tensor, **params: Any) -> Tensor:
    if is_empty(eqn.shape()):
        return _core.zeros(eqn.shape(), x.dtype)
    windows, greatest = _Windows(eqn, params), eqn.name == "reduce_window_max"
    if eqn.name == "reduce_window_sum":
        result = _core.sum(windows.of(x, _core.zeros((), x.dtype)), windows.tap_axes()).to(x.dtype)
    else:
        result = extreme_over(windows.of(x, extreme(x, not greatest)), windows.tap_axes(), greatest)
    return reshaped(result, eqn.shape())


@row("reduce_window")
def _reduce_window(eqn: Equation, *operands: Tensor, jaxpr: Any, **params: Any) -> Tensors:
    arrays, starts = operands[: len(operands) // 2], operands[len(operands) // 2 :]
    if is_empty(eqn.shape()):
        return [_core.zeros(eqn.shape(), x.dtype) for x in arrays]
    windows = _Windows(eqn, params)
    views = [windows.of(x, start) for x, start in zip(arrays, starts, strict=True)]
    is_element = windows.of(_core.ones(arrays[0].shape, _core.bool_), _core.zeros((), _core.bool_))

    def combine(held: Tensors, tap: Tensors) -> Tensors:
        """It skips the padding, which tells if a start is no identity."""
        combined = _forms.by_element(eqn, jaxpr)(held, tap[1:])
        return [_core.where(tap[0], new, old) for new, old in zip(combined, held, strict=True)]

    return [reshaped(x, eqn.shape()) for x in windows.fold(combine, starts, [is_element, *views])]


def _selected(windows: _Windows, x: Tensor, select_prim: Any, companions: Tensor) -> Tensor:
    """For each window of `x`, the element of the view `companions` at the tap that `select_prim` selects."""
    greatest = select_prim.name == "ge"

    def select(held: Tensors, tap: Tensors) -> Tensors:
        stays = held[0] >= tap[0] if greatest else held[0] <= tap[0]
        return [_core.where(stays, old, new) for old, new in zip(held, tap, strict=True)]

    worst = extreme(x, not greatest)
    view = windows.of(x, worst)
    starts = [worst, _core.zeros((), companions.dtype)]
    return windows.fold(select, starts, [view, _core.broadcast_to(companions, view.shape)])[1]


@row("select_and_gather_add")
def _select_and_gather_add(eqn: Equation, tangents: Tensor, x: Tensor, *, select_prim: Any, **params: Any) -> Tensor:
    if is_empty(eqn.shape()):
        return _core.zeros(eqn.shape(), x.dtype)
    windows = _Windows(eqn, params)
    return reshaped(_selected(windows, x, select_prim, windows.of(tangents, _core.zeros((), x.dtype))), eqn.shape())


@row("select_and_scatter_add")
def _select_and_scatter_add(eqn: Equation, source: Tensor, x: Tensor, *, select_prim: Any, **params: Any) -> Tensor:
    """Each window passes its element of `source` to the tap that it selects, and the view's transpose adds them up."""
    if is_empty(source.shape) or is_empty(x.shape):
        return _core.zeros_like(x)
    windows = _Windows(eqn, params)
    numbers = reshaped(_core.arange(_forms.count(windows.taps), _core.i32), windows.taps)
    chosen = _selected(windows, x, select_prim, numbers)
    column = (*chosen.shape, *(1 for _ in windows.taps))
    shares = _core.where(reshaped(chosen, column) == numbers, reshaped(source, column), _core.zeros((), x.dtype))
    if _forms.is_float(x):
        zero = _core.zeros((), x.dtype)
        return _core.vjp(lambda xs: [windows.of(xs[0], zero)], [_core.zeros_like(x)])[1]([shares])[0]
    # Integers have no derivatives, so they are scattered. Position 0 takes what the padding gets.
    size = _forms.count(x.shape)
    places = windows.of(reshaped(_core.arange(1, size + 1, _core.i64), x.shape), _core.zeros((), _core.i64))
    return reshaped(_core.slice(_core.zeros((size + 1,), x.dtype).at(places).add(shares), 0, 1), x.shape)
