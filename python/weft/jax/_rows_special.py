"""Special functions that take more than a change of name."""

from __future__ import annotations

import math
from collections.abc import Callable
from fractions import Fraction
from typing import Any

from weft import _core
from weft.jax._table import Equation, Tensor, row

# With so many terms of the series and of its Euler-Maclaurin correction, zeta is right to the last digits of an f64.
_DIRECT_TERMS = 10
_CORRECTIONS = 9


@row("igamma")
def _igamma(eqn: Equation, a: Tensor, x: Tensor, **_: Any) -> Tensor:
    return _core.gammainc(a, x)


@row("igammac")
def _igammac(eqn: Equation, a: Tensor, x: Tensor, **_: Any) -> Tensor:
    return _core.gammaincc(a, x)


@row("igamma_grad_a")
def _igamma_grad_a(eqn: Equation, a: Tensor, x: Tensor, **_: Any) -> Tensor:
    return _core.jvp(lambda shapes: [_core.gammainc(shapes[0], x)], [a], [_core.ones_like(a)])[1][0]


@row("regularized_incomplete_beta")
def _regularized_incomplete_beta(eqn: Equation, a: Tensor, b: Tensor, x: Tensor, **_: Any) -> Tensor:
    return _core.betainc(a, b, x)


def _correction_weights() -> list[float]:
    """B(2k) / (2k)! from k = 1 on, which are the even Taylor coefficients of x / (exp(x) - 1)."""
    series = [Fraction(1)]
    for order in range(1, 2 * _CORRECTIONS + 1):
        series.append(-sum((c / math.factorial(order + 1 - i) for i, c in enumerate(series)), Fraction(0)))
    return [float(c) for c in series[2::2]]


def _zeta_of_positive(s: Tensor, q: Tensor) -> Tensor:
    terms = _core.pow(_core.unsqueeze(q, -1) + _core.arange(_DIRECT_TERMS, q.dtype), _core.unsqueeze(-s, -1))
    edge = q + _DIRECT_TERMS
    correction = _core.zeros_like(s)
    for k, weight in reversed(list(enumerate(_correction_weights()))):
        correction = weight + correction * (s + 2 * k + 1) * (s + 2 * k + 2) / (edge * edge)
    return _core.sum(terms, -1) + _core.pow(edge, 1 - s) * (1 / (s - 1) + (0.5 + correction * s / edge) / edge)


def _zeta_of_negative(s: Tensor, q: Tensor) -> Tensor:
    """For a whole `s`. The terms with a negative base are the difference of two more series."""
    fraction = q - _core.floor(q)
    is_even = _core.remainder(s, 2) == 0
    mirrored = _zeta_of_positive(s, 1 - fraction) - _zeta_of_positive(s, 1 - q)
    value = _zeta_of_positive(s, fraction) + _core.where(is_even, mirrored, -mirrored)
    return _core.where((s != _core.floor(s)) | ((fraction == 0) & ~is_even), math.nan, value)


def _hurwitz_zeta(s: Tensor, q: Tensor) -> Tensor:
    """In f64. The dear formula runs only if some element needs it."""
    s, q = _core.broadcast_arrays([s.to(_core.f64), q.to(_core.f64)])
    usual = _zeta_of_positive(s, q)
    (value,) = _core.cond(
        _core.any(q <= 0), lambda: [_core.where(q <= 0, _zeta_of_negative(s, q), usual)], lambda: [usual]
    )
    return _core.where(s == 1, math.inf, _core.where(s < 1, math.nan, value))


@row("zeta")
def _zeta(eqn: Equation, s: Tensor, q: Tensor, **_: Any) -> Tensor:
    return _hurwitz_zeta(s, q).to(eqn.dtype())


@row("polygamma")
def _polygamma(eqn: Equation, order: Tensor, x: Tensor, **_: Any) -> Tensor:
    """The order is data in JAX, and a constant in weft's polygamma."""
    n = order.to(_core.f64)
    size = _core.exp(_core.lgamma(n + 1)) * _hurwitz_zeta(n + 1, x)
    value = _core.where(n == 0, _core.digamma(x), _core.where(_core.remainder(n, 2) == 0, -size, size).to(x.dtype))
    return _core.where((n < 0) | (n != _core.floor(n)), math.nan, value)


def _half_turns(x: Tensor) -> tuple[Tensor, Tensor]:
    """sin(pi |x|) and cos(pi x) in f64. Whole turns go first, which is exact, and so are the zeros."""
    size = _core.abs(x.to(_core.f64))
    whole = _core.round(size)
    rest, sign = size - whole, 1 - 2 * _core.remainder(whole, 2)
    sine, cosine = _core.sin(math.pi * rest), _core.sin(math.pi * (0.5 - _core.abs(rest)))
    return _core.where(sine == 0, 0, sign * sine), _core.where(cosine == 0, 0, sign * cosine)


@row("sinpi", "cospi", "tanpi")
def _of_half_turns(eqn: Equation, x: Tensor, **_: Any) -> Tensor:
    sine, cosine = _half_turns(x)
    sine = _core.where(_core.signbit(x), -sine, sine)
    return {"sinpi": sine, "cospi": cosine, "tanpi": sine / cosine}[eqn.name].to(x.dtype)


_IN_F64: dict[str, Callable[..., Tensor]] = {
    "asinpi": lambda x: _core.asin(x) / math.pi,
    "acospi": lambda x: _core.acos(x) / math.pi,
    "atanpi": lambda x: _core.atan(x) / math.pi,
    "atan2pi": lambda y, x: _core.atan2(y, x) / math.pi,
    "log2p1": lambda x: _core.where(_core.abs(x) < 0.5, _core.log1p(x) / math.log(2), _core.log2(1 + x)),
    "exp2m1": lambda x: _core.where(_core.abs(x) < 1, _core.expm1(x * math.log(2)), _core.exp2(x) - 1),
}


@row(*_IN_F64)
def _in_f64(eqn: Equation, *operands: Tensor, **_: Any) -> Tensor:
    return _IN_F64[eqn.name](*(x.to(_core.f64) for x in operands)).to(eqn.dtype())
