"""The standard's searching, sorting and set functions."""

from __future__ import annotations

from typing import Literal, NamedTuple

from weft import _core, _masks
from weft._array import Array, ArrayLike, Axes, operand, tensor_of
from weft._options import choice


def argmax(x: Array, /, *, axis: int | None = None, keepdims: bool = False) -> Array:
    """The position of the first NaN, or else of the first maximum."""
    return Array(_core.argmax(tensor_of(x), axis, keepdims))


def argmin(x: Array, /, *, axis: int | None = None, keepdims: bool = False) -> Array:
    """The position of the first NaN, or else of the first minimum."""
    return Array(_core.argmin(tensor_of(x), axis, keepdims))


def count_nonzero(x: Array, /, *, axis: Axes = None, keepdims: bool = False) -> Array:
    """The number of elements that are not zero."""
    return Array(_core.sum(tensor_of(x).to(_core.bool_), axis, keepdims))


def nonzero(x: Array, /) -> tuple[Array, ...]:
    """For each axis, the positions of the elements that are not zero. It works only outside traces."""
    tensor = tensor_of(x)
    if tensor.ndim == 0:
        raise _core.ShapeError("nonzero: an array of rank 0 has no positions")
    return tuple(map(Array, _masks.nonzero(tensor, "nonzero")))


def searchsorted(
    x1: Array, x2: ArrayLike, /, *, side: Literal["left", "right"] = "left", sorter: Array | None = None
) -> Array:
    """For each of `x2`, the position in the sorted vector `x1` at which it could be inserted."""
    order = None if sorter is None else tensor_of(sorter)
    among_equals = choice(_core.SearchSide, side, "side")
    return Array(_core.searchsorted(tensor_of(x1), operand(x2), side=among_equals, sorter=order))


def sort(x: Array, /, *, axis: int = -1, descending: bool = False, stable: bool = True) -> Array:
    """The elements in order, with NaN above infinity. It is always stable."""
    return Array(_core.sort(tensor_of(x), axis, descending=descending))


def argsort(x: Array, /, *, axis: int = -1, descending: bool = False, stable: bool = True) -> Array:
    """The positions that sort() takes its elements from."""
    return Array(_core.argsort(tensor_of(x), axis, descending=descending))


def isin(x1: ArrayLike, x2: ArrayLike, /, *, invert: bool = False) -> Array:
    """Whether each element of `x1` equals any of `x2`."""
    return Array(_core.isin(operand(x1), operand(x2), invert=invert))


class UniqueAll(NamedTuple):
    values: Array
    indices: Array
    inverse_indices: Array
    counts: Array


class UniqueCounts(NamedTuple):
    values: Array
    counts: Array


class UniqueInverse(NamedTuple):
    values: Array
    inverse_indices: Array


def unique_all(x: Array, /) -> UniqueAll:
    """The distinct values in order, where each first occurs, which one each element is, and how often each occurs.

    Like the other unique functions, it works only outside traces. Each NaN is distinct.
    """
    tensor = tensor_of(x)
    flat = _core.flatten(tensor)
    if _core.isdtype(flat.dtype, _core.TypeKind.complex_floating):
        order = _core.argsort(_core.imag(flat))
        order = order[_core.argsort(_core.real(flat)[order])]
    else:
        order = _core.argsort(flat)
    ordered = flat[order]
    is_first = (ordered != _core.roll(ordered, 1)) | (_core.arange(flat.size) == 0)
    starts = _masks.repeated_positions(is_first, "unique")
    inverse = _core.zeros_like(order).at(order).set(_core.cumsum(is_first, 0) - 1)
    counts = _core.diff(starts, append=flat.size)
    return UniqueAll(*map(Array, (ordered[starts], order[starts], _core.reshape(inverse, tensor.shape), counts)))


def unique_counts(x: Array, /) -> UniqueCounts:
    """The distinct values, and how often each occurs."""
    found = unique_all(x)
    return UniqueCounts(found.values, found.counts)


def unique_inverse(x: Array, /) -> UniqueInverse:
    """The distinct values, and which one each element is."""
    found = unique_all(x)
    return UniqueInverse(found.values, found.inverse_indices)


def unique_values(x: Array, /) -> Array:
    """The distinct values, in order."""
    return unique_all(x).values
