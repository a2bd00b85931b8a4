"""What NumPy gives for tests/backends/ops/families/statistics.cpp."""

from typing import Any, TypeAlias

import numpy as np
from make_op_values import PLAIN, WIDE, fixed, flags, mild, real, rows, same, special
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

HOLES = fixed([[1, np.nan, 3, -2, 7], [np.nan] * 5, [0.5, -1, 0.5, 4, 0], [np.nan, 2, np.nan, np.nan, np.nan]])
SHARES = fixed([0, 0.125, 0.5, 0.8, 1, 0.3, 0.99, 0.01, 0.75])


def ascending(x: Array) -> Array:
    return np.asarray(np.cumsum(abs(x) + 1) - abs(x[0]) - 1)


def medians(x: Array) -> list[Array]:
    return [np.median(x, 1), np.nanmedian(x, 0, keepdims=True)]


def quantiles(x: Array, q: Array) -> list[Array]:
    return [np.quantile(x, q, 1), np.nanquantile(x, q, method="hazen")]


def nan_sums(dtype: str, x: Array) -> list[Any]:
    moments = real(lambda x: [np.nanmean(x, 0), np.nanvar(x, 1), np.nanstd(x, ddof=1)])
    counts = same(lambda x: np.count_nonzero(x, 1))
    return [*same(lambda x: np.nansum(x, 1))(dtype, x), *moments(dtype, x), *counts(dtype, x)]


def equal_bins(x: Array, bins: Array) -> list[Array]:
    return list(np.histogram(x, len(bins)))


def weighted_counts(x: Array, steps: Array, weights: Array) -> list[Array]:
    counts = np.bincount(abs(x).astype(int), weights, len(steps))[: len(steps)]
    return [np.histogram(x, ascending(np.tile(steps, 2)) - 3, weights=weights)[0], counts.astype(x.dtype)]


def places(x: Array, y: Array) -> list[Array]:
    return [np.searchsorted(np.sort(x), y), np.searchsorted(x, y, "right", np.argsort(x))]


def differences(dtype: str, x: Array, y: Array) -> list[Any]:
    steps = same(lambda x: [np.diff(x, 2), np.diff(x, axis=0, prepend=x.dtype.type(1))])
    return [*steps(dtype, x), *real(np.trapezoid)(dtype, x, y)]


def paddings(x: Array, y: Array) -> list[Array]:
    k = len(y)
    return [np.pad(x, (k, 2), "edge"), np.pad(x, (3, k), "reflect"), np.pad(x, (k, 0), "symmetric"),
            np.pad(x, (1, k), "wrap")]


def windows(x: Array, y: Array) -> Array:
    padded = np.pad(x, ((0, 2 * len(y)), (0, 0)))
    return np.lib.stride_tricks.sliding_window_view(padded, 2 * len(y) - 1, 0)[::3, :, ::2]


def convolutions(x: Array, y: Array) -> list[Array]:
    return [np.convolve(np.concatenate([x, y]), y), np.correlate(y, np.concatenate([x, y]), "same")]


CASES: list[Any] = [
    *[("median", ["f32", "u8", "i64", "bf16", "f64"], [mild(*shape)], real(medians)) for shape in [(3, 4), (4, 7)]],
    *[("median", WIDE, [data], real(medians)) for data in (HOLES, rows)],
    *[("quantile", WIDE, [HOLES, q], real(quantiles)) for q in (SHARES, fixed([1, 0.4, 0]))],
    ("quantile_pick", ["f32", "bool", "i8", "u64"], [mild(12)], same(lambda x: np.quantile(x, 0.3, method="nearest"))),
    ("quantile_pick", ["f32", "i8", "u64"], [special], same(lambda x: np.quantile(x, 0.3, method="nearest"))),
    ("nan_sums", ["f32", "f16"], [HOLES], nan_sums),
    ("nan_sums", PLAIN, [mild(3, 4)], nan_sums),
    ("nan_running", ["f32"], [fixed([np.nan, 2, -3, np.nan, 0.5])],
     same(lambda x: [np.nanprod(x), np.nancumsum(x), np.nancumprod(x)])),
    ("nan_extremes", PLAIN, [rows],
     same(lambda x: [np.nanmax(x, 1), np.nanmin(x), np.nanargmax(x, 0), np.nanargmin(x, 1)])),
    ("cov", ["f64"], [mild(3, 6), mild(6, offset=3)],
     real(lambda x, y: [np.cov(x), np.cov(x, ddof=0, aweights=y + 1)])),
    ("corrcoef", ["f64"], [mild(7, 3)], real(lambda x: np.corrcoef(x, rowvar=False))),
    *[("histogram", PLAIN, [data, flags(4)], same(equal_bins)) for data in (mild(23), mild(0), fixed([3, 3]))],
    ("histogram_edges", ["f32"], [mild(30), mild(2), mild(30, offset=1)], same(weighted_counts)),
    ("searchsorted", ["f32", "u64", "f16"], [special, rows], same(places)),
    ("isin", ["f32", "bool"], [special, special], same(np.isin)),
    ("isin", ["f32"], [mild(20), mild(6)], same(np.isin)),
    *[("interp", WIDE, [mild(23), mild(n), mild(n, offset=1)], real(lambda x, y, z: np.interp(x * 3, ascending(y), z)))
      for n in (1, 4)],
    ("diff", PLAIN, [mild(3, 5), mild(5)], differences),
    ("meshgrid", ["f32"], [mild(2), mild(3)],
     same(lambda x, y: [np.meshgrid(x, y)[0], np.meshgrid(x, y, x, indexing="ij")[1]])),
    *[("pad_modes", ["f32", "bool"], [mild(n), flags(k)], same(paddings)) for n, k in [(1, 3), (3, 8), (5, 2)]],
    ("sliding_window_view", ["f32"], [mild(7, 2), flags(3)], same(windows)),
    *[("convolve", PLAIN, [mild(3), mild(k)], same(convolutions)) for k in (1, 4, 5)],
    ("convolve", ["f32"], [fixed([1, 2]), fixed([1, 2, np.inf])], same(convolutions)),
]
