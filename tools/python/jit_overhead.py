#!/usr/bin/env python3
"""Prints the microseconds that a warm call of weft.jit and of jax.jit takes on tiny arrays, with its evaluation."""

import timeit
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

import weft


def costs(xp: Any, jit: Callable[..., Any], wait: Callable[[Any], Any]) -> dict[str, float]:
    host = np.ones(8, np.float32)
    x = xp.asarray(host)
    weights = [{"w": xp.asarray(np.eye(8, dtype=np.float32)), "b": xp.asarray(host)} for _ in range(10)]

    def network(layers: list[dict[str, Any]], y: Any) -> Any:
        for layer in layers:
            y = xp.tanh(y @ layer["w"] + layer["b"])
        return y

    small, passed, captured = jit(lambda y: xp.tanh(y) * 2 + 1), jit(network), jit(lambda y: network(weights, y))
    calls: dict[str, Callable[[], Any]] = {
        "one array": lambda: wait(small(x)),
        "NumPy in and out": lambda: np.asarray(small(host)),
        "20 weights passed": lambda: wait(passed(weights, x)),
        "20 weights captured": lambda: wait(captured(x)),
    }
    return {name: min(timeit.repeat(call, number=10, repeat=500)) * 1e5 for name, call in calls.items()}


def main() -> None:
    ours = costs(weft, weft.jit, weft.eval)
    theirs = costs(jax.numpy, jax.jit, lambda y: y.block_until_ready())
    for name, cost in ours.items():
        print(f"{name:20} weft {cost:5.1f}    JAX {theirs[name]:5.1f}")


if __name__ == "__main__":
    main()
