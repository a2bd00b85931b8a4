"""JAX's symbolic dimensions: their values, and guards that make a trace with them as safe as one with numbers."""

from __future__ import annotations

import dataclasses
import operator
import os
import sys
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import jax
from jax._src.export import shape_poly

from weft import _core

_FACTORS: dict[str, Callable[[Any, Any], Any]] = {
    "floordiv": operator.floordiv,
    "mod": operator.mod,
    "max": _core.maximum,
    "min": _core.minimum,
}


def is_symbolic(size: Any) -> bool:
    return isinstance(size, shape_poly._DimExpr)


def symbols_in(size: Any) -> set[str]:
    return size._get_vars() if is_symbolic(size) else set()


def evaluate(size: Any, symbols: Mapping[str, Any]) -> Any:
    """The value of a dimension of JAX, where its symbols are integers or weft's Dims."""
    if not is_symbolic(size):
        return operator.index(size)
    total: Any = 0
    for term, product in size._sorted_terms:
        for factor, power in term._factors:
            if factor.var is None:
                value = _FACTORS[factor.operation](*(evaluate(operand, symbols) for operand in factor.operands))
            elif factor.var in symbols:
                value = symbols[factor.var]
            else:
                raise ValueError(f"the shapes of the arguments do not determine the dimension {factor.var}")
            for _ in range(power):
                product = product * value
        total = total + product
    return total


def solve(axes: Iterable[tuple[Any, Any]]) -> dict[str, Any]:
    """The symbols that pairs of a dimension and its actual size determine. It does not check that all pairs agree."""
    symbols: dict[str, Any] = {}
    # A symbol that stands alone needs no division.
    waiting = sorted((axis for axis in axes if is_symbolic(axis[0])), key=lambda axis: axis[0]._to_var() is None)
    while True:
        known = len(symbols)
        for size, actual in waiting:
            unknown = [(term, scale) for term, scale in size._sorted_terms if term.get_vars() - symbols.keys()]
            if len(unknown) == 1 and (name := unknown[0][0].to_var()) is not None:
                symbols[name] = (actual - evaluate(size, {**symbols, name: 0})) // unknown[0][1]
        if len(symbols) == known:
            return symbols


@dataclasses.dataclass(frozen=True)
class Guard:
    """The answer that a trace got when it compared `size` with zero."""

    size: Any
    relation: str
    answer: bool = True

    def holds(self, symbols: Mapping[str, Any]) -> bool:
        value = evaluate(self.size, symbols)
        return bool(value == 0 if self.relation == "==" else value >= 0) == self.answer

    def __str__(self) -> str:
        return f"{self.size} {self.relation if self.answer else {'==': '!=', '>=': '<'}[self.relation]} 0"


def assumptions(scope: Any, names: Iterable[str]) -> list[Guard]:
    """All that a trace in `scope` has taken for granted about the symbols of those names."""
    guards = [Guard(jax.export.symbolic_shape(name, scope=scope)[0] - 1, ">=") for name in names]
    for constraint in scope._explicit_constraints:
        guards.append(Guard(constraint.diff, "==" if constraint.cmp == shape_poly.Comparator.EQ else ">="))
    return guards + list(scope.guards if isinstance(scope, GuardedScope) else ())


class GuardedScope(jax.export.SymbolicScope):
    """Symbols that have example values. A comparison gets the examples' answer, which becomes a guard.

    By itself JAX calls `n == 3` false and `bool(n % 2)` true whatever n is, and refuses `n > 3`.
    """

    def __init__(self, constraints: Iterable[str] = ()) -> None:
        self.examples: dict[str, int] = {}
        self.guards: dict[Guard, None] = {}
        super().__init__(tuple(constraints))

    def ask(self, size: Any, relation: str) -> bool:
        answer = Guard(size, relation).holds(self.examples)
        if is_symbolic(size):
            self.guards[Guard(size, relation, answer)] = None
        return answer


_JAX = os.path.dirname(jax.__file__) + os.sep
_WEFT = os.path.dirname(__file__) + os.sep
_NUMERICAL = tuple(os.path.join(_JAX, "_src", part, "") for part in ("numpy", "scipy", "image", "third_party"))


def _has_example(size: Any) -> bool:
    return isinstance(size.scope, GuardedScope) and bool(size.scope.examples)


def _asker(size: Any) -> str | None:
    """The file that compares or hashes `size`, if that has an example and its user does not expect a symbol."""
    if not _has_example(size):
        return None
    file = sys._getframe(2).f_code.co_filename
    # The core of JAX takes "unequal" to mean "not known to be equal". Its numerical functions do not always.
    expects_symbols = file.startswith((_JAX, _WEFT, "<string>")) and not file.startswith(_NUMERICAL)
    return None if expects_symbols else file


def _guard_comparisons(expression: Any) -> None:
    """JAX has no hook for this. Dimensions of any other scope behave as before."""
    plain_equal, plain_hash, plain_at_least = expression.__eq__, expression.__hash__, shape_poly._geq_decision
    plain_as_exponent = expression.__rpow__

    def can_subtract(size: Any, other: Any) -> bool:
        return other.scope is size.scope if is_symbolic(other) else jax._src.core.is_constant_dim(other)

    def equal(size: Any, other: Any) -> bool:
        if _asker(size) and can_subtract(size, other):
            return bool(size.scope.ask(size - other, "=="))
        return bool(plain_equal(size, other))

    def unequal(size: Any, other: Any) -> bool:
        if _asker(size) and can_subtract(size, other):
            return not size.scope.ask(size - other, "==")
        return not plain_equal(size, other)

    def truth(size: Any) -> bool:
        return not (_asker(size) and size.scope.ask(size, "=="))

    def hashed(size: Any) -> int:
        file = _asker(size)
        if file and not file.startswith(_JAX):  # A table would be searched for the symbol, and not for its value.
            size.scope.ask(size - evaluate(size, size.scope.examples), "==")
            return hash(evaluate(size, size.scope.examples))
        return int(plain_hash(size))

    def at_least(size: Any, other: Any, describe: Callable[[], str]) -> bool:
        try:
            return bool(plain_at_least(size, other, describe))
        except jax.errors.InconclusiveDimensionOperation:
            symbolic = size if is_symbolic(size) else other
            if not _has_example(symbolic):
                raise
            return bool(symbolic.scope.ask(size - other, ">="))

    def as_exponent(size: Any, base: Any, modulo: Any = None) -> Any:
        if _has_example(size) and (isinstance(base, int) or is_symbolic(base)):
            raise jax.errors.InconclusiveDimensionOperation(f"{base} ** {size} would overflow as an array")
        return plain_as_exponent(size, base, modulo)

    def larger(size: Any, number: int) -> Any:
        return size if size >= number else number

    def smaller(size: Any, number: int) -> Any:
        return number if size >= number else size

    def extreme(plain: Callable[[Any, Any], Any], choose: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
        # Left as max(n - 2, 0) and n - min(n, 2), the lengths of x[:-2] and x[2:] would not be seen to be equal.
        return lambda size, other: (choose if _has_example(size) and not is_symbolic(other) else plain)(size, other)

    expression.__eq__, expression.__ne__, expression.__bool__, expression.__hash__ = equal, unequal, truth, hashed
    expression.__rpow__, shape_poly._geq_decision = as_exponent, at_least
    for name, choose in (("max", larger), ("rmax", larger), ("min", smaller), ("rmin", smaller)):
        setattr(expression, name, extreme(getattr(expression, name), choose))


_guard_comparisons(shape_poly._DimExpr)
