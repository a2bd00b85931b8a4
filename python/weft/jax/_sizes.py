"""JAX's symbolic dimensions: their values, and guards that make a trace with them as safe as one with numbers."""

from __future__ import annotations

import dataclasses
import operator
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
        self.was_spelled = False  # Whether the name of a symbol has gone into some text of the user's.
        super().__init__(tuple(constraints))

    def __deepcopy__(self, _: Any) -> GuardedScope:
        return self  # A copy would keep its guards to itself.

    def ask(self, size: Any, relation: str) -> bool:
        answer = Guard(size, relation).holds(self.examples)
        if is_symbolic(size):
            self.guards[Guard(size, relation, answer)] = None
        return answer
