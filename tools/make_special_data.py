#!/usr/bin/env python3
"""Prints tests/data/special.txt: special functions and their derivatives, to 50 digits by mpmath.

    make_special_data.py [POINTS] > tests/data/special.txt

A line `group NAME DTYPE ORDER...` says how often the function is differentiated by each operand. Each line
after it has the operands, the value, and the magnitude whose last place is the unit of the error.
"""

import math
import random
import struct
import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple, TypeAlias

import mpmath as mp

mp.mp.dps = 50
Point = tuple[float, ...]
Real: TypeAlias = mp.mpf


class Format(NamedTuple):
    name: str
    decades: int  # Of its range, on either side of 1.
    digits: int
    bell_edge: float  # Where the normal distribution function underflows.

    def rounded(self, x: float) -> float:
        return x if self.name == "f64" else float(struct.unpack("f", struct.pack("f", x))[0])


def fraction_terms(first: Real, terms: Iterator[tuple[Real, Real]]) -> Real:
    """first + a1 / (b1 + a2 / (b2 + ...)), by Lentz's method."""
    value, c, d = first, first, Real(0)
    settled = 0
    while settled < 2:
        a, b = next(terms)
        c, d = b + a / c, 1 / (b + a * d)
        value *= c * d
        settled = settled + 1 if abs(c * d - 1) < 100 * mp.eps else 0
    return value


def gamma_tail(upper: bool, a: Real, x: Real) -> Real:
    """The textbook series and fraction. mpmath's own give up on large parameters."""
    front = mp.exp(a * mp.log(x) - x - mp.loggamma(a))
    if x < a + 10:
        lower = front / a * mp.hyp1f1(1, a + 1, x, maxterms=10**6)
        return 1 - lower if upper else lower
    tail = front / fraction_terms(x + 1 - a, ((k * (a - k), x + 2 * k + 1 - a) for k in range(1, 10**6)))
    return tail if upper else 1 - tail


def beta_tail(a: Real, b: Real, x: Real) -> Real:
    if x > (a + 1) / (a + b + 2):
        return 1 - beta_tail(b, a, 1 - x)

    def terms() -> Iterator[tuple[Real, Real]]:
        for m in range(10**6):
            yield -(a + m) * (a + b + m) * x / ((a + 2 * m) * (a + 2 * m + 1)), Real(1)
            yield (m + 1) * (b - m - 1) * x / ((a + 2 * m + 1) * (a + 2 * m + 2)), Real(1)

    return x**a * (1 - x) ** b / (a * mp.beta(a, b)) / fraction_terms(Real(1), terms())


def ndtri(p: Real) -> Real:
    if p > 0.5:
        return -ndtri(1 - p)
    return mp.findroot(lambda x: mp.log(mp.ncdf(x) / p), -mp.sqrt(-2 * mp.log(2 * p)) / 2)


def log_ndtr(x: Real) -> Real:
    return mp.log(mp.ncdf(x)) if x < 0 else mp.log1p(-mp.ncdf(-x))


def polygamma(n: int, x: Real) -> Real:
    return mp.polygamma(n, x)


def spread(low: float, high: float) -> float:
    """Between two powers of ten."""
    return float(10 ** random.uniform(low, high))


def on_line(low: float, high: float, far: tuple[float, float]) -> Point:
    """Mostly between `low` and `high`, and otherwise of any size between the powers of ten `far`."""
    return (random.choice([random.uniform(low, high), random.uniform(-4, 4), random.choice([-1, 1]) * spread(*far)]),)


def parameter() -> float:
    return random.choice([spread(-12, 0), spread(-1, 1), random.randint(1, 12) / 2, spread(1, 3), spread(2, 7)])


def deviations() -> float:
    return random.choice([0, random.gauss(0, 2), random.gauss(0, 2), random.uniform(-12, 12)])


def gamma_point() -> Point:
    a = parameter()
    return a, random.choice([abs(a + deviations() * math.sqrt(a + 1))] * 3 + [a * spread(-1, 1), spread(-20, 2)])


def beta_point() -> Point:
    a, b = parameter(), parameter()
    x = (a + deviations() * math.sqrt((a + 1) * (b + 1) / (a + b + 2))) / (a + b)
    return a, b, x if 0 < x < 0.999999 else random.choice([random.random(), spread(-20, 0)])


def relative(value: Real, _: Point) -> Real:
    return abs(value)


def absolute_below_zero(value: Real, point: Point) -> Real:
    return max(abs(value), Real(point[0] < 0))


def by_exponent(value: Real, _: Point) -> Real:
    """An exponential inherits the error of its exponent."""
    return abs(value) * (1 + abs(mp.log(abs(value))) / 4) if value else value


class Function(NamedTuple):
    name: str
    exact: Callable[..., Real]
    draw: Callable[[], Point]
    orders: list[tuple[int, ...]]
    scale: Callable[[Real, Point], Real] = relative


def functions(form: Format) -> list[Function]:
    edge, decades = form.bell_edge, form.decades
    once: list[tuple[int, ...]] = [(0,)]
    twice = [*once, (1,), (2,)]
    incomplete = by_exponent if form.name == "f64" else relative

    def unit(low: float) -> Point:
        return (random.choice([random.uniform(low, 1), spread(-decades, 0), 1 - spread(-form.digits, 0)]),)

    return [
        Function("erfc", mp.erfc, lambda: on_line(0, edge * 0.7, (-9, 0)), once),
        Function("erfcx", lambda x: mp.erfc(x) * mp.exp(x * x), lambda: on_line(-8, 30, (-9, 0.9)), twice),
        Function("ndtr", mp.ncdf, lambda: on_line(-edge, 0, (-9, 1)), once),
        Function("log_ndtr", log_ndtr, lambda: on_line(-edge, edge, (-9, 9)), twice),
        Function("erfinv", mp.erfinv, lambda: unit(-1), once),
        Function("ndtri", ndtri, lambda: unit(0), once),
        Function("i0e", lambda x: mp.besseli(0, x) * mp.exp(-abs(x)), lambda: on_line(0, 16, (-9, 12)), twice),
        Function("i1e", lambda x: mp.besseli(1, x) * mp.exp(-abs(x)), lambda: on_line(0, 16, (-9, 12)), twice),
        Function("digamma", mp.digamma, lambda: on_line(0, 3, (-20, 4)), once, absolute_below_zero),
        *(
            Function(f"polygamma{n}", partial(polygamma, n), lambda: on_line(0, 40, (-1, 3)), once, absolute_below_zero)
            for n in (1, 2, 10)
        ),
        Function("gammainc", partial(gamma_tail, False), gamma_point, [(0, 0), (1, 0), (0, 1)], incomplete),
        Function("gammaincc", partial(gamma_tail, True), gamma_point, [(0, 0)], incomplete),
        Function("betainc", beta_tail, beta_point, [(0, 0, 0), (0, 1, 0), (0, 0, 1)], incomplete),
    ]


def print_group(function: Function, orders: tuple[int, ...], form: Format, count: int) -> None:
    random.seed(function.name + form.name)
    print("group", function.name, form.name, *orders)
    for _ in range(count):
        point = tuple(map(form.rounded, function.draw()))
        with mp.workdps(90 if len(point) > 1 else 50):
            exact = [Real(x) for x in point]
            level = function.exact(*exact)
            # A difference cannot resolve the slope of a tail that is 1 to all these digits.
            if any(orders) and len(point) > 1 and level > 1 - Real(10) ** -30:
                continue
            steps = [abs(x) * Real(10) ** -16 for x, order in zip(exact, orders, strict=True) if order]
            if len(point) == 1:
                value = mp.diff(function.exact, exact[0], orders[0])
            else:
                value = mp.diff(function.exact, exact, orders, h=steps[0]) if steps else level
        scale = function.scale(value, point)
        # A derivative of one operand may pass through 0, where it has the error of its terms.
        if len(point) == 1 and any(orders):
            scale = max(scale, abs(level) / max(1, abs(exact[0])) ** orders[0] / 4)
        if abs(value) < Real(10) ** form.decades:
            print(*(f"{x:.9g}" if form.name == "f32" else x for x in point), mp.nstr(value, 20), mp.nstr(scale, 2))


def main(count: int) -> None:
    for form in (Format("f32", 37, 7, 13.5), Format("f64", 307, 15, 38)):
        for function in functions(form):
            # Derivatives are computed in f64, and in f32 only their loops end sooner.
            for orders in function.orders[: None if form.name == "f64" else 2 if function.name == "gammainc" else 1]:
                print_group(function, orders, form, count // 2 if any(orders) else count)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 60)
