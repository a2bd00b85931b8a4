"""A trace with symbolic sizes gives the answers of one with numbers."""

import copy
import numbers
import warnings

import numpy as np
import pytest

jax = pytest.importorskip("jax")

import jax.numpy as jnp  # noqa: E402
from jax import lax  # noqa: E402

import weft.jax  # noqa: E402


def ramp(*shape):
    return np.sin(np.arange(np.prod(shape)) + 1.0).reshape(shape).astype("f4")


def count_traces(f, sizes, *rest):
    jitted = weft.jax.jit(f)
    with warnings.catch_warnings(action="ignore", category=weft.jax.TracePerShapeWarning):
        results = [jitted(ramp(n, *rest)) for n in sizes]
    for n, got in list(zip(sizes, results, strict=True))[2:]:
        want = jax.jit(f)(ramp(n, *rest))
        for a, b in zip(jax.tree.leaves(got), jax.tree.leaves(want), strict=True):
            assert jax.typeof(a) == jax.typeof(b)
            np.testing.assert_allclose(a, b, rtol=1e-5, atol=2e-6)
    return len(jitted.traces)


def of_length(f):
    return lambda x: f(x, x.shape[0])


def length_or_zero(x):
    try:
        return len(x)
    except Exception:
        return 0


def test_a_symbol_passes_for_a_number():
    def f(x, n):
        kinds = isinstance(n, int), isinstance(n, numbers.Integral), np.isscalar(n), isinstance(1 / n, float)
        floats = (n + 1e-9 - n) * 1e9, jnp.where(x > 0, -(n / 3), x * (1 / n) ** 2)
        return x * sum(kinds), n == jnp.arange(n) + 1, floats

    assert count_traces(of_length(f), (2, 3, 12)) == 2


@pytest.mark.parametrize(
    "f",
    [
        lambda x, n: x * (2 if type(n) is int and n > 6 else 3),
        lambda x, n: x * length_or_zero(x),
        lambda x, n: x * (n == 5000.0),
        lambda x, n: x * (copy.deepcopy(n) > 6),
        lambda x, n: x * len(f"{x.shape}"),
        lambda x, n: x * 0.9999**n,
        lambda x, n: x * (1e20 / n**6),
        lambda x, n: (jnp.full(n, 100, "i1") * np.prod(x.shape)).astype("f4"),
        lambda x, n: jax.pure_callback(lambda v: np.asarray(v) * (2 if n > 4 else 3), x, x),
        eval("lambda x, n: x * (n in (2, 5000))"),  # As under python -c, it has no file.
    ],
)
def test_where_a_symbol_would_differ_the_number_is_used(f):
    assert count_traces(of_length(f), (2, 3, 5000)) == 3


def test_an_exception_that_numbers_raise_too_costs_no_trace():
    @jax.jit
    def f(x):
        try:
            return x * {}["scale"]
        except KeyError:
            return x + 1

    f(ramp(3))
    assert count_traces(f, (2, 3, 4)) == 2


def test_associative_scans_of_any_length_share_a_trace():
    def decay(row, scale):
        return lax.associative_scan(lambda a, b: (a[0] * b[0], a[1] * b[0] + b[1]), (row * scale, row), reverse=True)

    def f(x):
        floor = x[0, 0]
        highest = lax.associative_scan(lambda a, b: jnp.maximum(jnp.maximum(a, b), floor), x.T, axis=-1)
        return jax.vmap(decay, (1, 0))(x, x[0]), highest[:, 1:], lax.associative_scan(jnp.matmul, x.reshape(-1, 2, 2))

    assert count_traces(f, (2, 3, 11), 4) == 2


def test_the_gradient_of_an_associative_scan():
    count_traces(jax.grad(lambda x: lax.associative_scan(jnp.multiply, x).sum()), (2, 3, 5))


def test_searches_of_any_length_share_a_trace():
    def f(x):
        queries = jnp.append(x, jnp.array([jnp.nan, -2, 2]))
        return jnp.searchsorted(jnp.sort(x), queries, "right"), jnp.searchsorted(x, queries), jnp.searchsorted(x, 0.5)

    assert count_traces(f, (2, 3, 8, 15)) == 2
