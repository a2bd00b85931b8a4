"""The rows of primitives that the pinned JAX lacks. Name this file to pytest in a Python with JAX 0.12."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from test_jax_rows import EDGES, assert_agrees


def test_functions_of_half_turns_and_of_base_two() -> None:
    def results(x: jax.Array) -> Any:
        names = "sinpi cospi tanpi asinpi acospi atanpi log2 log2p1 exp2m1".split()
        values = [getattr(lax, name)(x) for name in names] + [lax.atan2pi(x, x[::-1]), lax.fmuladd(x, x, x)]
        return values, [jnp.signbit(value) & ~jnp.isnan(value) for value in values]

    assert_agrees(results, EDGES, tolerance=1e-6)
