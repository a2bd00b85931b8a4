"""Loops and branches on data, over trees. Each body is called with placeholders, and may capture any array."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, TypeVar

from weft import _bodies, _core
from weft._array import Array, ArrayLike, Size, cast, tensor_of
from weft._tree import own_arrays, tensors, tensors_like, with_tensors

Carry = TypeVar("Carry")
Result = TypeVar("Result")
Tensors: TypeAlias = list[_core.Tensor]


def scan(
    f: Callable[[Carry, Any], tuple[Carry, Any]],
    init: Carry,
    xs: Any = None,
    length: Size | None = None,
    reverse: bool = False,
    *,
    checkpoint: bool = False,
) -> tuple[Carry, Any]:
    """Runs `carry, y = f(carry, x)` for each x along axis 0 of `xs`, and returns the last carry and the ys stacked.

    Without `xs` it takes `length` steps. With `checkpoint`, a gradient recomputes steps instead of storing them.
    """
    sequences = tensors(xs) + ([] if length is None else [_core.arange(length)])
    y = None

    @_bodies.body()
    def body(carry: Tensors, x: Tensors) -> tuple[Tensors, Tensors]:
        nonlocal y
        step = f(with_tensors(init, carry), with_tensors(xs, x))
        if not isinstance(step, (tuple, list)) or len(step) != 2:
            raise _core.TypeError("scan: the body must return a pair (carry, y)")
        y = step[1]
        return tensors_like(init, step[0], "scan: the new carry"), tensors(y)

    last, stacked = _core.scan(body, tensors(init), sequences, reverse=reverse, checkpoint=checkpoint)
    return with_tensors(init, last), with_tensors(y, stacked)


def associative_scan(
    fn: Callable[[Result, Result], Result], elems: Result, reverse: bool = False, axis: int = 0
) -> Result:
    """The running `fn(a, b)` along `axis`, which must be associative. It sees single slices, without that axis."""

    @_bodies.body()
    def combine(left: Tensors, right: Tensors) -> Tensors:
        combined = fn(with_tensors(elems, left), with_tensors(elems, right))
        return tensors_like(elems, combined, "associative_scan: the result")

    return with_tensors(elems, _core.associative_scan(combine, tensors(elems), axis=axis, reverse=reverse))


def while_loop(
    cond_fun: Callable[[Carry], ArrayLike],
    body_fun: Callable[[Carry], Carry],
    init_val: Carry,
    *,
    max_steps: Size | None = None,
) -> Carry:
    """Replaces the carry by `body_fun(carry)` while `cond_fun(carry)` holds. A gradient needs `max_steps`."""

    @_bodies.body()
    def keep_going(carry: Tensors) -> _core.Tensor:
        return tensor_of(cond_fun(with_tensors(init_val, carry)))

    @_bodies.body()
    def body(carry: Tensors) -> Tensors:
        return tensors_like(init_val, body_fun(with_tensors(init_val, carry)), "while_loop: the new carry")

    return with_tensors(init_val, _core.while_loop(keep_going, body, tensors(init_val), max_steps=max_steps))


def fori_loop(
    lower: Size | Array, upper: Size | Array, body_fun: Callable[[Array, Carry], Carry], init_val: Carry
) -> Carry:
    """Replaces the carry by `body_fun(i, carry)` for i in range(lower, upper). A gradient needs integer bounds."""
    if isinstance(lower, Array) or isinstance(upper, Array):
        start = (Array(tensor_of(lower)), init_val)
        return while_loop(lambda at: at[0] < upper, lambda at: (at[0] + 1, body_fun(*at)), start)[1]
    return scan(lambda carry, i: (body_fun(i, carry), None), init_val, Array(_core.arange(lower, upper)))[0]


def _choose(record: Callable[[list[Any]], Tensors], functions: Sequence[Any], operands: Any, op: str) -> Any:
    """Records branches, whose results must all have the structure of the first."""
    results: list[Any] = []

    def flat(function: Callable[..., Any]) -> Callable[[], Tensors]:
        @_bodies.body()
        def branch() -> Tensors:
            results.append(function(*own_arrays(operands)))
            return tensors_like(results[0], results[-1], f"{op}: the result of a branch")

        return branch

    chosen = record([flat(function) for function in functions])
    return with_tensors(results[0], chosen)


def cond(pred: ArrayLike, true_fun: Callable[..., Result], false_fun: Callable[..., Result], *operands: Any) -> Result:
    """`true_fun(*operands)` if `pred` holds, and otherwise `false_fun(*operands)`. The other does not run."""
    predicate = cast(tensor_of(pred), _core.bool_)
    return _choose(lambda both: _core.cond(predicate, both[0], both[1]), (true_fun, false_fun), operands, "cond")


def switch(index: ArrayLike, branches: Sequence[Callable[..., Result]], *operands: Any) -> Result:
    """`branches[index](*operands)`, with the index clamped to the first and the last branch."""
    return _choose(lambda flat: _core.cond(tensor_of(index), flat), branches, operands, "switch")
