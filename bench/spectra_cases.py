"""The inputs of the cases of eigenvalues, singular values and the exponential. See spectra_on_jax.py."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

Arrays = dict[str, NDArray[Any]]


def _general(rng: Generator, batch: int, side: int) -> Arrays:
    """Scaled so that the values are of order 1."""
    return {"a": (rng.standard_normal((batch, side, side)) / np.sqrt(side)).astype(np.float32)}


def _symmetric(rng: Generator, batch: int, side: int) -> Arrays:
    a = _general(rng, batch, side)["a"]
    return {"a": (a + a.swapaxes(1, 2)) / 2}


def large_eigh(rng: Generator, batch: int = 1, side: int = 1000) -> Arrays:
    return _symmetric(rng, batch, side)


def batch_eigh(rng: Generator, batch: int = 4096, side: int = 8) -> Arrays:
    return _symmetric(rng, batch, side)


def large_svd(rng: Generator, batch: int = 1, side: int = 1000) -> Arrays:
    return _general(rng, batch, side)


def batch_svd(rng: Generator, batch: int = 4096, side: int = 8) -> Arrays:
    return _general(rng, batch, side)


def large_eig(rng: Generator, batch: int = 1, side: int = 500) -> Arrays:
    return _general(rng, batch, side)


def batch_eig(rng: Generator, batch: int = 4096, side: int = 8) -> Arrays:
    return _general(rng, batch, side)


def large_expm(rng: Generator, batch: int = 1, side: int = 1000) -> Arrays:
    return _general(rng, batch, side)


def batch_expm(rng: Generator, batch: int = 4096, side: int = 8) -> Arrays:
    return _general(rng, batch, side)


def large_lstsq(rng: Generator, rows: int = 2000, columns: int = 500) -> Arrays:
    return {"a": rng.standard_normal((rows, columns), np.float32), "b": rng.standard_normal((rows, 4), np.float32)}


_LARGE = [large_eigh, large_svd, large_eig, large_expm]
_BATCHED = [batch_eigh, batch_svd, batch_eig, batch_expm]
CASES: list[Callable[..., Arrays]] = [*_LARGE, *_BATCHED, large_lstsq]
SIZES = {
    **{make.__name__: ("side=100", "side=509", "side=1500") for make in _LARGE},
    **{make.__name__: ("side=3", "batch=4093,side=11", "side=16") for make in _BATCHED},
    "large_lstsq": ("rows=100,columns=10", "rows=1999,columns=509", "rows=4000,columns=1000"),
}
LENGTHS = {"large_lstsq": {"a": 0, "b": 0}}
BATCHES = {make.__name__: {"a": 0} for make in _BATCHED}
