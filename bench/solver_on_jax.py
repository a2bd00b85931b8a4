"""The cases that factorise matrices, in JAX."""

from typing import Any

import jax
import jax.numpy as jnp
from jax.scipy.linalg import cho_solve

Arrays = dict[str, Any]


def large_solve(v: Arrays) -> tuple[Any]:
    return (jnp.linalg.solve(v["a"], v["b"]),)


def large_cholesky(v: Arrays) -> tuple[Any]:
    """Like weft, it reads one triangle."""
    return (jnp.linalg.cholesky(v["a"], symmetrize_input=False),)


def large_qr(v: Arrays) -> tuple[Any, ...]:
    return tuple(jnp.linalg.qr(v["a"]))


batch_solve, batch_cholesky, batch_qr = large_solve, large_cholesky, large_qr


def grad_gaussian_process(v: Arrays) -> tuple[Any, ...]:
    def misfit(logarithms: Any) -> Any:
        p, x, y = jnp.exp(logarithms), v["x"], v["y"]
        covariance = p[0] * jnp.exp(-(((x[:, None] - x) / p[1]) ** 2)) + p[2] * jnp.eye(len(x), dtype=x.dtype)
        factor = jnp.linalg.cholesky(covariance, symmetrize_input=False)
        return y @ cho_solve((factor, True), y) / 2 + jnp.log(jnp.diagonal(factor)).sum()

    return tuple(jax.value_and_grad(misfit)(v["logarithms"]))
