"""Small formulas that the rows of several families share."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from typing import TypeAlias

from weft import _core
from weft.jax._table import Dim, Equation, Shape, Tensor

Tensors: TypeAlias = list[Tensor]
Combine: TypeAlias = Callable[[Tensors, Tensors], Sequence[Tensor]]

SIGNED = {8: _core.i8, 16: _core.i16, 32: _core.i32, 64: _core.i64}
UNSIGNED = {8: _core.u8, 16: _core.u16, 32: _core.u32, 64: _core.u64}

# Up to so many steps of a fold are written out, where they fuse with what is around them.
_MOST_UNROLLED_STEPS = 32


def is_float(x: Tensor) -> bool:
    return _core.isdtype(x.dtype, _core.TypeKind.real_floating)


def is_complex(x: Tensor) -> bool:
    return _core.isdtype(x.dtype, _core.TypeKind.complex_floating)


def is_integer(x: Tensor) -> bool:
    return _core.isdtype(x.dtype, _core.TypeKind.integral)


def is_unsigned(x: Tensor) -> bool:
    return _core.isdtype(x.dtype, _core.TypeKind.unsigned_integer)


def width(x: Tensor) -> int:
    """The bits of a float or an integer."""
    return _core.finfo(x.dtype).bits if is_float(x) else _core.iinfo(x.dtype).bits


def same(a: Dim, b: Dim) -> bool:
    """Whether two sizes are equal for all values of their symbols. Unlike `==`, it records no guard."""
    difference = a - b
    return isinstance(difference, int) and difference == 0


def is_empty(shape: Shape) -> bool:
    return any(same(size, 0) for size in shape)


def count(shape: Iterable[Dim]) -> Dim:
    total: Dim = 1
    for size in shape:
        total = total * size
    return total


def other_axes(rank: int, axes: Iterable[int]) -> list[int]:
    return sorted(set(range(rank)).difference(axes))


def reshaped(x: Tensor, shape: Sequence[Dim]) -> Tensor:
    is_done = x.ndim == len(shape) and all(map(same, x.shape, shape))
    return x if is_done else _core.reshape(x, tuple(shape))


def permuted(x: Tensor, order: Sequence[int]) -> Tensor:
    return x if list(order) == sorted(order) else _core.transpose(x, list(order))


def placed(x: Tensor, axes: Sequence[int], rank: int) -> Tensor:
    """`x` with its axes at the places `axes` among `rank` axes, of which the others have length 1."""
    sizes = dict(zip(axes, x.shape, strict=True))
    ascending = permuted(x, sorted(range(x.ndim), key=lambda axis: axes[axis]))
    return reshaped(ascending, [sizes.get(axis, 1) for axis in range(rank)])


def positions(length: Dim, axis: int, rank: int) -> Tensor:
    """0, 1, 2 and so on as u64, along one of `rank` axes."""
    return placed(_core.arange(length, _core.u64), [axis], rank)


def padded(x: Tensor, axis: int, before: Dim, after: Dim, value: Tensor, between: Dim = 0) -> Tensor:
    """XLA's padding of one axis. A negative margin cuts elements off."""
    shape = x.shape
    length = before + shape[axis] + after
    if not same(between, 0) and not same(shape[axis], 0):
        length = length + (shape[axis] - 1) * between
        spread = _core.pad(_core.unsqueeze(x, axis + 1), axis + 1, 0, between, value)
        x, after = _core.flatten(spread, axis, axis + 1), after - between
    front, back = _core.maximum(before, 0), _core.maximum(after, 0)
    if not same(front + back, 0):
        x = _core.pad(x, axis, front, back, value)
    if not same(x.shape[axis], length):
        start = _core.maximum(-before, 0)
        x = _core.slice(x, axis, start, start + length)
    return reshaped(x, (*shape[:axis], length, *shape[axis + 1 :]))


def extreme(x: Tensor, greatest: bool) -> Tensor:
    """The greatest or the least value of the type of `x`, with rank 0."""
    if is_integer(x):
        limits = _core.iinfo(x.dtype)
        return _core.full((), limits.max if greatest else limits.min, x.dtype)
    if x.dtype == _core.bool_:
        return _core.full((), greatest, x.dtype)
    return _core.full((), math.inf if greatest else -math.inf, x.dtype)


def less(x: Tensor, y: Tensor) -> Tensor:
    """`x < y`. JAX orders complex numbers by their real parts, and then by their imaginary ones."""
    if not is_complex(x):
        return x < y
    return _core.where(_core.real(x) == _core.real(y), _core.imag(x) < _core.imag(y), _core.real(x) < _core.real(y))


def maximum(x: Tensor, y: Tensor) -> Tensor:
    return _core.where(less(y, x), x, y) if is_complex(x) else _core.maximum(x, y)


def minimum(x: Tensor, y: Tensor) -> Tensor:
    return _core.where(less(x, y), x, y) if is_complex(x) else _core.minimum(x, y)


def total_order(x: Tensor) -> Tensor:
    """Integers in IEEE's total order of the floats `x`: -NaN, -inf, -0, 0, inf, NaN. Other types stay."""
    if not is_float(x):
        return x
    bits = _core.bitcast(x, SIGNED[width(x)])
    return _core.where(bits < 0, bits ^ _core.iinfo(bits.dtype).max, bits)


def by_element(eqn: Equation, jaxpr: object) -> Combine:
    """A jaxpr on two lists of scalars, as a function of two lists of tensors that broadcast."""

    def apply(operands: Tensors) -> Tensors:
        return _core.vmap(apply, operands) if operands[0].ndim else eqn.call(jaxpr, *operands)

    return lambda left, right: apply(_core.broadcast_arrays([*left, *right]))


def fold(combine: Combine, start: Sequence[Tensor], sequences: Sequence[Tensor], axes: int = 1) -> Tensors:
    """Combines the slices along the first `axes` axes of `sequences` into `start`, in row-major order."""
    steps = count(sequences[0].shape[:axes])
    if not isinstance(steps, int) or steps > _MOST_UNROLLED_STEPS:
        flat = [reshaped(x, (steps, *x.shape[axes:])) for x in sequences]
        return _core.fold(lambda carry, items: list(combine(carry, items)), list(start), flat)
    if axes == 0:
        return list(combine(list(start), list(sequences)))
    carry = list(start)
    for step in range(int(sequences[0].shape[0]) if steps else 0):
        carry = fold(combine, carry, [_core.select(x, 0, step) for x in sequences], axes - 1)
    return carry
