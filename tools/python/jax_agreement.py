"""When weft's result for a case of JAX's catalogue agrees with JAX's.

Shapes, dtypes, integers, bools, NaNs and infinities must be the same. So must the floats of a primitive that moves,
picks or rounds them. Other floats may differ by a number of spacings (`eps`) of the case's coarsest float type,
relative to a scale.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import jax.numpy as jnp
import numpy as np

Arrays: TypeAlias = Sequence[np.ndarray]
Pairs: TypeAlias = Iterator[tuple[np.ndarray, np.ndarray]]

# The scale of these is each element itself.
FUNCTIONS = set(
    "acospi asinpi atan2pi atanpi cospi exp2 exp2m1 log2 log2p1 sinpi tanpi "
    "abs acos acosh asin asinh atan atan2 atanh bessel_i0e bessel_i1e cbrt cos cosh div erf erf_inv erfc exp expm1 "
    "integer_pow log log1p logistic mul pow random_uniform rsqrt sign sin sinh sqrt tan tanh".split()
)
# The scale of these is the greatest element, since their terms cancel or their errors spread.
SUMS = set(
    "cholesky conv_general_dilated cumlogsumexp cumprod cumsum custom_linear_solve digamma dot_general eig eigh fft "
    "igamma igammac lgamma lu qr random_gamma reduce reduce_prod reduce_sum reduce_window_add reduce_window_mul "
    "regularized_incomplete_beta scatter_add scatter_mul select_and_scatter_add svd triangular_solve "
    "tridiagonal_solve".split()
)
# XLA rounds f16 and bf16 after each step of a formula, and weft once.
SPACINGS_OF_HALVES = 4
SPACINGS = 64
# Against NumPy in extended precision, XLA's atanh of f64 is off by up to 73 spacings, and weft's by a half.
SPACINGS_OF_ATANH = 128


def _adjoint(a: np.ndarray) -> np.ndarray:
    return a.conj().swapaxes(-1, -2)


def _orthonormal(columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    products = _adjoint(columns) @ columns
    return products, np.broadcast_to(np.eye(products.shape[-1]), products.shape)


def _cholesky(params: Mapping[str, Any], a: np.ndarray, actual: Arrays, expected: Arrays) -> Pairs:
    """The factor is unique, but as sensitive as the matrix is ill-conditioned. Its square is not."""
    mine, theirs = np.tril(actual[0]), np.tril(expected[0])
    yield mine @ _adjoint(mine), theirs @ _adjoint(theirs)


def _qr(params: Mapping[str, Any], a: np.ndarray, actual: Arrays, expected: Arrays) -> Pairs:
    q, r = actual
    yield from ((r, expected[1]), (q @ r, a), _orthonormal(q))


def _eigh(params: Mapping[str, Any], a: np.ndarray, actual: Arrays, expected: Arrays) -> Pairs:
    vectors, values = actual
    yield from ((values, expected[1]), (vectors * values[..., None, :] @ _adjoint(vectors), a), _orthonormal(vectors))


def _svd(params: Mapping[str, Any], a: np.ndarray, actual: Arrays, expected: Arrays) -> Pairs:
    yield actual[0], expected[0]
    if params["compute_uv"]:
        s, u, vh = actual
        rank = s.shape[-1]
        yield from ((u[..., :rank] * s[..., None, :] @ vh[..., :rank, :], a), _orthonormal(u), _orthonormal(vh.mT))


def _eig(params: Mapping[str, Any], a: np.ndarray, actual: Arrays, expected: Arrays) -> Pairs:
    values = actual[0]
    nearest = np.abs(values[..., None, :] - expected[0][..., None]).argmin(-1)
    yield np.take_along_axis(values, nearest, -1), expected[0]
    if params["compute_left_eigenvectors"]:
        yield _adjoint(actual[1]) @ a, values[..., None] * _adjoint(actual[1])
    if params["compute_right_eigenvectors"]:
        yield a @ actual[-1], actual[-1] * values[..., None, :]
    for vectors in actual[1:]:
        yield np.linalg.norm(vectors, axis=-2), np.ones(values.shape)


# Each gives what is unique in a factorisation: its values, and the equations that define its vectors.
FACTORISATIONS = {"cholesky": _cholesky, "qr": _qr, "eigh": _eigh, "svd": _svd, "eig": _eig}


def _with_ties_in_order(params: Mapping[str, Any], results: Arrays) -> Arrays:
    """A sort that is not stable may leave the elements with equal keys in any order."""
    keys, axis = results[: params["num_keys"]], params["dimension"]
    order = np.lexsort(results[::-1], axis)
    return [*keys, *(np.take_along_axis(x, order, axis) for x in results[len(keys) :])]


def _with_ties_as_values(x: np.ndarray, results: Arrays) -> Arrays:
    """approx_max_k may take any of equal elements, but none twice."""
    values, positions = results
    return [values, np.take_along_axis(x, positions, -1), np.diff(np.sort(positions)) > 0]


def _widened(x: np.ndarray) -> np.ndarray:
    return x.astype(np.result_type(x.dtype, np.float64)) if jnp.issubdtype(x.dtype, jnp.inexact) else x


def _difference(primitive: str, dtype: np.dtype | None, actual: np.ndarray, expected: np.ndarray) -> str:
    agree = (actual == expected) | ((actual != actual) & (expected != expected))
    if expected.dtype.kind in "fc" and primitive in FUNCTIONS | SUMS:
        limits = jnp.finfo(dtype)
        sizes = np.where(np.isfinite(expected), np.abs(expected), 0)
        scale = sizes if primitive in FUNCTIONS else sizes.max()
        spacings = SPACINGS_OF_HALVES if limits.bits == 16 else SPACINGS_OF_ATANH if primitive == "atanh" else SPACINGS
        # XLA flushes subnormal numbers to zero.
        agree |= np.abs(actual - expected) <= spacings * float(limits.eps) * scale + float(limits.tiny)
    if agree.all():
        return ""
    return f"{np.sum(~agree)} of {agree.size} differ, such as {actual[~agree][0]} for {expected[~agree][0]}"


def disagreement(primitive: str, params: Mapping[str, Any], arguments: Arrays, actual: Arrays, expected: Arrays) -> str:
    """How the results differ, or nothing."""
    mine, theirs = ([f"{x.dtype}{list(x.shape)}" for x in results] for results in (actual, expected))
    if mine != theirs:
        return f"the results are {mine}, and JAX's are {theirs}"
    floats = [x.dtype for x in (*arguments, *expected) if jnp.issubdtype(x.dtype, jnp.inexact)]
    coarsest = max(floats, key=lambda dtype: float(jnp.finfo(dtype).eps), default=None)
    actual, expected = [_widened(x) for x in actual], [_widened(x) for x in expected]
    if primitive == "sort" and not params["is_stable"]:
        actual, expected = _with_ties_in_order(params, actual), _with_ties_in_order(params, expected)
    if primitive == "approx_top_k":
        actual, expected = (_with_ties_as_values(_widened(arguments[0]), results) for results in (actual, expected))
    if primitive in FACTORISATIONS and expected[0].size:
        pairs = list(FACTORISATIONS[primitive](params, _widened(arguments[0]), actual, expected))
    else:
        pairs = list(zip(actual, expected, strict=True))
    return "; ".join(filter(None, (_difference(primitive, coarsest, *pair) for pair in pairs if pair[1].size)))
