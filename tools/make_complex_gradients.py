#!/usr/bin/env python3
"""Writes tests/data/gradients/complex.npz: JAX's derivatives of the functions in complex_grad_test.cpp.

Needs JAX. The file is checked in, so the tests do not.
"""

import pathlib
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

jax.config.update("jax_enable_x64", True)


def acosh(z: Any) -> Any:
    """The rule of jnp.acosh, 1 / sqrt(z * z - 1), has the wrong sign left of the imaginary axis."""
    return jnp.log(z + jnp.sqrt(z + 1) * jnp.sqrt(z - 1))


def recurrence(z: Any) -> Any:
    return jax.lax.scan(lambda h, row: (jnp.tanh(h @ z / 4 + row.conj()), None), z[0], z)[0]


FUNCTIONS: dict[str, Callable[[Any], Any]] = {
    "parts": lambda z: jax.lax.complex(z.imag * z.real, jnp.angle(z)) * z.conj() + jnp.abs(z),
    "quotient": lambda z: z / (z.T + 2j) + z ** z.T + z**3,
    "growth": lambda z: jnp.exp(z) + jnp.exp2(z) * jnp.expm1(z) + jnp.sqrt(z),
    "logarithms": lambda z: jnp.log(z) * jnp.log1p(z) + jnp.log2(z) * jnp.log10(z),
    "circular": lambda z: jnp.sin(z) * jnp.cos(z) + jnp.tan(z) + jnp.sinh(z) * jnp.cosh(z) + jnp.tanh(z),
    "inverses": lambda z: jnp.asin(z) * jnp.acos(z) + jnp.atan(z) + jnp.asinh(z) * acosh(z) + jnp.atanh(z),
    "folds": lambda z: z.prod(0) + z.mean(1) * z.var() + z.cumsum(0) * z.cumprod(1),
    "products": lambda z: z @ z.conj().T @ z.real,
    "moves": lambda z: z.at[jnp.array([2, 0, 2])].add(z * z)[::-1].at[1].set(z[0]),
    "recurrence": recurrence,
}


def main() -> None:
    random = np.random.default_rng(0)
    z, direction = (random.uniform(-1.5, 1.5, (3, 3, 2)).view(np.complex128)[..., 0] for _ in range(2))
    arrays = {"z": z, "direction": direction}
    for name, function in FUNCTIONS.items():

        def loss(x: Any, f: Callable[[Any], Any] = function) -> Any:
            return (jnp.abs(f(x)) ** 2 + (f(x) * direction).imag).sum()

        arrays[f"{name}.tangent"] = jax.jvp(function, (z,), (direction,))[1]
        arrays[f"{name}.gradient"], arrays[f"{name}.curvature"] = jax.jvp(jax.grad(loss), (z,), (direction,))
        arrays[f"{name}.by_real"] = jax.grad(lambda x, f=loss: f(x * z))(direction.real)
    np.savez(pathlib.Path(__file__).resolve().parent.parent / "tests/data/gradients/complex.npz", **arrays)


if __name__ == "__main__":
    main()
