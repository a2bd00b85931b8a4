"""Random forms of the primitives with many parameters. Each is a function with its arguments."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, TypeAlias

import jax
import numpy as np
from jax import lax

Form: TypeAlias = tuple[Callable[..., Any], tuple[np.ndarray, ...]]
Random: TypeAlias = np.random.Generator


def _numbers(random: Random, low: int, high: int, count: int) -> tuple[int, ...]:
    return tuple(random.integers(low, high + 1, count).tolist())


def _shuffled(random: Random, items: Any) -> tuple[int, ...]:
    return tuple(random.permutation(np.array(items, int)).tolist())


def _values(random: Random, shape: Any) -> np.ndarray:
    """Small whole floats, whose sums and products are exact in any order, and which often tie."""
    return random.integers(-3, 4, shape).astype("f4")


def _windows(random: Random) -> tuple[np.ndarray, np.ndarray, lax.GatherDimensionNumbers, tuple[int, ...]]:
    """An operand, starts of which some lie outside, and the dimension numbers and sizes of a gather."""
    shape = list(_numbers(random, 1, 5, int(random.integers(1, 5))))
    points = _numbers(random, 1, 4, int(random.integers(0, 3)))
    axes = _shuffled(random, range(len(shape)))
    batched = int(random.integers(0, min(len(points), len(shape) - 1) + 1))
    batching, of_points = tuple(sorted(axes[:batched])), _shuffled(random, range(len(points)))[:batched]
    for axis, of_point in zip(batching, of_points, strict=True):
        shape[axis] = points[of_point]
    indexed = axes[batched : random.integers(batched + 1, len(shape) + 1)]
    collapsed = tuple(sorted(axis for axis in axes[batched:] if random.random() < 0.4))
    sizes = tuple(1 if axis in batching + collapsed else int(random.integers(1, n + 1)) for axis, n in enumerate(shape))
    spanned = len(shape) - batched - len(collapsed)
    offsets = tuple(sorted(_shuffled(random, range(len(points) + spanned))[:spanned]))
    room = np.array([shape[axis] - sizes[axis] for axis in indexed])
    starts = random.integers(0, room + 1, (*points, len(indexed)))
    starts = np.where(random.random(starts.shape) < 0.15, random.integers(-3, 8, starts.shape), starts)
    numbers = lax.GatherDimensionNumbers(offsets, collapsed, indexed, batching, of_points)
    return _values(random, shape), starts.astype(random.choice(["i4", "i1", "u1"])), numbers, sizes


def gather(random: Random) -> Form:
    x, starts, numbers, sizes = _windows(random)
    mode = str(random.choice(["clip", "fill", "promise_in_bounds"]))
    return functools.partial(lax.gather, dimension_numbers=numbers, slice_sizes=sizes, mode=mode), (x, starts)


def scatter(random: Random) -> Form:
    x, starts, numbers, sizes = _windows(random)
    shape = jax.eval_shape(lambda: lax.gather(x, starts, numbers, sizes)).shape
    functions = lax.scatter, lax.scatter_add, lax.scatter_sub, lax.scatter_mul, lax.scatter_min, lax.scatter_max
    function = functools.partial(
        functions[random.integers(len(functions))],
        dimension_numbers=lax.ScatterDimensionNumbers(*numbers),
        mode=str(random.choice(["clip", "drop"])),
    )
    return function, (x, starts, _values(random, shape))


def dot_general(random: Random) -> Form:
    batch, summed, of_x, of_y = (_numbers(random, 1, 4, count) for count in _numbers(random, 0, 2, 4))
    shared = len(batch + summed)
    x_at, y_at = (_shuffled(random, range(shared + len(own))) for own in (of_x, of_y))
    x = np.moveaxis(_values(random, batch + summed + of_x), range(len(x_at)), x_at)
    y = np.moveaxis(_values(random, batch + summed + of_y), range(len(y_at)), y_at)
    numbers = (x_at[len(batch) : shared], y_at[len(batch) : shared]), (x_at[: len(batch)], y_at[: len(batch)])
    return functools.partial(lax.dot_general, dimension_numbers=numbers), (x, y)


def convolution(random: Random) -> Form:
    rank = int(random.choice([0, 1, 1, 2, 2, 2, 3, 4]))
    feature_groups, batch_groups = [(1, 1), (2, 1), (1, 2)][random.integers(3)]
    batch, inputs, outputs = _numbers(random, 1, 3, 3)
    x = _values(random, (batch * batch_groups, inputs * feature_groups, *_numbers(random, 3, 5, rank)))
    filters = _values(random, (outputs * feature_groups * batch_groups, inputs, *_numbers(random, 1, 3, rank)))
    numbers = lax.ConvDimensionNumbers(*(_shuffled(random, range(rank + 2)) for _ in range(3)))
    function = functools.partial(
        lax.conv_general_dilated,
        window_strides=_numbers(random, 1, int(random.choice([1, 3])), rank),
        padding=[_numbers(random, -1, 3, 2) for _ in range(rank)],
        lhs_dilation=_numbers(random, 1, int(random.choice([1, 3])), rank),
        rhs_dilation=_numbers(random, 1, 2, rank),
        dimension_numbers=numbers,
        feature_group_count=feature_groups,
        batch_group_count=batch_groups,
    )
    axes = range(rank + 2)
    return function, (np.moveaxis(x, axes, numbers.lhs_spec), np.moveaxis(filters, axes, numbers.rhs_spec))


def reduce_window(random: Random) -> Form:
    """With both derivatives, where JAX has them."""
    rank = int(random.integers(1, 4))
    start, combine = [(0.0, lax.add), (-np.inf, lax.max), (np.inf, lax.min), (1.0, lax.mul)][random.integers(4)]
    dilated = int(random.integers(1, 3))
    window = functools.partial(
        lax.reduce_window,
        init_value=np.float32(start),
        computation=combine,
        window_dimensions=_numbers(random, 1, 3, rank),
        window_strides=_numbers(random, 1, 3, rank),
        padding=[_numbers(random, 0, 2, 2) for _ in range(rank)],
        base_dilation=_numbers(random, 1, dilated, rank),
        window_dilation=_numbers(random, 1, dilated, rank),
    )

    def with_derivatives(x: jax.Array, tangent: jax.Array) -> Any:
        # Among ties, XLA's forward mode takes any.
        y, slope = jax.jvp(window, (x + np.arange(x.size, dtype="f4").reshape(x.shape) / 256,), (tangent,))
        return y, slope, jax.vjp(window, x)[1](slope + 1)

    shape = _numbers(random, 2, 6, rank)
    if combine is lax.mul or dilated > 1:
        return window, (np.sign(_values(random, shape) + 0.5) * 2 ** (_values(random, shape) // 2),)
    return with_derivatives, (_values(random, shape), _values(random, shape))


def pad(random: Random) -> Form:
    shape = _numbers(random, 4, 6, int(random.integers(1, 4)))
    config = [(*_numbers(random, -2, 3, 2), int(random.integers(0, 3))) for _ in shape]
    return functools.partial(lax.pad, padding_config=config), (_values(random, shape), np.array(9, "f4"))


FORMS = gather, scatter, dot_general, convolution, reduce_window, pad
