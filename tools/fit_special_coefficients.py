#!/usr/bin/env python3
"""Derives ir/special/coefficients.h and prints it. Needs mpmath.

Each fit is a Chebyshev series, cut off where the rest is below a fraction of the last place, and then
written in powers of the distance from its centre.
"""

import re
import textwrap
from collections.abc import Callable, Sequence
from fractions import Fraction
from itertools import zip_longest

import mpmath as mp

mp.mp.dps = 60
POINTS = 64
TOLERANCES = {"narrow": 2.0**-26, "wide": 2.0**-56}
SADDLE_ORDER = 14
Function = Callable[[mp.mpf], mp.mpf]


def chebyshev_series(function: Function, low: float, high: float) -> tuple[list[mp.mpf], mp.mpf]:
    """The coefficients on [low, high], and the least magnitude of the function there."""
    angles = [(i + mp.mpf(0.5)) / POINTS for i in range(POINTS)]
    values = [function(low + (mp.mpf(high) - low) * (1 + mp.cospi(angle)) / 2) for angle in angles]
    series = [mp.fdot(values, [mp.cospi(k * angle) for angle in angles]) * 2 / POINTS for k in range(POINTS)]
    return [series[0] / 2, *series[1:]], min(map(abs, values))


def in_powers(series: Sequence[mp.mpf], offset: mp.mpf, slope: mp.mpf) -> list[mp.mpf]:
    """The coefficients in u of a Chebyshev series in offset + slope * u."""
    total = [mp.mpf(0)] * len(series)
    before, current = [offset, slope], [mp.mpf(1)]
    for weight in series:
        for power, c in enumerate(current):
            total[power] += weight * c
        terms = zip_longest(current, [0, *current], before, fillvalue=0)
        before, current = current, [2 * (offset * a + slope * b) - c for a, b, c in terms]
    return total


def print_array(name: str, numbers: Sequence[float]) -> None:
    text = " ".join(re.sub(r"\.?0+p", "p", number.hex()) + "," for number in numbers)
    print(f"inline constexpr std::array {name}{{")
    print(textwrap.fill(text, 110, initial_indent="    ", subsequent_indent="    ", break_on_hyphens=False))
    print("};")


def declare(
    name: str,
    meaning: str,
    function: Function,
    span: tuple[float, float, float],
    narrow_low: float | None = None,
    only_wide: bool = False,
) -> None:
    """Fits on `span`, which is (low, centre, high). For f32 it may start at `narrow_low`."""
    wide_low, centre, high = span
    print(f"\n// {meaning}.")
    for kind in ["wide"] if only_wide else TOLERANCES:
        low = wide_low if kind == "wide" or narrow_low is None else narrow_low
        series, least = chebyshev_series(function, low, high)
        count = next(n for n in range(POINTS) if sum(map(abs, series[n:])) < TOLERANCES[kind] * least)
        slope = 2 / (mp.mpf(high) - low)
        powers = in_powers(series[:count], (mp.mpf(centre) - low) * slope - 1, slope)
        print_array(f"{name}_{kind}", [float(c) for c in powers])
    print(f"inline constexpr Fit {name}{{{centre}, {name}_{'wide' if only_wide else 'narrow'}, {name}_wide}};")


def erfcx_slope(v: mp.mpf) -> mp.mpf:
    x = 3 / v - 3
    return (1 / (mp.erfc(x) * mp.exp(x * x)) - 1) / (2 * x)


def erfinv_ratio(w: mp.mpf) -> mp.mpf:
    x = mp.sqrt(-mp.expm1(-w))
    log_complement = -w - mp.log1p(x)
    return mp.findroot(lambda y: mp.log(mp.erfc(y)) - log_complement, mp.sqrt(w)) / x


def digamma_rest(v: mp.mpf) -> mp.mpf:
    x = 2 / v - 2
    root = mp.findroot(mp.digamma, 1.46)
    return (mp.digamma(x) - mp.log((x + 1) / (root + 1))) * x / (x - root)


def stirling_rest(v: mp.mpf) -> mp.mpf:
    a = 1 / v - 1
    return (mp.loggamma(a) - (a - 0.5) * mp.log(a) + a - mp.log(2 * mp.pi) / 2) / v


def declare_bessel(order: int) -> None:
    first = mp.mpf(2) ** -order
    declare(
        f"i{order}_near",
        f"I{order}(x) = {'x (1/2 + x^2 P(x^2))' if order else '1 + x^2 P(x^2)'} for |x| <= 8",
        lambda q: (mp.besseli(order, mp.sqrt(q)) / mp.sqrt(q) ** order - first) / q,
        (0, 0, 64),
    )
    declare(
        f"i{order}_far",
        f"I{order}(x) = exp(x) P(1 / x) / sqrt(x) for x >= 8",
        lambda v: mp.besseli(order, 1 / v) * mp.exp(-1 / v) / mp.sqrt(v),
        (0, 0.0625, 0.125),
    )


def saddle_series() -> list[Fraction]:
    """Solves u u' = w (1 + g u - h u^2) for f = w / u, whose term w^n g^(n - 2 j) h^j is kept at (n, j)."""
    places = [(n, j) for n in range(SADDLE_ORDER + 1) for j in range(n // 2 + 1)]
    Series = dict[tuple[int, int], Fraction]

    def product_at(a: Series, b: Series, n: int, j: int) -> Fraction:
        return sum((c * b.get((n - m, j - i), 0) for (m, i), c in a.items()), Fraction(0))

    ratio: Series = {(0, 0): Fraction(1)}  # u / w
    inverse = dict(ratio)
    for n, j in places[1:]:
        wanted = ratio.get((n - 1, j), 0) - product_at(ratio, ratio, n - 2, j - 1)
        ratio[n, j] = wanted / (n + 2) - product_at(ratio, ratio, n, j) / 2
        inverse[n, j] = -product_at(ratio, inverse, n, j)
    return [inverse[place] for place in places[1:]]


def main() -> None:
    print("// Written by tools/fit_special_coefficients.py. Each polynomial starts with its constant term.")
    print("// clang-format off")
    print('#pragma once\n\n#include <array>\n\n#include "ir/special/fit.h"\n\nnamespace weft::ir::special::fits {')
    declare("erfcx", "erfcx(x) = 1 / (1 + 2 x P(3 / (x + 3))) for x >= 0", erfcx_slope, (0, 0.5, 1))
    declare("erfinv_near", "erfinv(x) = x P(w), where w = -log(1 - x^2) <= 9", erfinv_ratio, (0, 3, 9))
    declare(
        "erfinv_far",
        "erfinv(x) = x sqrt(w) P(w^(-1/4)), from there to the least positive 1 - x^2",
        lambda v: erfinv_ratio(v**-4) * v * v,
        (0.191, 0.390625, 0.578),
        narrow_low=0.313,
    )
    declare_bessel(0)
    declare_bessel(1)
    declare(
        "digamma",
        "digamma(x) = log((x + 1) / (root + 1)) + P(2 / (x + 2)) (x - root) / x for x > 0",
        digamma_rest,
        (0, 0.5, 1),
    )
    declare(
        "cotangent",
        "pi cot(pi r) = (1 - 4 r^2) P(r^2) / r for |r| <= 1/2",
        lambda q: mp.pi * mp.cot(mp.pi * mp.sqrt(q)) * mp.sqrt(q) / (1 - 4 * q),
        (0, 0, 0.25),
    )
    declare(
        "stirling",
        "lgamma(a) = (a - 1/2) log(a) - a + log(2 pi) / 2 + v P(v), where v = 1 / (a + 1) and a >= 1",
        stirling_rest,
        (0, 0.25, 0.5),
        only_wide=True,
    )
    declare(
        "lgamma1p",
        "lgamma(1 + a) = a P(a) for a in [0, 1/4]",
        lambda a: mp.loggamma(1 + a) / a,
        (0, 0, 0.25),
        only_wide=True,
    )
    declare(
        "atanh",
        "atanh(v) = v + v^3 P(v^2) for |v| <= 1/3",
        lambda q: (mp.atanh(mp.sqrt(q)) / mp.sqrt(q) - 1) / q,
        (0, 0, 0.112),
        only_wide=True,
    )
    print("\n// Of w^n g^(n - 2 j) h^j in w / u, where u u' = w (1 + g u - h u^2): by n from 1, then by j.")
    print(f"inline constexpr int saddle_order = {SADDLE_ORDER};")
    print_array("saddle", [float(c) for c in saddle_series()])
    print("\n}  // namespace weft::ir::special::fits")


if __name__ == "__main__":
    main()
