"""Contractions, convolutions and Fourier transforms."""

from __future__ import annotations

import functools
import string
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from weft import _core
from weft.jax._forms import is_empty, other_axes, padded, permuted, placed, reshaped, same
from weft.jax._table import Dim, Equation, Tensor, row

_CONVOLUTIONS = {1: _core.conv1d, 2: _core.conv2d, 3: _core.conv3d}
_TRANSPOSED_CONVOLUTIONS = {1: _core.conv_transpose1d, 2: _core.conv_transpose2d, 3: _core.conv_transpose3d}


def _in_one_type(eqn: Equation, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    """The operands in the type in which their products are summed: the result's, unless that rounds a float."""
    floats = [z.dtype for z in (x, y) if not _core.can_cast(z.dtype, _core.i64) and z.dtype != _core.u64]
    dtype = _core.result_type([eqn.dtype(), *floats])
    dtype = _core.i32 if dtype == _core.bool_ else dtype
    return x.to(dtype), y.to(dtype)


def _einsum(x: Tensor, of_x: Sequence[int], y: Tensor, of_y: Sequence[int], of_result: Sequence[int]) -> Tensor:
    left, right, result = ("".join(string.ascii_letters[i] for i in labels) for labels in (of_x, of_y, of_result))
    return _core.einsum(f"{left},{right}->{result}", [x, y])


@row("dot_general")
def _dot_general(eqn: Equation, x: Tensor, y: Tensor, *, dimension_numbers: Any, **_: Any) -> Tensor:
    (x_summed, y_summed), (x_batch, y_batch) = dimension_numbers
    shared = dict(zip((*y_summed, *y_batch), (*x_summed, *x_batch), strict=True))
    of_y = [shared.get(axis, x.ndim + axis) for axis in range(y.ndim)]
    of_result = [*x_batch, *other_axes(x.ndim, shared.values()), *(label for label in of_y if label >= x.ndim)]
    x, y = _in_one_type(eqn, x, y)
    order = eqn.orders_read[0]
    if order and of_result[order[-1]] == x.ndim - 1:
        # The gradient by a matrix is the transpose of a product. With the operands swapped, it is made as it is read.
        swapped = _einsum(y, of_y, x, range(x.ndim), [of_result[axis] for axis in order])
        return placed(swapped, order, len(order)).to(eqn.dtype())
    return _einsum(x, range(x.ndim), y, of_y, of_result).to(eqn.dtype())


@row("ragged_dot_general")
def _ragged_dot_general(eqn: Equation, *operands: Tensor, **params: Any) -> list[Tensor]:
    """JAX's own dense formula, which it also runs on the CPU."""
    from jax._src.lax.lax import _ragged_dot_general_impl

    return eqn.trace(functools.partial(_ragged_dot_general_impl, **params), *operands)


@dataclass(frozen=True)
class _Slide:
    """How the filters move along one axis of the images."""

    before: Dim
    after: Dim
    stride: int
    spacing: int  # From one pixel to the next.
    dilation: int  # From one tap to the next.


def _common_margin(before: Dim, after: Dim) -> int:
    """As much of two margins as the option `padding` can take."""
    return max(min(before, after), 0) if isinstance(before, int) and isinstance(after, int) else 0


def _per_axis(values: Sequence[int]) -> Any:
    return values[0] if len(values) == 1 else tuple(values)


def _split_first(x: Tensor, parts: int) -> Tensor:
    return reshaped(x, (parts, x.shape[0] // parts, *x.shape[1:]))


def _convolve_spaced(x: Tensor, filters: Tensor, slides: Sequence[_Slide], groups: int) -> Tensor:
    """With space between the pixels and no stride, it is a transposed convolution, which multiplies no zeros."""
    reaches = [(filters.shape[2 + i] - 1) * slide.dilation for i, slide in enumerate(slides)]
    cuts = [_common_margin(reach - s.before, reach - s.after) for reach, s in zip(reaches, slides, strict=True)]
    turned = _core.swapaxes(_split_first(_core.flip(filters, list(range(2, x.ndim))), groups), 1, 2)
    result = _TRANSPOSED_CONVOLUTIONS[len(slides)](
        x,
        _core.flatten(turned, 0, 1),
        stride=_per_axis([slide.spacing for slide in slides]),
        padding=_per_axis(cuts),
        dilation=_per_axis([slide.dilation for slide in slides]),
        groups=groups,
    )
    for i, slide in enumerate(slides):
        kept = reaches[i] - cuts[i]
        result = padded(result, 2 + i, slide.before - kept, slide.after - kept, _core.zeros((), x.dtype))
    return result


def _convolve_by_windows(x: Tensor, filters: Tensor, slides: Sequence[_Slide], groups: int) -> Tensor:
    """For any number of axes. `x` is padded already."""
    for axis, slide in enumerate(slides, 2):
        x = _core.sliding_window_view(x, filters.shape[axis], axis, stride=slide.stride, dilation=slide.dilation)
    grouped = reshaped(x, (x.shape[0], groups, filters.shape[1], *x.shape[2:]))
    batch, group, channel, *rest, out = range(grouped.ndim + 1)
    of_filters = [group, out, channel, *rest[len(slides) :]]
    of_result = [batch, group, out, *rest[: len(slides)]]
    sums = _einsum(grouped, range(grouped.ndim), _split_first(filters, groups), of_filters, of_result)
    return _core.flatten(sums, 1, 2)


def _convolve(x: Tensor, filters: Tensor, slides: Sequence[_Slide], groups: int) -> Tensor:
    """Slides filters [out, in / groups, window...] over [batch, in, extents...]."""
    has_op = len(slides) in _CONVOLUTIONS
    if has_op and any(slide.spacing > 1 for slide in slides) and all(slide.stride == 1 for slide in slides):
        return _convolve_spaced(x, filters, slides, groups)
    margins = [_common_margin(slide.before, slide.after) if has_op else 0 for slide in slides]
    for axis, (slide, margin) in enumerate(zip(slides, margins, strict=True), 2):
        x = padded(x, axis, slide.before - margin, slide.after - margin, _core.zeros((), x.dtype), slide.spacing - 1)
    if not has_op:
        return _convolve_by_windows(x, filters, slides, groups)
    return _CONVOLUTIONS[len(slides)](
        x,
        filters,
        stride=_per_axis([slide.stride for slide in slides]),
        padding=_per_axis(margins),
        dilation=_per_axis([slide.dilation for slide in slides]),
        groups=groups,
    )


@row("conv_general_dilated")
def _conv_general_dilated(
    eqn: Equation,
    x: Tensor,
    filters: Tensor,
    *,
    window_strides: Any,
    padding: Any,
    lhs_dilation: Any,
    rhs_dilation: Any,
    dimension_numbers: Any,
    feature_group_count: Any,
    batch_group_count: Any,
    **_: Any,
) -> Tensor:
    if is_empty(eqn.shape()) or is_empty(x.shape) or is_empty(filters.shape):
        return _core.zeros(eqn.shape(), eqn.dtype())
    x, filters = _in_one_type(eqn, x, filters)
    x, filters = permuted(x, dimension_numbers.lhs_spec), permuted(filters, dimension_numbers.rhs_spec)
    groups = int(eqn.dim(feature_group_count))
    if not same(eqn.dim(batch_group_count), 1):
        groups = int(eqn.dim(batch_group_count))
        x = _core.flatten(_core.swapaxes(_split_first(x, groups), 0, 1), 1, 2)
    slides = [
        _Slide(eqn.dim(before), eqn.dim(after), *(int(eqn.dim(step)) for step in steps))
        for (before, after), *steps in zip(padding, window_strides, lhs_dilation, rhs_dilation, strict=True)
    ]
    result = _convolve(x, filters, slides, groups).to(eqn.dtype())
    return reshaped(placed(result, dimension_numbers.out_spec, result.ndim), eqn.shape())


_TRANSFORMS = {"FFT": _core.fftn, "IFFT": _core.ifftn, "RFFT": _core.rfftn, "IRFFT": _core.irfftn}


@row("fft")
def _fft(eqn: Equation, x: Tensor, *, fft_type: Any, fft_lengths: Any, **_: Any) -> Tensor:
    if is_empty(x.shape) or is_empty(eqn.shape()):
        return _core.zeros(eqn.shape(), eqn.dtype())
    if not fft_lengths:
        return x
    return _TRANSFORMS[fft_type.name](x, s=tuple(eqn.dim(length) for length in fft_lengths))
