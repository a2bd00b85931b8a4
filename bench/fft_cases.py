"""The inputs of the cases of Fourier transforms. Their mathematics is in fft_on_jax.py."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

Arrays = dict[str, NDArray[Any]]


def _noise(rng: Generator, *shape: int) -> NDArray[np.complex64]:
    """Scaled so that its transform is of order 1."""
    real, imag = rng.standard_normal((2, *shape)) / np.sqrt(shape[-1])
    return np.asarray(real + 1j * imag, np.complex64)


def fft_long(rng: Generator, n: int = 2**20) -> Arrays:
    return {"z": _noise(rng, n)}


def fft_prime(rng: Generator, n: int = 100_003) -> Arrays:
    return {"z": _noise(rng, n)}


def fft_batch(rng: Generator, rows: int = 4096, n: int = 64) -> Arrays:
    return {"z": _noise(rng, rows, n)}


def fft_filter(rng: Generator, side: int = 512) -> Arrays:
    return {"image": rng.standard_normal((side, side), np.float32),
            "gain": rng.random((side, side // 2 + 1), np.float32)}


def fft_spectrogram(rng: Generator, n: int = 480_000, segment: int = 400) -> Arrays:
    return {"x": rng.standard_normal(n, np.float32), "window": np.hanning(segment).astype(np.float32)}


def fft_split_step(rng: Generator, steps: int = 50, rows: int = 1024, n: int = 16) -> Arrays:
    return {"z": _noise(rng, rows, n), "kicks": rng.random(steps, np.float32), "potential": rng.random(n, np.float32),
            "turn": np.exp(1j * rng.random(n)).astype(np.complex64)}


CASES: list[Callable[..., Arrays]] = [fft_long, fft_prime, fft_batch, fft_filter, fft_spectrogram, fft_split_step]
SIZES = {
    "fft_long": ("n=64", "n=59049", "n=4194304"),
    "fft_prime": ("n=67", "n=10007", "n=1000003"),
    "fft_batch": ("rows=64,n=16", "rows=4093,n=61", "rows=10240,n=256"),
    "fft_filter": ("side=32", "side=509", "side=1536"),
    "fft_spectrogram": ("n=8000,segment=64", "n=479999,segment=401", "n=4800000,segment=1024"),
    "fft_split_step": ("steps=10,rows=16,n=8", "rows=1021,n=15", "n=128"),
}
LENGTHS = {"fft_long": {"z": 0}, "fft_prime": {"z": 0}, "fft_batch": {"z": 1}, "fft_spectrogram": {"x": 0},
           "fft_split_step": {"kicks": 0}}
BATCHES = {"fft_batch": {"z": 0}, "fft_split_step": {"z": 0}}
