"""Programs of libraries that are built on JAX. Each test needs its library to be installed."""

import numpy as np
import pytest

jax = pytest.importorskip("jax")

import jax.numpy as jnp  # noqa: E402

import weft.jax  # noqa: E402


def assert_close(got, want):
    for a, b in zip(jax.tree.leaves(got), jax.tree.leaves(want), strict=True):
        np.testing.assert_allclose(a, b, rtol=2e-4, atol=2e-5)


def test_a_training_step_of_flax_and_optax_serves_every_batch():
    linen, optax = pytest.importorskip("flax.linen"), pytest.importorskip("optax")

    class Net(linen.Module):
        @linen.compact
        def __call__(self, x):
            x = linen.LayerNorm()(linen.gelu(linen.Conv(4, (3,))(x)))
            return linen.Dense(3)(linen.Dropout(0.2, deterministic=False)(x).mean(1))

    optimizer = optax.chain(optax.clip_by_global_norm(1.0), optax.adamw(1e-2))

    def step(params, state, key, x, labels):
        def loss(params):
            scores = Net().apply(params, x, rngs={"dropout": key})
            return optax.softmax_cross_entropy_with_integer_labels(scores, labels).mean()

        updates, state = optimizer.update(jax.grad(loss)(params), state, params)
        return optax.apply_updates(params, updates), state

    key, noise = jax.random.key(0), np.random.default_rng(0)
    params = weft.jax.jit(Net().init)(key, np.zeros((1, 5, 2), "f4"))
    carry, on_weft = (params, optimizer.init(params)), weft.jax.jit(step)
    for batch in (2, 3, 7):
        arguments = (*carry, key, noise.normal(size=(batch, 5, 2)), np.arange(batch) % 3)
        carry = on_weft(*arguments)
    assert_close(carry, jax.jit(step)(*arguments))
    assert len(on_weft.traces) == 2


def test_the_gradient_of_an_adaptive_solve_by_diffrax():
    diffrax = pytest.importorskip("diffrax")

    def end(rate):
        term, control = diffrax.ODETerm(lambda t, y, rate: -rate * y), diffrax.PIDController(rtol=1e-6, atol=1e-6)
        options = {"args": rate, "stepsize_controller": control, "max_steps": 256}
        return diffrax.diffeqsolve(term, diffrax.Bosh3(), 0.0, 2.0, 0.1, 1.0, **options).ys[0]

    assert_close(weft.jax.jit(jax.value_and_grad(end))(jnp.float32(0.5)), (np.exp(-1), -2 * np.exp(-1)))
