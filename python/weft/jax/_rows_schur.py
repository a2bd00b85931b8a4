"""The Schur decomposition, by Francis's double-shift QR steps. It is written in JAX and then translated."""

from __future__ import annotations

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from weft import _core
from weft.jax._forms import Tensors, is_empty
from weft.jax._rows_reflections import (
    each_matrix,
    hessenberg,
    householder_product,
    reflect_columns,
    reflect_rows,
    reflection,
)
from weft.jax._table import Equation, Tensor, Unsupported, row

_MOST_SWEEPS = 300  # For one eigenvalue. Then the results are NaN.
_SWEEPS_BETWEEN_ODD_SHIFTS = 10


class _State(NamedTuple):
    """`z t z'` is the matrix. Both have two spare rows and columns, so that a window of three always fits."""

    t: Array
    z: Array
    last: Array  # The rows after this one are done.
    sweeps: Array  # Since `last` changed.


def _transformed(state: _State, at: Array, v: Array, tau: Array, cleared: Array) -> _State:
    """Reflects the rows and columns from `at` on, which leaves zeros in the column `cleared` below the row `at`."""

    def columns(a: Array) -> Array:
        return lax.dynamic_update_slice_in_dim(a, reflect_columns(lax.dynamic_slice_in_dim(a, at, 3, 1), v, tau), at, 1)

    rows = reflect_rows(lax.dynamic_slice_in_dim(state.t, at, 3), v, tau.conj())
    rows = jnp.where((jnp.arange(3)[:, None] > 0) & (jnp.arange(rows.shape[1]) == cleared), 0, rows)
    return state._replace(t=columns(lax.dynamic_update_slice_in_dim(state.t, rows, at, 0)), z=columns(state.z))


def _sweep(state: _State, first: Array) -> _State:
    """Chases a bulge from `first` to `last`. Its shifts are the last block's eigenvalues, but for some odd ones."""
    t, last = state.t, state.last
    is_odd = (state.sweeps + 1) % _SWEEPS_BETWEEN_ODD_SHIFTS == 0
    spread = (jnp.abs(t[last, last - 1]) + jnp.abs(t[last - 1, last - 2])).astype(t.dtype)
    a, d = (jnp.where(is_odd, t[last, last] + 0.75 * spread, t[i, i]) for i in (last - 1, last))
    bc = jnp.where(is_odd, -0.5 * spread * spread, t[last - 1, last] * t[last, last - 1])
    top = lax.dynamic_slice(t, (first, first), (3, 2))
    head = (top[0, 0] - a) * (top[0, 0] - d) - bc + top[0, 1] * top[1, 0]
    start = jnp.stack([head, top[1, 0] * ((top[0, 0] - a) + (top[1, 1] - d)), top[1, 0] * top[2, 1]])

    def step(at: Array, state: _State) -> _State:
        bulge = lax.dynamic_slice(state.t, (at, jnp.maximum(at - 1, 0)), (3, 1))[:, 0]
        v, tau, _ = reflection(jnp.where(at == first, start, bulge), 0)
        return _transformed(state, at, v, tau, at - 1)

    return lax.fori_loop(first, last, step, state)._replace(sweeps=state.sweeps + 1)


def _split_one(state: _State, first: Array) -> _State:
    return state._replace(last=first - 1, sweeps=jnp.zeros_like(state.sweeps))


def _split_two(state: _State, first: Array) -> _State:
    """Makes a block of two triangular. A real one with complex eigenvalues gets equal diagonal elements."""
    (a, b), (c, d) = lax.dynamic_slice(state.t, (first, first), (2, 2))
    half = (a - d) / 2
    discriminant = half * half + b * c
    root = jnp.sqrt(discriminant)
    direction = jnp.stack([half + jnp.where((half.conj() * root).real < 0, -root, root), c, jnp.zeros_like(c)])
    stays = jnp.array(False) if jnp.iscomplexobj(a) else discriminant < 0
    angle = jnp.arctan2((d - a).real, (b + c).real) / 2
    turned = jnp.stack([jnp.cos(angle), jnp.sin(angle), jnp.zeros_like(angle)]).astype(a.dtype)
    v, tau, _ = reflection(jnp.where(stays, turned, direction), 0)
    state = _transformed(state, first, v, tau, first - 1)
    t = state.t.at[first + 1, first].set(jnp.where(stays, state.t[first + 1, first], 0))
    return _split_one(state._replace(t=t), first)


def _advance(state: _State) -> _State:
    """Works on the last block that no negligible element below the diagonal cuts."""
    index = jnp.arange(state.t.shape[0] - 1, dtype=state.last.dtype)
    limits = jnp.finfo(state.t.dtype)
    beside = jnp.abs(state.t[index, index]) + jnp.abs(state.t[index + 1, index + 1])
    cuts = jnp.abs(state.t[index + 1, index]) <= limits.eps * jnp.maximum(beside, limits.eps)
    first = jnp.max(jnp.where(cuts & (index < state.last), index + 1, 0))
    state = state._replace(t=state.t.at[first, first - 1].set(0))  # From row 0, that is in a spare column.
    return lax.switch(state.last - first, [_split_one, _split_two, _sweep], state, first)


def _schur(a: Array) -> tuple[Array, Array]:
    side = a.shape[0]
    scale = jnp.ldexp(jnp.ones((), a.real.dtype), jnp.frexp(jnp.max(jnp.abs(a)))[1] - 1).astype(a.dtype)
    packed, taus = hessenberg(a / scale)
    z = householder_product(jnp.pad(packed[:, :-1], ((0, 0), (1, 0))), jnp.pad(taus, (1, 0)))
    state = _State(jnp.pad(jnp.triu(packed, -1), (0, 2)), jnp.pad(z, (0, 2)), jnp.int32(side - 1), jnp.int32(0))
    state = lax.while_loop(lambda state: (state.last > 0) & (state.sweeps < _MOST_SWEEPS), _advance, state)
    t, z = (jnp.where(state.last > 0, jnp.nan, x[:side, :side]) for x in (state.t, state.z))
    return t * scale, z


@row("schur")
def _schur_row(eqn: Equation, a: Tensor, *, sort_eig_vals: bool, **_: Any) -> Tensors:
    if sort_eig_vals:
        raise Unsupported("sort_eig_vals=True, which JAX does not implement either")
    if is_empty(a.shape):
        return [_core.zeros_like(a) for _ in eqn.out_avals]
    return eqn.trace(each_matrix(_schur, a.ndim - 2), a)[: len(eqn.out_avals)]
