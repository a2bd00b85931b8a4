"""The cases of eigenvalues, singular values and the exponential in JAX.

Vectors are reduced to something that depends neither on their signs nor on their order.
"""

from typing import Any

import jax.numpy as jnp
from jax.scipy.linalg import expm

Arrays = dict[str, Any]


def large_eigh(v: Arrays) -> tuple[Any, Any]:
    w, vectors = jnp.linalg.eigh(v["a"])
    return w, (vectors**2 * jnp.tanh(w)[:, None]).sum(-1)


def large_svd(v: Arrays) -> tuple[Any, Any]:
    u, s, vh = jnp.linalg.svd(v["a"])
    return s, (u * jnp.tanh(s)[:, None] * vh.mT).sum(-1)


def large_eig(v: Arrays) -> tuple[Any]:
    w, vectors = jnp.linalg.eig(v["a"])
    return ((abs(vectors) ** 2 * abs(w)[:, None]).mean(-1),)


def large_expm(v: Arrays) -> tuple[Any]:
    return (expm(v["a"]),)


def large_lstsq(v: Arrays) -> tuple[Any]:
    return (jnp.linalg.lstsq(v["a"], v["b"])[0],)


batch_eigh, batch_svd, batch_eig, batch_expm = large_eigh, large_svd, large_eig, large_expm
