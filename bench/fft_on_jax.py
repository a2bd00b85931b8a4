"""The cases of Fourier transforms in JAX."""

from typing import Any

import jax.numpy as jnp
from jax import lax
from jax.scipy.signal import stft

Arrays = dict[str, Any]


def fft_long(v: Arrays) -> tuple[Any]:
    return (jnp.fft.fft(v["z"]),)


fft_prime = fft_batch = fft_long


def fft_filter(v: Arrays) -> tuple[Any]:
    return (jnp.fft.irfft2(jnp.fft.rfft2(v["image"]) * v["gain"], v["image"].shape),)


def fft_spectrogram(v: Arrays) -> tuple[Any]:
    return (abs(stft(v["x"], window=v["window"], nperseg=len(v["window"]))[2]),)


def fft_split_step(v: Arrays) -> tuple[Any]:
    def step(z: Any, kick: Any) -> tuple[Any, None]:
        return jnp.fft.ifft(jnp.fft.fft(z * jnp.exp(1j * kick * v["potential"])) * v["turn"]), None

    return (lax.scan(step, v["z"], v["kicks"])[0],)
