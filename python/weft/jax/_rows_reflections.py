"""Factorisations in LAPACK's packed form: a reflection I - tau v v' for each column, with v below the diagonal.

weft's C++ API has no such form, so they are loops over the columns, which are written in JAX and then translated.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
from jax import Array, core, lax

from weft import _core
from weft.jax._forms import Tensors, is_empty
from weft.jax._table import Equation, Tensor, row


def each_matrix(function: Callable[..., Any], batch_rank: int) -> Callable[..., Any]:
    """`function` for each item of the first `batch_rank` axes of its arguments."""
    if batch_rank == 0:
        return function
    return lambda *arrays: lax.map(lambda items: each_matrix(function, batch_rank - 1)(*items), arrays)


def _length(x: Array) -> Array:
    """Along axis 0, without overflow or underflow."""
    scale = jnp.max(jnp.abs(x), axis=0)
    return scale * jnp.sqrt(jnp.sum(jnp.abs(x / jnp.where(scale == 0, 1, scale).astype(x.dtype)) ** 2, axis=0))


def reflection(x: Array, lead: Array | int) -> tuple[Array, Array, Array]:
    """The v and tau whose reflection's adjoint clears `x` after the position `lead`, and the packed column."""
    index = jnp.arange(x.shape[0])
    head, tail = x[lead], jnp.where(index > lead, x, 0)
    is_clear = (_length(tail) == 0) & (head.imag == 0)
    beta = jnp.where(is_clear, head.real, -jnp.copysign(jnp.hypot(jnp.abs(head), _length(tail)), head.real))
    beta = beta.astype(x.dtype)
    v = jnp.where(index == lead, 1, tail / jnp.where(is_clear, 1, head - beta))
    tau = (beta - head) / jnp.where(is_clear, 1, beta)
    return v, tau, jnp.where(index < lead, x, jnp.where(index == lead, beta, v))


def reflect_rows(a: Array, v: Array, tau: Array) -> Array:
    """The reflection times `a`."""
    return a - jnp.outer(tau * v, v.conj() @ a)


def reflect_columns(a: Array, v: Array, tau: Array) -> Array:
    """`a` times the reflection."""
    return a - jnp.outer(a @ v, tau * v.conj())


def _clear_column(a: Array, column: Array, lead: Array) -> tuple[Array, Array, Array]:
    v, tau, packed = reflection(a[:, column], lead)
    index = jnp.arange(a.shape[1])
    return jnp.where(index > column, reflect_rows(a, v, tau.conj()), a).at[:, column].set(packed), v, tau


def _geqrf(a: Array) -> tuple[Array, Array]:
    def step(a: Array, column: Array) -> tuple[Array, Array]:
        a, _, tau = _clear_column(a, column, column)
        return a, tau

    return lax.scan(step, a, jnp.arange(core.min_dim(*a.shape)))


def _geqp3(a: Array, goes_first: Array) -> tuple[Array, Array, Array]:
    """Each step takes the longest column that is left. The permutation counts from 1."""
    rows, columns = jnp.arange(a.shape[0]), jnp.arange(a.shape[1])

    def step(state: tuple[Array, Array], column: Array) -> tuple[tuple[Array, Array], Array]:
        a, order = state
        lengths = jnp.where(goes_first[order] != 0, math.inf, _length(jnp.where(rows[:, None] >= column, a, 0)))
        pivot = jnp.argmax(jnp.where(columns >= column, lengths, -1))
        swap = jnp.where(columns == column, pivot, jnp.where(columns == pivot, column, columns))
        a, _, tau = _clear_column(a[:, swap], column, column)
        return (a, order[swap]), tau

    (a, order), taus = lax.scan(step, (a, columns), jnp.arange(core.min_dim(*a.shape)))
    return a, (order + 1).astype(goes_first.dtype), taus


def _ormqr(a: Array, taus: Array, c: Array, *, left: bool = True, transpose: bool = False) -> Array:
    """`c` times the product of the reflections, or its adjoint, from either side."""
    index = jnp.arange(a.shape[0])

    def step(c: Array, item: tuple[Array, Array, Array]) -> tuple[Array, None]:
        lead, packed, tau = item
        v = jnp.where(index > lead, packed, (index == lead).astype(a.dtype))
        return (reflect_rows if left else reflect_columns)(c, v, tau.conj() if transpose else tau), None

    items = jnp.arange(taus.shape[0]), a[:, : taus.shape[0]].T, taus
    return lax.scan(step, c, items, reverse=left != transpose)[0]


def householder_product(a: Array, taus: Array) -> Array:
    return _ormqr(a, taus, jnp.eye(*a.shape, dtype=a.dtype))


def pivoted_qr(a: Array, *, full_matrices: bool) -> tuple[Array, Array, Array]:
    rank = a.shape[0] if full_matrices else core.min_dim(*a.shape)
    q, order = jnp.eye(a.shape[0], rank, dtype=a.dtype), jnp.zeros(a.shape[1], jnp.int32)
    if 0 in a.shape:
        return q, a[:rank], order
    packed, order, taus = _geqp3(a, order)
    return _ormqr(packed, taus, q), jnp.triu(packed[:rank]), order - 1


def hessenberg(a: Array) -> tuple[Array, Array]:
    def step(a: Array, column: Array) -> tuple[Array, Array]:
        a, v, tau = _clear_column(a, column, column + 1)
        return reflect_columns(a, v, tau), tau

    return lax.scan(step, a, jnp.arange(a.shape[0] - 1))


def _tridiagonal(a: Array, *, lower: bool) -> tuple[Array, ...]:
    if not lower:
        return tuple(jnp.flip(result) for result in _tridiagonal(jnp.flip(a), lower=True))
    below = jnp.tril(a, -1)
    packed, taus = hessenberg(below + below.conj().T + jnp.diag(jnp.diag(a).real).astype(a.dtype))
    return jnp.tril(packed) + jnp.triu(a, 1), jnp.diag(packed).real, jnp.diag(packed, -1).real, taus


def _cholesky_update(r: Array, w: Array) -> Array:
    """Rotates `w` into one row after another."""

    def step(w: Array, item: tuple[Array, Array]) -> tuple[Array, Array]:
        lead, own = item
        is_clear, radius = w[lead] == 0, jnp.hypot(own[lead], w[lead])
        cos, sin = jnp.where(is_clear, 1, own[lead] / radius), jnp.where(is_clear, 0, w[lead] / radius)
        return cos * w - sin * own, cos * own + sin * w

    return lax.scan(step, w, (jnp.arange(r.shape[0]), r))[1]


# Each function, with the parameters that it takes.
_FUNCTIONS: dict[str, tuple[Callable[..., Any], tuple[str, ...]]] = {
    "geqrf": (_geqrf, ()),
    "geqp3": (_geqp3, ()),
    "ormqr": (_ormqr, ("left", "transpose")),
    "householder_product": (householder_product, ()),
    "hessenberg": (hessenberg, ()),
    "tridiagonal": (_tridiagonal, ("lower",)),
    "cholesky_update": (_cholesky_update, ()),
}


@row(*_FUNCTIONS)
def _by_columns(eqn: Equation, a: Tensor, *others: Tensor, **params: Any) -> Tensors:
    if is_empty(a.shape) and eqn.name != "ormqr":
        return [_core.zeros(eqn.shape(i), eqn.dtype(i)) for i in range(len(eqn.out_avals))]
    function, names = _FUNCTIONS[eqn.name]
    function = functools.partial(function, **{name: params[name] for name in names})
    return eqn.trace(each_matrix(function, a.ndim - 2), a, *others)
