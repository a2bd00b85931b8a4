"""The inputs of the cases that factorise matrices. Their mathematics is in solver_on_jax.py."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

Array: TypeAlias = NDArray[np.float32]
Arrays = dict[str, NDArray[Any]]


def _dominant(rng: Generator, batch: int, side: int) -> Array:
    """Near the identity, so that f32 and f64 choose the same pivots and signs."""
    noise = rng.uniform(-0.3, 0.3, (batch, side, side)) / np.sqrt(side)
    return np.asarray(np.eye(side) + noise, np.float32)


def _shuffled(rng: Generator, batch: int, side: int) -> Array:
    """The same with each matrix's rows in an order of its own, so that an elimination swaps them."""
    order = rng.random((batch, side, 1)).argsort(1)
    return np.take_along_axis(_dominant(rng, batch, side), order, 1)


def _positive(rng: Generator, batch: int, side: int) -> Array:
    a = _dominant(rng, batch, side)
    return np.asarray((a + a.swapaxes(1, 2)) / 2, np.float32)


def _system(rng: Generator, batch: int, side: int, columns: int) -> Arrays:
    return {"a": _shuffled(rng, batch, side), "b": rng.standard_normal((batch, side, columns), np.float32)}


def large_solve(rng: Generator, batch: int = 1, side: int = 1500, columns: int = 64) -> Arrays:
    return _system(rng, batch, side, columns)


def large_cholesky(rng: Generator, batch: int = 1, side: int = 1500) -> Arrays:
    return {"a": _positive(rng, batch, side)}


def large_qr(rng: Generator, batch: int = 1, side: int = 1500) -> Arrays:
    return {"a": _dominant(rng, batch, side)}


def batch_solve(rng: Generator, batch: int = 4096, side: int = 12, columns: int = 1) -> Arrays:
    return _system(rng, batch, side, columns)


def batch_cholesky(rng: Generator, batch: int = 4096, side: int = 12) -> Arrays:
    return {"a": _positive(rng, batch, side)}


def batch_qr(rng: Generator, batch: int = 4096, side: int = 12) -> Arrays:
    return {"a": _dominant(rng, batch, side)}


def grad_gaussian_process(rng: Generator, points: int = 2000) -> Arrays:
    x = rng.uniform(0, 50, points)
    return {"y": np.asarray(np.sin(x) + rng.standard_normal(points), np.float32), "x": np.asarray(x, np.float32),
            "logarithms": np.array([0.3, -1, -0.5], np.float32)}


_LARGE = ("side=500", "side=1009", "side=4000")
_BATCH = ("side=3", "batch=4093,side=7", "batch=16384,side=16")

CASES: list[Callable[..., Arrays]] = [large_solve, large_cholesky, large_qr, batch_solve, batch_cholesky, batch_qr,
                                      grad_gaussian_process]
SIZES = {
    **dict.fromkeys(("large_solve", "large_cholesky", "large_qr"), _LARGE),
    **dict.fromkeys(("batch_solve", "batch_cholesky", "batch_qr"), _BATCH),
    "grad_gaussian_process": ("points=200", "points=1009", "points=4000"),
}
LENGTHS = {"grad_gaussian_process": {"x": 0, "y": 0}}
BATCHES = {"batch_solve": {"a": 0, "b": 0}, "batch_cholesky": {"a": 0}, "batch_qr": {"a": 0}}
