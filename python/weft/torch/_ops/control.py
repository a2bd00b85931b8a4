"""Loops, branches and assertions."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any

from torch.fx import GraphModule

from weft import _core as w
from weft._exported import Unsupported
from weft.torch._table import Call, Tensor, cast, find_row, is_tensor, name_of, row, schema_arguments


def _as_tensor(value: Any) -> Tensor:
    """An integer that a loop carries, or that a branch gives, is a tensor of rank 0."""
    return value if is_tensor(value) else cast(value, w.bool_ if isinstance(value, bool) else w.i64)


@contextlib.contextmanager
def _drawing_from(call: Call, key: Any) -> Iterator[None]:
    outer, call.translator.key = call.translator.key, key
    try:
        yield
    finally:
        call.translator.key = outer


def _step(call: Call, body: GraphModule, inputs: Sequence[Any], failure: Tensor, step: Tensor = None) -> list[Tensor]:
    """The translator's `failure` after a body, and then its results. Each `step` draws random numbers of its own."""
    state = call.translator
    outer, state.failure = state.failure, failure
    try:
        with _drawing_from(call, state.key if state.key is None or step is None else w.rng.fold_in(call.key(), step)):
            results = state.body(body, inputs)
        return [state.failure, *(_as_tensor(each) for each in results if each is not None)]
    finally:
        state.failure = outer


def _finish(call: Call, tensors: Sequence[Tensor]) -> list[Tensor | None]:
    """Takes the `failure` off the front, and puts back the results that are None, such as an integer's gradient."""
    rest = iter(tensors)
    call.translator.failure = next(rest)
    return [None if example is None else next(rest) for example in call.results]


@row("higher_order::cond")
def _cond(call: Call, test: Any, yes: GraphModule, no: GraphModule, operands: Sequence[Any]) -> list[Any]:
    if not is_tensor(test):
        return call.translator.body(yes if test else no, operands)
    for example in call.results:
        for size in getattr(example, "shape", ()):
            call.translator.symbols.size(size)  # Refuses branches of different shapes.
    test, failure = w.reshape(cast(test, w.bool_), ()), call.translator.failure
    results = w.cond(test, lambda: _step(call, yes, operands, failure), lambda: _step(call, no, operands, failure))
    return _finish(call, results)


@row("higher_order::while_loop")
def _while(
    call: Call, test: GraphModule, body: GraphModule, initial: Sequence[Any], others: Sequence[Any], **changed: str
) -> list[Any]:
    if any(changed.values()):
        raise Unsupported("a body that changes its inputs in place")

    def run(graph: GraphModule, carry: list[Tensor]) -> list[Tensor]:
        step, failure, *own = carry
        return _step(call, graph, [*own, *others], failure, step)

    def keep_going(carry: list[Tensor]) -> Tensor:
        failure, holds = run(test, carry)
        return holds & (failure == 0)

    carry = [_as_tensor(each) for each in (0, call.translator.failure, *initial)]
    carry = w.while_loop(keep_going, lambda carry: [carry[0] + 1, *run(body, carry)], carry)
    return _finish(call, [run(test, carry)[0], *carry[2:]])


@row("higher_order::scan")
def _scan(
    call: Call, body: GraphModule, initial: Sequence[Tensor], xs: Sequence[Tensor], others: Sequence[Any]
) -> list[Any]:
    def step(carry: list[Tensor], x: list[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
        results = _step(call, body, [*carry[1:], *x[1:], *others], carry[0], x[0])
        return results[: len(carry)], results[len(carry) :]

    last, ys = w.scan(step, [call.translator.failure, *initial], [w.arange(xs[0].shape[0]), *xs])
    return _finish(call, [*last, *ys])


row("higher_order::map_impl")(lambda call, body, xs, others: _scan(call, body, [], xs, others))


@row("higher_order::associative_scan")
def _associative_scan(call: Call, combine: GraphModule, xs: Sequence[Tensor], others: Sequence[Any]) -> list[Tensor]:
    checks = len(call.translator.errors)
    results = w.associative_scan(lambda a, b: _step(call, combine, [*a, *b, *others], cast(0, w.i64))[1:], list(xs))
    if len(call.translator.errors) != checks:
        raise Unsupported("a combine that checks its data")
    return list(results)


row("higher_order::invoke_subgraph")(lambda call, body, _, *operands: call.translator.body(body, operands))


def _wrapped(call: Call, example: Any, op: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    """An op that is the argument of another."""
    function = find_row(op)
    if function is None:
        raise Unsupported(f"the op {name_of(op)}")
    return function(dataclasses.replace(call, results=example), *schema_arguments(op, args, kwargs))


@row("higher_order::with_effects")
def _in_order(call: Call, token: Tensor, op: Any, *args: Any, **kwargs: Any) -> list[Any]:
    return [token, _wrapped(call, call.results[1:], op, args, kwargs)]


def _draw(call: Call, key: Tensor, example: Any, op: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    """A random op that a checkpoint runs twice, with the same key."""
    with _drawing_from(call, key):
        draws, call.translator.draws = call.translator.draws, 0
        result = _wrapped(call, example, op, args, kwargs)
        call.translator.draws = draws
    return result


@row("higher_order::run_and_save_rng_state")
def _draw_and_save(call: Call, op: Any, *args: Any, **kwargs: Any) -> list[Any]:
    key = call.key()
    return [key, _draw(call, key, call.results[1], op, args, kwargs)]


@row("higher_order::run_with_rng_state")
def _draw_again(call: Call, key: Tensor, op: Any, *args: Any, **kwargs: Any) -> Any:
    return _draw(call, key, call.results, op, args, kwargs)


@row("_assert_async", "_assert_scalar")
def _assert(call: Call, holds: Any, message: str = "an assertion failed") -> None:
    if is_tensor(holds):
        call.require(holds, message)
    elif not holds:
        raise RuntimeError(message)


# These tell PyTorch's compiler what it has already checked.
row("_assert_tensor_metadata", "sym_constrain_range", "sym_constrain_range_for_size")(lambda call, *_: None)
