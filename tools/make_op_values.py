#!/usr/bin/env python3
"""Writes tests/data/op_values/FAMILY.txt: what NumPy, SciPy and PyTorch give for the cases of tests/backends/ops.

    make_op_values.py FAMILY...

The cases of the family `core` are below, and those of the others in tools/op_values/FAMILY.py.
Needs NumPy 2.1 or later, SciPy and PyTorch. The files are checked in, so the tests need none. Their lines:

    input f32[2,3] 1 2 3 4 5 6     a tensor; they are numbered from 0. A complex element is two numbers
    case add f32 0 1               a case, its dtype and the numbers of its inputs
    = f32[2,3] 2 4 6 8 10 12       an output of the case above
"""

import importlib
import pathlib
import sys
import warnings
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F

# What each dtype computes in.
NUMPY = {
    "bool": np.bool_, "u8": np.uint8, "i8": np.int8, "i16": np.int16, "i32": np.int32, "u32": np.uint32,
    "i64": np.int64, "u64": np.uint64, "f32": np.float32, "f64": np.float64, "f16": np.float32,
    "bf16": np.float32,
}
HALVES = {"f16": torch.float16, "bf16": torch.bfloat16}

EVERY = list(NUMPY)
NUMBERS = EVERY[1:]
FLOATS = ["f32", "f16", "bf16", "f64"]
INTEGERS = [dtype for dtype in NUMBERS if dtype not in FLOATS]
BITWISE = ["bool", *INTEGERS]
WIDTHS = ["f32", "bool", "bf16", "i64"]
PROMOTED = [*FLOATS, "i32"]
WIDE = ["f32", "f64"]
PLAIN = ["f32", "i32"]

inf, nan = np.inf, np.nan


class Typed(NamedTuple):
    """An array with weft's dtype, which for the half types NumPy's does not tell."""

    dtype: str
    array: np.ndarray


def cast(values, dtype):
    """NumPy's astype, except that floats saturate to integers, where NumPy's result is undefined."""
    values = np.asarray(values)
    if dtype in INTEGERS and values.dtype.kind == "f":
        low, high = np.iinfo(NUMPY[dtype]).min, np.iinfo(NUMPY[dtype]).max
        whole = [int(min(max(value, low), high)) for value in np.nan_to_num(values).ravel().tolist()]
        return Typed(dtype, np.array(whole, NUMPY[dtype]).reshape(values.shape))
    array = values.astype(NUMPY[dtype])
    if dtype in HALVES:
        array = torch.tensor(array).to(HALVES[dtype]).float().numpy()
    return Typed(dtype, array)


def limits(dtype):
    return torch.finfo(HALVES[dtype]) if dtype in HALVES else np.finfo(NUMPY[dtype])


# ---- Inputs. Each is a function from the case's dtype to a tensor. ----


def special(dtype):
    """Few enough that binary ops can take every pair."""
    if dtype == "bool":
        return cast([0, 1], dtype)
    if dtype in FLOATS:
        subnormal = float(limits(dtype).tiny) / 4
        return cast([nan, inf, -inf, 0.0, -0.0, 3, -1, 0.1, subnormal, float(limits(dtype).max)], dtype)
    info = np.iinfo(NUMPY[dtype])
    others = [info.min, -7, -1] if info.min < 0 else [7, info.max // 2 + 1]
    return Typed(dtype, np.array([0, 1, 2, info.max, *others], NUMPY[dtype]))


def wild(dtype):
    more = [0.5, -0.5, 1.5, 2.5, -2.5, -0.75, 1, 1e-3, 20, -20, 90, -100, 300.7, 65519, 3e9, -3e9, 1e19]
    if dtype not in FLOATS:
        more = [3, 200, -129, 2049, 2**24 + 1, 2**53 + 1]
    return Typed(dtype, np.concatenate([special(dtype).array, cast(more, dtype).array]))


def column(dtype):
    return Typed(dtype, special(dtype).array[:, None])


def divisors(dtype):
    array = special(dtype).array
    return Typed(dtype, array if dtype in FLOATS else array[array != 0])


def counts(dtype):
    width = 8 * np.dtype(NUMPY[dtype]).itemsize
    return cast([0, 1, 3, width - 1, width, 65, -1, -2], dtype)


def mild(*shape, dtype=None, offset=0):
    """Small numbers in a scrambled order. Sums and products of them are exact."""

    def make(case_dtype):
        own = dtype or case_dtype
        steps = (np.arange(np.prod(shape, dtype=int)) * 7 + sum(shape) + 3).reshape(shape) % 23
        if own in FLOATS:
            return cast((steps - 11) / 4 + offset, own)
        return cast(steps % 2 if own == "bool" else steps if own[0] == "u" else steps - 11, own)

    return make


def places(*shape):
    return mild(*shape, dtype="i64")


def flags(*shape):
    return mild(*shape, dtype="bool")


def rows(dtype):
    """Rows to reduce: ordinary ones, ties, and what is special in the dtype."""
    if dtype in FLOATS:
        odd = [[1, nan, 3, nan], [-inf, 0, 0, -1], [-inf] * 4, [inf, 1, -inf, 2], [1, inf, 2, inf], [0] * 4]
        return cast([[0.5, -2, 3, 3], *odd], dtype)
    values = special(dtype).array
    return Typed(dtype, np.resize(np.concatenate([values, values[::-1], [values[0]] * 4]), (5, 4)))


def plane(dtype):
    return Typed(dtype, rows(dtype).array[None])


def fixed(values, dtype=None):
    return lambda case_dtype: cast(values, dtype or case_dtype)


# ---- Expected outputs. Each is a function from the case's dtype and its inputs to its outputs. ----


def same(function):
    """Computes in the inputs' own dtype, or f32 for the half types, and keeps NumPy's result type."""

    def typed(dtype, output):
        if isinstance(output, Typed):
            return output
        array = np.asarray(output)
        if array.dtype == NUMPY[dtype]:
            return cast(array, dtype)
        return Typed(next(name for name in NUMPY if NUMPY[name] == array.dtype), array)

    return lambda dtype, *inputs: [typed(dtype, output) for output in as_list(function(*inputs))]


def real(function):
    """Computes in f64 and rounds once. As in PyTorch, integers and bools become f32 first."""

    def compute(dtype, *inputs):
        result = dtype if dtype in FLOATS else "f32"
        wide = [cast(array, result).array.astype(np.float64) for array in inputs]
        return [cast(output, result) for output in as_list(function(*wide))]

    return compute


def by_torch(function):
    return real(lambda *inputs: [out.numpy() for out in as_list(function(*map(torch.tensor, inputs)))])


def by_torch_exactly(function):
    """For small numbers, on which f64 is exact. The result has the inputs' dtype, so integers wrap."""

    def compute(dtype, *inputs):
        output = function(*(torch.tensor(array.astype(np.float64)) for array in inputs)).numpy()
        return [cast(output if dtype in FLOATS else output.astype(np.int64), dtype)]

    return compute


def as_list(outputs):
    return outputs if isinstance(outputs, list) else [outputs]


def both_ways(reduction):
    return lambda x: [reduction(x, axis=-1), reduction(x, axis=0, keepdims=True)]


def totalled(reduction):
    """Integers of either sign total as i64, but for u64."""
    return lambda x, **options: reduction(
        x, dtype=None if x.dtype.kind == "f" or x.dtype == np.uint64 else np.int64, **options)


total = totalled(np.sum)


def integer_power(base, exponent):
    """NumPy refuses negative exponents, so those are PyTorch's."""
    if base.dtype.kind == "u":
        return np.power(base, exponent)
    return torch.pow(torch.tensor(base), torch.tensor(exponent)).numpy()


def nan_to_num(dtype, x):
    most = float(limits(dtype).max) if dtype in FLOATS else None
    outputs = [np.nan_to_num(x, posinf=most, neginf=most and -most), np.nan_to_num(x, nan=1, posinf=2, neginf=3)]
    return [cast(output, dtype) for output in outputs]


def updated(x, index, value):
    x = x.copy()
    x[index] = value
    return x


def combined(ufunc: np.ufunc, x: np.ndarray, index: tuple, value: np.ndarray) -> np.ndarray:
    x = x.copy()
    ufunc.at(x, index, value)
    return x


def every_update(x: np.ndarray, index: tuple, value: np.ndarray) -> list[np.ndarray]:
    ufuncs = (np.add, np.multiply, np.minimum, np.maximum)
    return [updated(x, index, value), *(combined(ufunc, x, index, value) for ufunc in ufuncs)]


def gather(x, axis, numbers):
    return torch.gather(torch.tensor(x), axis, torch.tensor(numbers % x.shape[axis])).numpy()


def for_torch(x):
    """PyTorch scatters no u32 or u64, but small ones act as i64 does."""
    return torch.tensor(x.astype(np.int64) if x.dtype in (np.uint32, np.uint64) else x)


def scattered(x, axis, numbers, source, how=None, include_self=True):
    """A vector of numbers moves whole slices."""
    if numbers.ndim < x.ndim:
        numbers = np.broadcast_to(numbers.reshape(-1, *[1] * (x.ndim - axis - 1)), source.shape)
    operands = for_torch(x), axis, torch.tensor(numbers % x.shape[axis]), for_torch(source)
    result = torch.scatter_reduce(*operands, how, include_self=include_self) if how else torch.scatter(*operands)
    return result.numpy().astype(x.dtype)


def every_reduce(axis):
    return same(lambda x, y, z: [scattered(x, axis, y, z, how, include_self)
                                 for how in ("sum", "prod", "mean", "amax", "amin") for include_self in (True, False)])


def spoiled(*shape):
    """Mild numbers, and for floats a NaN and an infinity among them."""

    def make(dtype):
        array = mild(*shape)(dtype).array.copy()
        if dtype in FLOATS and array.size > 0:
            array.flat[[1, -1]] = nan, -inf
        return Typed(dtype, array)

    return make


def segments(x, y, z):
    return [scattered(np.zeros((len(z), x.shape[1]), x.dtype), 0, y, x, how, False) for how in ("sum", "amin")]


def stable_order(x, axis, descending=False):
    return torch.tensor(x).argsort(dim=axis, descending=descending, stable=True).numpy()


def in_order(x, axis, descending=False):
    return np.take_along_axis(x, stable_order(x, axis, descending), axis)


def either_end(x, axis, numbers):
    return numbers % (2 * x.shape[axis]) - x.shape[axis]


def causal_mask(query, key):
    """PyTorch's is_causal lines up the first query with the first key, and weft the last with the last."""
    queries, keys = query.shape[-2], key.shape[-2]
    return torch.ones(queries, keys, dtype=torch.bool).tril(keys - queries)


def masked_attention(query, key, value):
    lead = query[..., :1] - key[..., :1].mT
    bias = torch.where((lead > 0) & causal_mask(query, key), lead, -inf)
    return [F.scaled_dot_product_attention(query, key, value, mask) for mask in (lead > 0, bias)]


def interpolate(x, like, **options):
    planes = x.reshape(1, -1, *x.shape[-2:])
    return F.interpolate(planes, like.shape, **options).reshape(*x.shape[:-2], *like.shape)


def resized(mode):
    return by_torch(lambda x, y: [interpolate(x, y, mode=mode, align_corners=align) for align in (False, True)])


def nearest(x, like):
    picks = interpolate(torch.arange(x.size, dtype=torch.float32).reshape(x.shape), like, mode="nearest")
    return x.ravel()[picks.long().numpy()]


def near_identity(x):
    return np.eye(x.shape[-1]) + x / (8 * x.shape[-1] + 8)


def needs_pivots(x):
    return np.roll(near_identity(x), 1, -2)


def triangular_solutions(x, y):
    a, b = torch.tensor(near_identity(x)), torch.tensor(y)
    return [torch.linalg.solve_triangular(a, b, upper=upper, unitriangular=not upper).numpy() for upper in (True, False)]


def threefry(key, counter):
    """Threefry-2x32-20 on u64 pairs of words. Neither NumPy nor PyTorch has it."""
    key, counter = np.broadcast_arrays(np.asarray(key, np.uint64), np.asarray(counter).astype(np.uint64))
    keys = [*words(key), np.bitwise_xor(*words(key)) ^ 0x1BD11BDA]
    x, y = (word + k for word, k in zip(words(counter), keys))
    for group in range(1, 6):
        for bits in (13, 15, 26, 6) if group % 2 else (17, 29, 16, 24):
            x = x + y
            y = (y << bits | y >> 32 - bits) ^ x
        x, y = x + keys[group % 3], y + keys[(group + 1) % 3] + group
    return x.astype(np.uint64) << 32 | y


def words(pairs):
    return (pairs >> 32).astype(np.uint32), pairs.astype(np.uint32)


def blocks(key, shape, stride=1, offset=0):
    counters = np.arange(np.prod(shape, dtype=int)).reshape(shape) * stride + offset
    return threefry(key.reshape(key.shape + (1,) * len(shape)), counters)


def uniform(dtype, key, shape):
    bits = -int(np.log2(float(limits(dtype).eps)))
    drawn = blocks(key, shape)
    return (drawn >> 64 - bits if dtype == "f64" else np.bitwise_xor(*words(drawn)) >> 32 - bits) / 2.0**bits


def fine_fraction(whole):
    real_type = np.float64 if whole.dtype == np.uint64 else np.float32
    return (whole.astype(real_type) + 0.5).astype(np.float64) / 2.0 ** (8 * whole.itemsize)


def normal(dtype, key, like):
    if dtype == "f64":
        radius, angle = blocks(key, like.shape, 2), blocks(key, like.shape, 2, 1).astype(np.int64) * (np.pi / 2**63)
    else:
        radius, angle = words(blocks(key, like.shape))
        angle = angle.astype(np.int32).astype(np.float32) * np.float32(np.pi / 2**31)
    return [cast(np.sqrt(-2 * np.log(fine_fraction(radius))) * np.cos(angle.astype(np.float64)), dtype)]


def bernoulli(dtype, key, chances):
    return [cast(uniform(dtype, key, shape) < chances, "bool") for shape in (chances.shape, (2, *chances.shape))]


def categorical(dtype, key, logits):
    drawn = blocks(key, logits.shape)
    waits = -np.log1p(-fine_fraction(drawn if dtype == "f64" else words(drawn)[0]))
    return [cast(np.argmin(waits / np.exp(logits), -1), "i64")]


def scan(step, carry, xs):
    ys = []
    for x in xs:
        carry, y = step(carry, x)
        ys.append(y)
    return [carry, np.stack(ys)]


def segment_totals(flags, xs):
    return scan(lambda total, step: (np.where(step[0], step[1], total + step[1]),) * 2, 0 * xs[0], zip(flags, xs))[1]


def running_total(dtype, init, xs):
    return [cast(out, dtype) for out in scan(lambda c, x: (cast(c + x, dtype).array, c), init, xs)]


def running_total_backwards(init, xs):
    last, ys = scan(lambda c, x: (c + x, c), init, xs.T[::-1])
    return [last, ys[::-1].T]


def moving_average(init, xs, rate):
    return scan(lambda level, x: (level + abs(rate) / 4 * (x - level),) * 2, init, xs)


def recurrence(init, xs, weights):
    def step(state, x):
        state = np.clip(np.floor(state @ weights) + x, -4, 4)
        return state, state.sum(-1)

    return scan(step, init, xs)


def nested_loops(init, xs):
    return scan(lambda outer, row: scan(lambda inner, x: (x - inner, inner + outer), outer, row), init, xs)


def swap_carries(u, v, xs):
    for x in xs:
        u, v = v, u - x
    return [u, v]


def grow_until_large(x):
    count = np.int32(0)
    while (abs(x) < 9).any():
        x, count = np.where(abs(x) < 9, abs(x) * 2 + 1, x), count + 1
    return [x, count]


def double_while_small(x):
    for _ in range(3):
        x = x * 2 if np.abs(x).sum() < 40 else x
    return x


def sum_rows_while_small(totals, xs):
    t = 0
    while t < len(xs) and totals.sum() < 20:
        totals, t = np.roll(totals, 1) + xs[t], t + 1
    return [totals, t]


def add_or_restart(init, xs):
    return scan(lambda c, x: (c + x if x.sum() > 0 else grow_until_large(x)[0], c), init, xs)


ONE = [wild]
PAIRS = [column, special]
VECTOR = [mild(5)]
MATRIX = [mild(3, 5)]
CUBE = [mild(2, 3, 4)]
EMPTY = [mild(2, 0)]
START = fixed(1, "i64")
KEY = fixed(2**40 + 42, "u64")
KEYS = fixed([0, 2**62 + 7], "u64")
FAR = mild(2, 5, offset=4096.1)

CASES = [
    # Create
    ("zeros", WIDTHS, VECTOR, same(lambda x: [np.zeros((2, 5), x.dtype), np.zeros_like(x)])),
    ("ones", WIDTHS, VECTOR, same(lambda x: [np.ones((5, 2), x.dtype), np.ones_like(x)])),
    ("full", NUMBERS, VECTOR, same(lambda x: [np.full(5, 7, x.dtype), np.full_like(x, 5)])),
    ("arange", NUMBERS, VECTOR, same(lambda x: np.arange(5, dtype=x.dtype))),
    ("arange_by", PLAIN, [mild(9)], same(lambda x: [np.arange(2, 9, 3, x.dtype), np.arange(9, -1, -2)])),
    *[("linspace", FLOATS, [mild(n)], real(lambda x: np.linspace(-1, 2.5, len(x)))) for n in (0, 1, 7)],
    ("eye", WIDTHS, MATRIX, same(lambda x: [np.eye(5, dtype=x.dtype), cast(np.eye(3, 5), "f32")])),
    ("tril", WIDTHS, [rows], same(lambda x: np.tril(x, 1))),
    ("triu", WIDTHS, CUBE, same(np.triu)),
    ("one_hot", ["i32", "u8"], [fixed([2, 0, 4]), mild(5)],
     same(lambda x, y: cast(F.one_hot(torch.tensor(x).long(), len(y)), "f32"))),
    # Casts
    *[(f"to_{to}", EVERY, ONE, same(lambda x, to=to: cast(x, to))) for to in EVERY],
    ("there_and_back", WIDE, ONE, real(lambda x: [cast(x, "f16").array, cast(x, "i8").array])),
    # Arithmetic
    ("add", EVERY, PAIRS, same(np.add)),
    ("subtract", NUMBERS, PAIRS, same(np.subtract)),
    ("multiply", EVERY, PAIRS, same(np.multiply)),
    ("divide", EVERY, PAIRS, real(np.divide)),
    ("negative", NUMBERS, ONE, same(np.negative)),
    ("pow", FLOATS, PAIRS, real(np.power)),
    ("pow_integers", INTEGERS, [column, counts], same(integer_power)),
    ("pow_numbers", WIDE, ONE, real(lambda x: [x**2, x**3, x**-1, 2**x])),
    ("floor_divide", NUMBERS, [column, divisors], same(np.floor_divide)),
    ("remainder", NUMBERS, [column, divisors], same(np.remainder)),
    ("by_constants", INTEGERS, ONE, same(lambda x: [x // 7, x % 8])),
    ("minimum", EVERY, PAIRS, same(np.minimum)),
    ("maximum", EVERY, PAIRS, same(np.maximum)),
    ("clip", NUMBERS, ONE, same(lambda x: np.clip(x, 1, 3))),
    ("abs", NUMBERS, ONE, same(np.abs)),
    ("sign", INTEGERS, ONE, same(np.sign)),
    ("sign", FLOATS, ONE, by_torch(torch.sign)),
    ("floor", PROMOTED, ONE, same(np.floor)),
    ("ceil", PROMOTED, ONE, same(np.ceil)),
    ("round", PROMOTED, ONE, same(np.round)),
    ("trunc", PROMOTED, ONE, same(np.trunc)),
    ("square", NUMBERS, ONE, same(np.square)),
    ("sqrt", PROMOTED, ONE, real(np.sqrt)),
    ("rsqrt", PROMOTED, ONE, by_torch(torch.rsqrt)),
    ("reciprocal", PROMOTED, ONE, real(np.reciprocal)),
    ("multiply_add", PROMOTED, [mild(5), mild(2, 1), mild(2, 5)], same(lambda x, y, z: [x * y + z, z - x * x])),
    ("identities", FLOATS, [special], same(lambda x: [x + 0, x * 0, x * 1, 0 - x, x - x, x / 3])),
    ("with_size", PLAIN, VECTOR, same(lambda x: [x * 5, x.astype(np.float32) / 6])),
    # Broadcasting
    ("by_scalar", NUMBERS, [mild(3, 5), mild()], same(np.subtract)),
    ("by_row", WIDTHS, [mild(3, 5), mild(5)], same(np.add)),
    ("by_column", WIDTHS, [mild(3, 5), mild(3, 1)], same(np.multiply)),
    ("outer", WIDTHS, [mild(3, 1), mild(1, 5)], same(np.add)),
    ("outer", PLAIN, [mild(3, 1), mild(1, 0)], same(np.add)),
    ("rank_3", PLAIN, [mild(2, 1, 4), mild(1, 3, 4)], same(np.subtract)),
    ("rank_4", PLAIN, [mild(2, 1, 3, 1), mild(2, 1, 5), mild(3, 5, dtype="bool")],
     same(lambda x, y, z: np.where(z, x, y))),
    ("short_rows", WIDTHS, [mild(5, 3), mild(3)], same(np.multiply)),
    # Functions
    *[(name, PROMOTED, ONE, real(getattr(np, name))) for name in ["exp", "log"]],
    *[(name, FLOATS, ONE, real(getattr(np, name)))
      for name in "expm1 log1p log2 sin cos tan asin acos atan sinh cosh tanh".split()],
    ("atan2", FLOATS, PAIRS, real(np.atan2)),
    ("erf", FLOATS, ONE, by_torch(torch.erf)),
    ("lgamma", FLOATS, ONE, by_torch(torch.lgamma)),
    ("logaddexp", FLOATS, PAIRS, real(np.logaddexp)),
    # Logic
    *[(name, EVERY, PAIRS, same(getattr(np, name)))
      for name in "equal not_equal less less_equal greater greater_equal".split()],
    *[(f"bit_{name}", BITWISE, PAIRS, same(getattr(np, f"bitwise_{name}"))) for name in ["and", "or", "xor"]],
    ("bit_not", BITWISE, ONE, same(np.invert)),
    ("left_shift", INTEGERS, [column, counts], same(np.left_shift)),
    ("right_shift", INTEGERS, [column, counts], same(np.right_shift)),
    ("logical_and", WIDTHS, PAIRS, same(np.logical_and)),
    ("logical_or", WIDTHS, PAIRS, same(np.logical_or)),
    ("logical_not", WIDTHS, ONE, same(np.logical_not)),
    ("where", EVERY, [special, mild(), fixed([[1], [0]], "bool")], same(lambda x, y, z: np.where(z, x, y))),
    *[(name, PROMOTED, ONE, same(getattr(np, name))) for name in ["isnan", "isinf", "isfinite"]],
    ("nan_to_num", PROMOTED, [special], nan_to_num),
    ("isclose", WIDE, PAIRS, same(lambda x, y: np.isclose(x, y, 0.5, 1))),
    *[("allclose", WIDE, [fixed([1, 2, inf]), fixed(other)],
       same(lambda x, y: [np.allclose(x, y), np.allclose(x, y, 0, 8)]))
      for other in ([1, 2.00001, inf], [1, 3, inf], [1, nan, inf])],
    # Reductions
    *[case for data in ([rows], MATRIX) for case in [
        ("sum", EVERY, data, same(both_ways(total))),
        ("max", EVERY, data, same(both_ways(np.max))),
        ("min", EVERY, data, same(both_ways(np.min))),
        ("argmax", EVERY, data, same(both_ways(np.argmax))),
        ("argmin", EVERY, data, same(both_ways(np.argmin))),
    ]],
    *[case for data, dtypes in ((MATRIX, EVERY), ([rows], WIDE), (EMPTY, PLAIN)) for case in [
        ("prod", dtypes, data, same(both_ways(totalled(np.prod)))),
        ("mean", dtypes, data, real(both_ways(np.mean))),
        ("var", dtypes, data, real(lambda x: np.var(x, -1))),
        ("stddev", dtypes, data, real(lambda x: np.std(x, 0, keepdims=True, ddof=1))),
        ("logsumexp", dtypes, data, by_torch(lambda x: torch.logsumexp(x, -1))),
    ]],
    ("sum", PLAIN, EMPTY, same(both_ways(total))),
    ("prod", INTEGERS, [rows], same(both_ways(totalled(np.prod)))),
    *[(name, dtypes, data, same(both_ways(getattr(np, name))))
      for name in ["any", "all"] for data, dtypes in (([rows], EVERY), (EMPTY, PLAIN))],
    ("sum_axes", PLAIN, CUBE, same(lambda x: [total(x), total(x, axis=(0, 2)), total(x, axis=1)])),
    ("extremes_axes", PLAIN, CUBE, same(lambda x: [x.max(), x.min((0, 2)), x.argmax()])),
    ("moments_axes", WIDE, CUBE, real(lambda x: [x.mean(), x.var((0, 2))])),
    ("logsumexp_axes", WIDE, CUBE, by_torch(lambda x: [x.logsumexp((0, 2)), x.logsumexp(0, keepdim=True)])),
    ("long_sum", WIDE, [fixed([0.1, 0.7, 1 / 3])],
     real(lambda x: [np.tile(x, 4099).sum(), np.tile(x, (4099, 1)).sum(0)])),
    ("var_far", WIDE, [FAR], real(lambda x: np.var(x, -1))),
    # Move
    ("reshape", WIDTHS, [mild(2, 6)], same(lambda x: [x.reshape(3, 4), x.reshape(-1, 2)])),
    ("reshape_axes", PLAIN, MATRIX, same(lambda x: x.reshape(5, 3))),
    ("flatten", PLAIN, CUBE, same(lambda x: [x.T.flatten(), torch.tensor(x).flatten(1).numpy()])),
    ("transpose", WIDTHS, [rows], same(np.transpose)),
    ("transpose_order", PLAIN, CUBE, same(lambda x: x.transpose(1, 2, 0))),
    ("matrix_transpose", PLAIN, CUBE, same(np.matrix_transpose)),
    ("swapaxes", PLAIN, CUBE, same(lambda x: x.swapaxes(0, 1))),
    ("moveaxis", PLAIN, CUBE, same(lambda x: np.moveaxis(x, -1, 0))),
    ("squeeze", PLAIN, [mild(1, 1)], same(lambda x: x.squeeze(1))),
    ("squeeze_all", PLAIN, [mild(1, 5, 1)], same(np.squeeze)),
    ("unsqueeze", PLAIN, MATRIX, same(lambda x: np.expand_dims(x, 1))),
    ("broadcast_to", WIDTHS, [mild(3, 1), mild(5)], same(lambda x, y: np.broadcast_to(x, (2, 3, 5)))),
    ("flip", WIDTHS, MATRIX, same(lambda x: [np.flip(x, 1), np.flip(x)])),
    *[case for data, dtypes in ((MATRIX, WIDTHS), ([mild(1, 1)], PLAIN), (EMPTY, PLAIN)) for case in [
        ("roll", dtypes, data, same(lambda x: [np.roll(x, 2, 1), np.roll(x, -1)])),
        ("slice", dtypes, data, same(lambda x: [x[:, 1:-1], x[-2:100]])),
        ("slice_by", dtypes, data, same(lambda x: [x[:, 1::2], x[:, -2::-3]])),
        ("pad", dtypes, data,
         same(lambda x: [np.pad(x, [(0, 0), (2, 1)], constant_values=1), np.pad(x, [(0, 2), (0, 0)])])),
        ("diagonal", dtypes, data, same(lambda x: [x.diagonal(), x.diagonal(1), np.diag(x, -1)])),
    ]],
    ("select", WIDTHS, MATRIX, same(lambda x: [x[-1], x[:, 1]])),
    ("select_ends", PLAIN, MATRIX, same(lambda x: [x[0], x[:, -1]])),
    ("index", PLAIN, MATRIX, same(lambda x: x[-1, 1:8])),
    ("dynamic_slice", WIDTHS, [mild(3, 5), START], same(lambda x, y: [x[:, y:y + 3], x[y:y + 1]])),
    ("update_slice", WIDTHS, [mild(3, 5), START, mild(3, 2)],
     same(lambda x, y, z: updated(x, np.s_[:, y:y + 2], z))),
    ("update_rows", PLAIN, [mild(3, 5), START, mild(1, 5)], same(lambda x, y, z: updated(x, np.s_[y:y + 1], z))),
    ("block", WIDTHS, [mild(4, 5), START, mild(2, 2, offset=3)],
     same(lambda x, y, z: [x[2 - y:4 - y, y:y + 2], updated(x, np.s_[2 - y:4 - y, y:y + 2], z)])),
    ("at_block", PLAIN, [mild(4, 5), START, mild(5, offset=3)],
     same(lambda x, y, z: [updated(x, np.s_[1:-1, 1:-1], z[1:-1]), combined(np.add, x, np.s_[y - 3, ::-1], z),
                           combined(np.multiply, x, np.s_[y, -1], z[0])])),
    ("at_steps", PLAIN, [mild(4, 5), mild(5, offset=3)],
     same(lambda x, y: [updated(x, np.s_[1::2, ::-3], y[::3]), combined(np.add, x, np.s_[..., ::2], y[::2])])),
    ("whole_window", PLAIN, [mild(3, 5), START], same(lambda x, y: [x, np.flip(x)])),
    ("concatenate", WIDTHS, [mild(3, 2), mild(3, 1)], same(lambda x, y: np.concatenate([x, y, x], 1))),
    ("concatenate_rows", PLAIN, [mild(3, 5), mild(1, 5)], same(lambda x, y: np.concatenate([x, y]))),
    ("stack", WIDTHS, [mild(3), fixed([1, 0, 0])], same(lambda x, y: [np.stack([x, y]), np.stack([x, y], -1)])),
    ("split", PLAIN, [mild(2, 6)], same(lambda x: np.split(x, 3, 1))),
    ("split_sizes", PLAIN, MATRIX, same(lambda x: np.split(x, [2], 1))),
    ("split_halves", PLAIN, MATRIX, same(lambda x: np.split(x, [2], 1))),
    ("tile", PLAIN, [mild(3, 2)], same(lambda x: np.tile(x, (2, 3)))),
    ("repeat", PLAIN, [mild(3, 2)], same(lambda x: [x.repeat(3, 1), x.repeat(2)])),
    ("diag", WIDTHS, [fixed([2, 0, -3])], same(lambda x: np.diag(x, 1))),
    # Index
    ("take", WIDTHS, [mild(3, 5), places(5)], same(lambda x, y: np.take(x, either_end(x, 1, y), 1))),
    ("take_rows", WIDTHS, [rows, places(2, 3)], same(lambda x, y: np.take(x, either_end(x, 0, y), 0))),
    ("take_middle", PLAIN, [mild(2, 3, 4), places(2, 3)], same(lambda x, y: np.take(x, y % 3, -2))),
    ("take_one", PLAIN, [mild(3, 5), places()],
     same(lambda x, y: [x[either_end(x, 0, y)], x[:, either_end(x, 1, y)]])),
    ("take_points", WIDTHS, [mild(3, 2, 4), places(2, 1), places(3)],
     same(lambda x, y, z: x[either_end(x, 0, y), :, either_end(x, 2, z)])),
    ("take_fused", PLAIN, [mild(3, 5), places(4)],
     same(lambda x, y: [total((x * 2)[y % 3], axis=0), total(x, axis=1)[y % 3]])),
    ("gather", WIDTHS, [mild(3, 5), places(3, 5)], same(lambda x, y: [gather(x, 1, y), gather(x, 0, y)])),
    ("gather_shorter", PLAIN, [mild(3, 3, 4), places(2, 5, 3)], same(lambda x, y: gather(x, 1, y))),
    ("gather_labels", WIDE, [mild(3, 5), places(3, 1)],
     by_torch(lambda x, y: x.log_softmax(-1).gather(1, y.long() % 5))),
    # Scatter and sort
    ("scatter", WIDTHS, [mild(3, 2), places(5, 2), spoiled(5, 2)], same(lambda x, y, z: scattered(x, 0, y, z))),
    ("scatter_add", PLAIN, [mild(2, 3), places(2, 5), mild(2, 5)], same(lambda x, y, z: scattered(x, 1, y, z, "sum"))),
    ("scatter_shorter", PLAIN, [mild(3, 2, 4), places(2, 3, 2), mild(4, 4, 3)],
     same(lambda x, y, z: [scattered(x, 1, y, z), scattered(x, 1, y, z, "mean", False)])),
    # Each index repeats one position and misses another, or is empty.
    *[case for count, dtypes in ((4, NUMBERS), (0, PLAIN)) for case in [
        ("scatter_reduce", dtypes, [spoiled(3, 2), fixed(np.array([[0, 1], [2, 1], [0, 1], [0, 0]])[:count], "i64"),
                                    spoiled(count, 2)], every_reduce(0)),
        ("scatter_last", dtypes, [spoiled(2, 3), fixed(np.array([[0, 2, 0, 0], [1, 1, 1, 0]])[:, :count], "i64"),
                                  spoiled(2, count)], every_reduce(1)),
        ("index_reduce", dtypes, [spoiled(2, 3, 2), fixed([2, 0, 2, 2][:count], "i64"), spoiled(2, count, 2)],
         every_reduce(1)),
    ]],
    ("scatter_rows", PLAIN, [mild(3, 2), places(5, 1), mild(5, 2)],
     same(lambda x, y, z: scattered(x, 0, y[:, 0], z, "mean"))),
    ("index_reduce_fused", PLAIN, [mild(3, 2), places(5), mild(5, 1)],
     same(lambda x, y, z: scattered(x, 0, y, x[(y + 1) % 3] * z, "amax"))),
    ("at_points", PLAIN, [mild(3, 2, 2), fixed([4, 1, 10, 0, 4], "i64"), mild(5, 2, offset=3)],
     same(lambda x, y, z: every_update(x, np.s_[either_end(x, 0, y), :, either_end(x, 2, y)], z))),
    ("segment_reduce", PLAIN, [mild(4, 2), fixed([3, 0, 3, 1], "i64"), flags(5)], same(segments)),
    ("sort", EVERY, [rows], same(lambda x: [in_order(x, 1), in_order(x, 0, True)])),
    ("argsort", EVERY, [rows], same(lambda x: [stable_order(x, 0), stable_order(x, 1, True)])),
    ("topk", PLAIN, [spoiled(2, 5, 2)],
     same(lambda x: [part.numpy() for part in torch.tensor(x).topk(3, 1)])),
    # Matrix products
    ("matmul", NUMBERS, [rows, mild(4, 3)], same(np.matmul)),
    ("matmul", PLAIN, [mild(2, 0), mild(0, 3)], same(np.matmul)),
    ("matmul_vectors", PLAIN, [mild(3, 5), mild(5)], same(lambda x, y: [x @ y, y @ x.T, y @ y])),
    ("matmul_batched", PLAIN, [mild(2, 1, 3, 4), mild(2, 4, 3)], same(np.matmul)),
    ("matmul_large", WIDE, [mild(2, 33), mild(33, 3)], same(np.matmul)),
    ("matmul_turned", WIDE, [mild(2, 3, 4), mild(5, 4)], same(lambda x, y: x @ y.T)),
    ("matmul_chain", PLAIN, [mild(3, 5), mild(5, 3), mild(3, 2)], same(lambda x, y, z: x @ y @ z)),
    ("outer_product", NUMBERS, [mild(2, 3), mild(4)], same(lambda x, y: np.stack([np.outer(row, y) for row in x]))),
    ("trace", PLAIN, CUBE, same(lambda x: [np.linalg.trace(x), np.linalg.trace(x, offset=-1)])),
    # Einsum
    ("einsum", NUMBERS, [rows, mild(4, 3)], same(lambda x, y: np.einsum("ij,jk->ki", x, y))),
    ("einsum_one", PLAIN, [mild(3, 2, 3)],
     same(lambda x: [np.einsum(text, x) for text in ["iji", "iji->ji", "ijk->kj", "i...i"]])),
    ("einsum_batched", PLAIN, [mild(2, 1, 3, 4), mild(2, 5, 4)],
     same(lambda x, y: [np.einsum(text, x, y) for text in ["...ik,...jk", "bhik,hjk->jbi"]])),
    ("einsum_inner", PLAIN, [mild(2, 3, 4), mild(4, 3)],
     same(lambda x, y: [np.einsum(text, x, y) for text in ["ijk,kj", "ijk,kj->jik", "ijk,lm->im"]])),
    ("einsum_many", PLAIN, [mild(2, 3), mild(3, 3, 4), mild(4)],
     same(lambda x, y, z: [np.einsum("ij,jjk,k", x, y, z), np.einsum("k,ij,jlk,il->i", z, x, y, x)])),
    # Square matrices
    *[case for n in (0, 1, 4) for case in [
        ("solve", WIDE, [mild(2, n, n), mild(n, 3)], real(lambda x, y: np.linalg.solve(needs_pivots(x), y))),
        ("solve_shared", WIDE, [mild(n, n), mild(3, n, 2), mild(n)],
         real(lambda x, y, z: [np.linalg.solve(needs_pivots(x), b) for b in (y, z)])),
        ("solve_triangular", WIDE, [mild(2, 1, n, n), mild(2, n, 2)], real(triangular_solutions)),
        ("inv", WIDE, [mild(2, n, n)], real(lambda x: np.linalg.inv(needs_pivots(x)))),
        ("det", WIDE, [mild(2, n, n)], real(lambda x: np.linalg.det(needs_pivots(x)))),
        ("slogdet", WIDE, [mild(2, n, n)], real(lambda x: list(np.linalg.slogdet(needs_pivots(x) * -2)))),
        ("cholesky", WIDE, [mild(2, n, n)], real(lambda x: np.linalg.cholesky(near_identity(x)))),
    ]],
    # Convolution and pooling
    ("conv1d", PLAIN, [mild(2, 4, 8), mild(4, 2, 3)],
     by_torch_exactly(lambda x, y: F.conv1d(x, y, stride=2, padding=1, dilation=2, groups=2))),
    ("conv2d", NUMBERS, [mild(2, 2, 3, 4), mild(3, 2, 2, 3)], by_torch_exactly(F.conv2d)),
    ("conv2d", PLAIN, [mild(0, 2, 3, 4), mild(3, 2, 2, 3)], by_torch_exactly(F.conv2d)),
    ("conv2d_options", WIDE, [mild(1, 4, 4, 3), mild(6, 2, 3, 2)],
     by_torch_exactly(lambda x, y: F.conv2d(x, y, stride=(2, 1), padding=(1, 2), dilation=(1, 3), groups=2))),
    ("conv2d_window", WIDE, [mild(2, 4, 6), mild(3, 2, 2, 3)],
     by_torch_exactly(lambda x, y: F.conv2d(x, y, stride=(1, 2)))),
    ("conv2d_depthwise", WIDE, [mild(1, 8, 2, 3), mild(8, 1, 3, 3)],
     by_torch_exactly(lambda x, y: F.conv2d(x, y, padding=1, groups=8))),
    ("conv1d_axes", ["f32"], [mild(2, 2, 4), mild(3, 2, 4)], by_torch(lambda x, y: F.conv1d(x, y, padding=1))),
    ("conv2d_axes", ["f32"], [mild(2, 2, 1, 3), mild(3, 2, 1, 3)], by_torch(lambda x, y: F.conv2d(x, y, padding=1))),
    ("pool_axes", ["f32"], [mild(2, 2, 1, 4)], by_torch(lambda x: [F.max_pool2d(x, 3, 2, 1), F.avg_pool2d(x, 3, 2, 1)])),
    ("max_pool2d", EVERY, [mild(2, 1, 4, 5)], by_torch_exactly(lambda x: F.max_pool2d(x, 2))),
    ("max_pool2d", FLOATS, [plane], by_torch_exactly(lambda x: F.max_pool2d(x, 2))),
    ("avg_pool2d", PROMOTED, [mild(2, 1, 4, 7)], by_torch(lambda x: F.avg_pool2d(x, (2, 3)))),
    # Between them, these sizes have a last window that fits, one that overhangs and one that is dropped.
    *[case for data in ([mild(1, 2, 1)], [mild(2, 3, 4)], [mild(1, 6, 5)]) for case in [
        ("max_pool2d_edges", PLAIN, data,
         by_torch_exactly(lambda x: F.max_pool2d(x, (2, 3), 2, 1, (2, 1), ceil_mode=True))),
        ("avg_pool2d_edges", WIDE, data, by_torch(lambda x: [
            F.avg_pool2d(x, 3, 2, 1, ceil_mode=True),
            F.avg_pool2d(x, (2, 3), (2, 1), 1, ceil_mode=True, count_include_pad=False)])),
    ]],
    # Networks
    ("relu", PROMOTED, ONE, same(lambda x: F.relu(torch.tensor(x)).numpy())),
    ("sigmoid", PROMOTED, ONE, by_torch(torch.sigmoid)),
    ("silu", FLOATS, ONE, by_torch(F.silu)),
    ("softplus", FLOATS, ONE, by_torch(lambda x: F.softplus(x, threshold=40))),
    ("gelu", FLOATS, ONE, by_torch(F.gelu)),
    ("gelu_tanh", FLOATS, ONE, by_torch(lambda x: F.gelu(x, approximate="tanh"))),
    *[case for data, dtypes in (([rows], FLOATS), (MATRIX, ["f32"]), (EMPTY, ["f32"])) for case in [
        ("softmax", dtypes, data, by_torch(lambda x: [x.softmax(-1), x.softmax(0)])),
        ("log_softmax", dtypes, data, by_torch(lambda x: [x.log_softmax(-1), x.log_softmax(0)])),
    ]],
    ("softmax_far", WIDE, [FAR], by_torch(lambda x: [x.softmax(-1), x.log_softmax(-1)])),
    ("layer_norm", FLOATS, [rows, mild(4), fixed([1, 0, -2, 3])],
     by_torch(lambda x, y, z: F.layer_norm(x, y.shape, y, z))),
    ("layer_norm_2d", WIDE, [mild(2, 3, 4), mild(3, 4), mild(3, 4, offset=1)],
     by_torch(lambda x, y, z: F.layer_norm(x, y.shape, y, z, 0.25))),
    ("layer_norm_far", WIDE, [FAR, mild(5), mild(5, offset=1)],
     by_torch(lambda x, y, z: F.layer_norm(x, y.shape, y, z))),
    ("rms_norm", FLOATS, [rows, mild(4)], by_torch(lambda x, y: F.rms_norm(x, y.shape, y, 1e-6))),
    ("rms_norm_2d", WIDE, [mild(2, 3, 4), mild(3, 4)], by_torch(lambda x, y: F.rms_norm(x, y.shape, y, 0.25))),
    ("linear", PROMOTED, [mild(2, 3, 4), mild(5, 4), mild(5)], same(lambda x, y, z: [x @ y.T, x @ y.T + z])),
    ("attention", FLOATS, [mild(2, 3, 4), mild(2, 5, 4), mild(2, 5, 2)], by_torch(F.scaled_dot_product_attention)),
    *[("attention_causal", WIDE, [mild(2, 2, queries, 4), mild(2, 1, 3, 4), mild(3, 2)],
       by_torch(lambda x, y, z: F.scaled_dot_product_attention(x, y, z, causal_mask(x, y), scale=2)))
      for queries in (1, 3, 5)],
    ("attention_masked", FLOATS, [mild(2, 5, 4), mild(2, 3, 4), mild(2, 3, 2)], by_torch(masked_attention)),
    ("resize", WIDTHS, [mild(2, 3, 5), flags(7, 2)], same(nearest)),
    # At these sizes, exact arithmetic would pick another pixel than PyTorch's does.
    ("resize", ["f32"], [mild(1, 1, 26), flags(1, 22)], same(nearest)),
    ("resize_both", WIDE, [mild(2, 3), flags(4, 9)], resized("bicubic")),
    *[case for data, few in (([mild(3, 5), flags(7, 2)], False), ([mild(1, 4), flags(2, 1)], True)) for case in [
        ("resize_bilinear", WIDE if few else FLOATS, data, resized("bilinear")),
        ("resize_bicubic", WIDE if few else PROMOTED, data, resized("bicubic")),
    ]],
    # Random
    ("key", ["u64"], [KEYS], same(lambda x: x ^ 7)),
    ("split_key", ["u64"], [KEYS, mild(3)], same(lambda x, y: [threefry(x, 1), blocks(x, y.shape)])),
    ("fold_in", ["i64", "u8", "i32"], [fixed([[5], [2**50]], "u64"), special], same(threefry)),
    ("uniform", FLOATS, [KEY, mild(2, 3, 4)], lambda dtype, x, y: [cast(uniform(dtype, x, y.shape), dtype)]),
    ("normal", FLOATS, [KEYS, mild(3, 5)], normal),
    ("bernoulli", WIDE, [KEY, fixed(np.linspace(0, 1, 9))], bernoulli),
    ("categorical", WIDE, [KEY, mild(12, 4)], categorical),
    # Prefixes
    ("cumsum", EVERY, MATRIX, same(lambda x: [totalled(np.cumsum)(x, axis=axis) for axis in (-1, 0)])),
    ("cumprod", NUMBERS, MATRIX, same(lambda x: totalled(np.cumprod)(x, axis=-1))),
    ("cummax", EVERY, [rows], same(np.maximum.accumulate)),
    ("cummin", WIDTHS, ONE, same(np.minimum.accumulate)),
    *[("logcumsumexp", dtypes, data, real(lambda x: np.logaddexp.accumulate(x, -1)))
      for data, dtypes in ((MATRIX, PROMOTED), ([rows], WIDE))],
    ("associative_scan", PLAIN, [fixed([[0, 1, 0, 0], [0, 0, 1, 0], [1, 0, 0, 0]], "bool"), mild(3, 4)],
     same(lambda x, y: [segment_totals(x, y), segment_totals(x.T[::-1], y.T[::-1])[::-1].T])),
    # Control
    ("scan", EVERY, [mild(5), mild(3, 5)], running_total),
    ("scan_reverse", PLAIN, [mild(3), mild(3, 5)], same(running_total_backwards)),
    ("scan_capture", WIDE, [mild(5), mild(3, 5), mild(5)], real(moving_average)),
    ("scan_matmul", WIDE, [mild(3, 4), mild(2, 3, 4), mild(4, 4)], same(recurrence)),
    ("scan_nested", PLAIN, [mild(4), mild(2, 3, 4)], same(nested_loops)),
    ("fold", PLAIN, [mild(3), fixed([1, 0, 0]), mild(5, 3)], same(swap_carries)),
    ("fold_rows", PLAIN, MATRIX, same(lambda x: x[::-1] * 2)),
    ("while_loop", PLAIN, MATRIX, same(grow_until_large)),
    *[("while_rows", PLAIN, [mild(3), mild(5, 3, offset=offset)], same(sum_rows_while_small)) for offset in (0, 3)],
    *[("while_bounded", PLAIN, [mild(rows, 3)], same(double_while_small)) for rows in (1, 4)],
    ("cond", WIDTHS, [mild(2, 3), fixed([[1, 0, 0], [1, 1, 0]]), fixed(1, "bool")],
     same(lambda x, y, z: [x, np.flip(y), y, y])),
    ("cond_nested", PLAIN, [mild(4), mild(6, 4)], same(add_or_restart)),
    ("jit", ["f32"], MATRIX, same(lambda x: x * 5 - x.sum(1, keepdims=True))),
    # What only derivatives notice
    ("stop_gradient", WIDTHS, MATRIX, same(lambda x: x)),
    ("custom_gradient", PLAIN, [mild(5), mild(5, offset=3)], same(np.multiply)),
    ("scan_checkpoint", PLAIN, [mild(3), mild(3, 5)], same(running_total_backwards)),
]


def show(tensor):
    """A tensor as text, with as few digits as give the same values back."""
    dtype, array = tensor

    def element(value):
        if array.dtype.kind == "c":
            return f"{value.real!s} {value.imag!s}"
        if dtype not in FLOATS:
            return str(int(value))
        text = {"bf16": f"{value:.4g}", "f16": f"{value:.5g}"}.get(dtype, str(value))
        return text.removesuffix(".0")

    return " ".join([f"{dtype}[{','.join(map(str, array.shape))}]", *map(element, array.ravel())])


def main(family):
    cases = CASES if family == "core" else importlib.import_module(f"op_values.{family}").CASES
    lines = [f"# Written by tools/make_op_values.py with NumPy {np.__version__} and PyTorch {torch.__version__}."]
    numbers = {}
    for name, dtypes, makers, compute in cases:
        for dtype in dtypes:
            inputs = [make(dtype) for make in makers]
            for text in map(show, inputs):
                if text not in numbers:
                    numbers[text] = len(numbers)
                    lines.append(f"input {text}")
            lines.append(" ".join(["case", name, dtype, *(str(numbers[show(tensor)]) for tensor in inputs)]))
            lines += [f"= {show(output)}" for output in compute(dtype, *(tensor.array for tensor in inputs))]
    path = pathlib.Path(__file__).resolve().parent.parent / f"tests/data/op_values/{family}.txt"
    path.write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    # Overflow, invalid operations and empty means are among the things being asked about.
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        for name in sys.argv[1:]:
            main(name)
