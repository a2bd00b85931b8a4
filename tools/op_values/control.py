"""The cases of tests/backends/ops/families/control.cpp."""

import numpy as np
from make_op_values import PLAIN, WIDTHS, mild, same
from scipy import optimize


def each_of_three(x: np.ndarray, y: np.ndarray) -> list[np.ndarray]:
    """The middle branch, and those that the indices -1 to 3 choose."""
    return [x - y, np.stack([x * y, x * y, x - y, -x, -x])]


def cubic_root(x: np.ndarray) -> np.ndarray:
    """The real r with r^3 + r = x."""
    return np.array([optimize.brentq(lambda r, c: r**3 + r - c, -9, 9, args=(c,), xtol=1e-15) for c in x])


def coupled_fixed_point(x: np.ndarray) -> np.ndarray:
    """The r with r = sin(flip(r)) / 4 + x."""
    return np.asarray(optimize.fixed_point(lambda r: np.sin(r[::-1]) / 4 + x, x, xtol=1e-15, method="iteration"))


def mirrored_derivatives(x: np.ndarray) -> list[np.ndarray]:
    """The Jacobian of x * flip(x), twice, and the Hessian of sum(x * x * flip(x))."""
    mirror = np.eye(len(x), dtype=x.dtype)[::-1]
    first = np.diag(x[::-1]) + mirror * x[:, None]
    return [first, first, 2 * (np.diag(x[::-1]) + mirror * (x + x[::-1])[:, None])]


CASES = [
    ("cond_of_many", PLAIN, [mild(4), mild(4, offset=3)], same(each_of_three)),
    ("checkpoint", PLAIN, [mild(5)], same(lambda x: x * x[::-1])),
    ("custom_jvp", PLAIN, [mild(5), mild(5, offset=3)], same(np.multiply)),
    ("custom_root", ["f64"], [mild(5)], same(cubic_root)),
    ("custom_fixed_point", ["f64"], [mild(5)], same(coupled_fixed_point)),
    ("jacobian", ["f32"], [mild(5)], same(mirrored_derivatives)),
    ("host_op", WIDTHS, [mild(2, 3)], same(np.flip)),
]
