#!/usr/bin/env python3
"""Writes tests/data/gradients: JAX's derivatives of some loops. The files are checked in, so the tests need no JAX.

Each file is a stack of five arrays of one shape: an input, a direction, the gradient, the Hessian times the direction,
and the loss with its derivative in that direction in the first two elements.
"""

import pathlib

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax


def recurrent(x):
    """A gated recurrence whose weights are large enough for their gradient to leave the loop."""
    weights, bias, start, xs = x[:20] / 4, x[20], x[21:24], x[24:].reshape(-1, 3, 20)

    def step(h, u):
        gate = jax.nn.sigmoid(h @ weights + bias)
        h = gate * h + (1 - gate) * jnp.tanh(u @ weights.T)
        return h, h.sum(0)

    last, ys = lax.scan(step, start, xs)
    return (last**2).sum() + jnp.sin(ys).sum()


def kalman(x):
    """Backwards, with a solve and a determinant in each step."""
    f, noise = x[:2], x[2:4] @ x[2:4].T + jnp.eye(2)

    def step(carry, z):
        mean, p = f @ carry[0], f @ carry[1] @ f.T + noise
        s, miss = p + jnp.eye(2), z - f @ carry[0]
        gain = jnp.linalg.solve(s, p).T
        return (mean + gain @ miss, p - gain @ p), miss @ jnp.linalg.solve(s, miss) + jnp.log(jnp.linalg.det(s))

    return lax.scan(step, (jnp.zeros(2), jnp.eye(2)), x[4:], reverse=True)[1].sum()


def nested(x):
    def outer(total, row):
        def inner(value, element):
            return lax.cond(element > 0, lambda: jnp.sqrt(element) * value + total, lambda: jnp.cos(value) * x[0, 0]), None

        return jnp.tanh(lax.scan(inner, total, row)[0]), None

    return lax.scan(outer, x[0, 1], x)[0]


def affine(x):
    def compose(p, q):
        return p[0] * q[0], q[0] * p[1] + q[1]

    return jnp.sin(lax.associative_scan(compose, (x[0], x[1]), axis=1)[1]).sum()


def matrices(x):
    """The combine is associative for any captured matrix."""
    return jnp.sin(lax.associative_scan(lambda a, b: a @ x[0] @ b, x[1:], reverse=True)).sum()


def main():
    jax.config.update("jax_enable_x64", True)
    rng = np.random.default_rng(0)
    folder = pathlib.Path(__file__).resolve().parent.parent / "tests/data/gradients"
    folder.mkdir(exist_ok=True)
    for loss, shape in [(recurrent, (51, 20)), (kalman, (27, 2)), (nested, (6, 7)), (affine, (2, 3, 37)), (matrices, (9, 3, 3))]:
        x, direction = (jnp.asarray(rng.uniform(-1, 1, shape)) for _ in range(2))
        values = np.zeros(shape)
        values.flat[:2] = jax.jvp(loss, (x,), (direction,))
        gradient, curvature = jax.jvp(jax.grad(loss), (x,), (direction,))
        np.save(folder / f"{loss.__name__}.npy", np.stack([x, direction, gradient, curvature, values]))


if __name__ == "__main__":
    main()
