"""The cases of tests/backends/ops/families/complex.cpp."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from make_op_values import NUMPY, WIDE, Typed, mild
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Maker = Callable[[str], Typed]
TYPES = {**{name: kind for name, kind in NUMPY.items() if name not in ("f16", "bf16")},
         "u16": np.uint16, "c64": np.complex64, "c128": np.complex128}
BOTH = ["c64", "c128"]
PART = {"c64": "f32", "c128": "f64"}


def typed(array: Any) -> Typed:
    array = np.asarray(array)
    return Typed(next(name for name, kind in TYPES.items() if kind == array.dtype), array)


def joined(real: Any, imag: Any) -> Array:
    real, imag = np.broadcast_arrays(real, imag)
    return np.stack([real, imag], -1).view(np.result_type(real, np.complex64))[..., 0]


def small(*shape: int) -> Maker:
    def make(dtype: str) -> Typed:
        real = mild(*shape)(PART[dtype]).array
        return typed(joined(real, np.roll(real, 2) / 2 - 0.25))

    return make


def odd(dtype: str) -> Typed:
    parts = np.array([0.0, -0.0, 1.5, np.inf, np.nan], NUMPY[PART[dtype]])
    return typed(joined(parts[:, None], parts).ravel())


def integers(*values: int) -> Maker:
    return lambda dtype: typed(np.array(values).astype(TYPES[dtype]))


def exact(function: Callable[..., list[Any]]) -> Callable[..., list[Typed]]:
    """Keeps NumPy's types."""
    return lambda _, *inputs: [out if isinstance(out, Typed) else typed(out) for out in function(*inputs)]


def precise(function: Callable[..., list[Any]]) -> Callable[..., list[Typed]]:
    """Computes in double precision, and rounds once."""

    def compute(dtype: str, *inputs: Array) -> list[Typed]:
        part = NUMPY[PART.get(dtype, dtype)]
        outputs = function(*(array.astype(np.result_type(array, np.float64)) for array in inputs))
        return [typed(out.astype(np.result_type(part, np.complex64) if np.iscomplexobj(out) else part))
                for out in outputs]

    return compute


def shifted(z: Array) -> Array:
    return z + (0.125 + 0.0625j)


def moves(x: Array) -> list[Array]:
    updated = x.copy()
    updated[0] = 1j
    return [np.flip(x).T, np.concatenate([x, x.conj()]), x[np.arange(len(x)) * 2 % len(x)], updated, x.ravel()]


def scatters(x: Array, y: Array) -> list[Array]:
    index = np.arange(len(y)) * 2 % len(x)
    written, added, multiplied = x.copy(), x.copy(), x.copy()
    written[index] = y
    np.add.at(added, index, y)
    np.multiply.at(multiplied, index, y / 2)
    return [written, added, multiplied, added / (1 + np.bincount(index, minlength=len(x))[:, None])]


def turning_sums(total: Array, terms: Array, turn: Array) -> list[Array]:
    stacked = []
    for term in terms:
        total = total.conj() + term * turn if turn.sum().real > 0 else total * 1j
        stacked.append(total - term)
    return [total, np.stack(stacked)]


def bitcast(x: Array, kind: Any) -> Array:
    """As JAX's bitcast_convert_type."""
    own, wanted = x.itemsize, np.dtype(kind).itemsize
    viewed: Array = np.ascontiguousarray(x[..., None] if wanted < own else x).view(kind)
    return viewed[..., 0] if wanted > own else viewed


def on_u16(x: Array, y: Array) -> list[Any]:
    saturated = np.clip(x.astype(np.float32) * 1.5 - 9, 0, 65535).astype(np.uint16)
    return [x + y, x * y, x // y, np.maximum(x, y), x < y, x >> (y & 15), x.sum(dtype=np.int64), np.sort(x),
            x.astype(np.float32), Typed("f16", x.astype(np.float16).astype(np.float32)), saturated,
            x - y.astype(np.int8)]


CASES = [
    ("make_complex", WIDE, [mild(2, 3), mild(3)], precise(lambda x, y: [joined(x, y), x * np.exp(1j * y), x * 2j + y])),
    ("complex_parts", BOTH, [odd], exact(lambda x: [
        x.real, x.imag, x.conj(), -x, np.isnan(x), np.isinf(x), np.isfinite(x), x == x.conj(), x.astype(bool),
        x.astype(np.complex128)])),
    ("complex_arithmetic", BOTH, [small(2, 5), small(5)], precise(lambda x, y: [
        x + y, x - y, x * y, x / shifted(y), x / (y.real + 0.125), np.where(x != y, x, 2), x**3,
        shifted(x) ** (y / 4)])),
    ("complex_polar", BOTH, [small(9)], precise(lambda x: [f(shifted(x)) for f in (np.abs, np.angle, np.sign)])),
    ("complex_growth", BOTH, [small(9)], precise(lambda x: [
        *(f(x) for f in (np.exp, np.exp2, np.expm1)),
        *(f(shifted(x)) for f in (np.sqrt, np.log, np.log2, np.log10, np.log1p))])),
    ("complex_circular", BOTH, [small(9)],
     precise(lambda x: [f(x) for f in (np.sin, np.cos, np.tan, np.sinh, np.cosh, np.tanh)])),
    ("complex_inverses", BOTH, [small(9)],
     precise(lambda x: [f(shifted(x)) for f in (np.asin, np.acos, np.atan, np.asinh, np.acosh, np.atanh)])),
    ("complex_sums", BOTH, [small(3, 4)],
     precise(lambda x: [x.sum(), x.sum(0), x.mean(1), x.var(1), x.std(), x.cumsum(1)])),
    ("complex_prod", BOTH, [small(3, 4)], precise(lambda x: [(x / 2).prod(1), (x / 2).cumprod(1)])),
    ("complex_matmul", BOTH, [small(2, 3), small(3, 4)], exact(lambda x, y: [x @ y, x.real @ y, (x.conj() @ y).T])),
    ("complex_conv", BOTH, [small(1, 1, 5), small(1, 1, 1)],
     exact(lambda x, y: [np.convolve(x[0, 0], np.concatenate([y[0, 0] * 1j, y[0, 0]]))[None, None]])),
    ("complex_moves", BOTH, [small(4, 3)], exact(moves)),
    ("complex_scatter", BOTH, [small(4, 1), small(5, 1)], precise(scatters)),
    *[("complex_scan", BOTH, [small(width), small(3, width), small(width)], exact(turning_sums)) for width in (1, 4)],
    ("bitcast", ["i32", "u8", "u16", "u64"], [integers(0, 1, -2, 0x0102030405060708)],
     exact(lambda x: [bitcast(x, np.int8), np.stack([x, ~x], -1)])),
    ("bitcast_floats", ["i64"], [integers(0, 1, -2, 0x0102030405060708, 0x7FF000017F800001)], exact(lambda x: [
        bitcast(x, np.uint32), bitcast(x, np.uint64), bitcast(x, np.uint16), bitcast(x.astype(np.float16), np.int16)])),
    ("bitcast_pairs", BOTH, [small(3)], exact(lambda x: [bitcast(x, x.real.dtype), joined(x.imag, x.real)])),
    ("u16", ["u16"], [integers(0, 3, 65535, 40000, 32768, 7), integers(1, 65535, 65535, 300, 2, 200)], exact(on_u16)),
]
