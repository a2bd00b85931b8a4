#!/usr/bin/env python3
"""Writes tests/data/scans: what JAX's associative_scan gives. The files are checked in, so the tests need no JAX.

Each file is a stack of the input, its scan along axis 0 or 1, and its reversed scan.
"""

import pathlib

import jax
import jax.numpy as jnp
import numpy as np


def compose(p, q):
    """Affine maps, with the factor and the offset along the first axis."""
    return jnp.stack([p[0] * q[0], q[0] * p[1] + q[1]])


def main():
    jax.config.update("jax_enable_x64", True)
    rng = np.random.default_rng(0)
    folder = pathlib.Path(__file__).resolve().parent.parent / "tests/data/scans"
    folder.mkdir(exist_ok=True)
    for name, combine, shape, axis in [("affine", compose, (2, 37, 3), 1), ("matmul", jnp.matmul, (13, 3, 3), 0)]:
        x = jnp.asarray(rng.uniform(-1, 1, shape))
        scans = [jax.lax.associative_scan(combine, x, reverse, axis) for reverse in (False, True)]
        np.save(folder / f"{name}.npy", np.stack([x, *scans]))


if __name__ == "__main__":
    main()
