"""Decides when a function is traced again, and which of its sizes then become symbols."""

from __future__ import annotations

import collections
import contextlib
import os
import threading
import traceback
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import jax

from weft.jax import _sizes, _values, _walk, _witness
from weft.jax._staged import Staged

_MOST_TRACES = 64
_thread = threading.local()


class TracePerShapeWarning(UserWarning):
    """A jitted function cannot be traced with symbolic sizes, so each shape compiles anew."""


class Trace(NamedTuple):
    staged: Staged
    out_tree: Any
    turns: _witness.Turns  # Empty unless the trace was watched.

    def check_against(self, plain: Trace, symbols: dict[str, int]) -> None:
        """Raises unless this trace is like `plain`, which had these values in place of the symbols. Watch both."""
        if self.out_tree != plain.out_tree:
            raise TypeError("a symbolic size changes the structure of the results")
        _witness.check_turns(self.turns, plain.turns)
        _witness.check_jaxprs(self.staged.closed, plain.staged.closed, symbols)


@contextlib.contextmanager
def tracing_for_weft() -> Iterator[None]:
    outer, _thread.is_tracing = is_tracing_for_weft(), True
    try:
        yield
    finally:
        _thread.is_tracing = outer


def is_tracing_for_weft() -> bool:
    """Whether all that JAX now traces on this thread will run on weft."""
    return bool(getattr(_thread, "is_tracing", False))


def make_trace(trace_in_jax: Callable[[Sequence[Any]], Any], specs: Sequence[Any], watch: bool) -> Trace:
    with tracing_for_weft(), contextlib.ExitStack() as stack:
        turns = stack.enter_context(_witness.watching()) if watch else set()
        traced = trace_in_jax(specs)
        return Trace(Staged(_walk.plain_jaxpr(traced)), traced.out_tree, turns)


class Traces:
    """The traces of a function for arguments that differ in their sizes alone."""

    def __init__(self, name: str, trace_in_jax: Callable[[Sequence[Any]], Any], may_generalize: bool) -> None:
        self.all: collections.deque[Trace] = collections.deque(maxlen=_MOST_TRACES)
        self._name = name
        self._trace_in_jax = trace_in_jax
        self._may_generalize = may_generalize
        self._seen: collections.deque[list[int]] = collections.deque(maxlen=_MOST_TRACES)
        self._failed: set[tuple[str, ...]] = set()

    def find(self, avals: Sequence[Any]) -> Trace:
        """A trace that holds for such arguments, and that weft can translate for them."""
        shapes = [aval.shape for aval in avals]
        for trace in self.all:
            if trace.staged.misfit(shapes) is None:
                if not trace.staged.symbolic_axes:
                    return trace
                with contextlib.suppress(Exception):  # A row may refuse these sizes while they are symbols.
                    trace.staged.prepare(shapes)
                    return trace
        sizes = [size for shape in shapes for size in shape]
        guesses = _generalizations([*self._seen, sizes]) if self._may_generalize and self.all else []
        guesses = [axes for axes in guesses if axes not in self._failed]
        trace = make_trace(self._trace_in_jax, [_values.spec_of(aval) for aval in avals], watch=bool(guesses))
        causes = []
        for axes in guesses:
            try:
                return self._keep(self._trace_with_symbols(avals, axes, trace), sizes)
            except Exception as error:
                causes.append((axes, _describe(error)))
        trace.staged.prepare(shapes)
        if causes and not self._failed:
            message = f"{self._name} compiles for each shape, since it fails with symbolic sizes. {causes[0][1]}"
            warnings.warn(message, TracePerShapeWarning, stacklevel=4)
        self._failed.update(axes for axes, _ in causes)
        return self._keep(trace, sizes)

    def _keep(self, trace: Trace, sizes: list[int]) -> Trace:
        self.all.append(trace)
        self._seen.append(sizes)
        return trace

    def _trace_with_symbols(self, avals: Sequence[Any], axes: Sequence[str], plain: Trace) -> Trace:
        scope = _sizes.GuardedScope()
        flat = jax.export.symbolic_shape(",".join(axes), scope=scope)
        scope.examples = _sizes.solve(zip(flat, [size for aval in avals for size in aval.shape], strict=True))
        rest = iter(flat)
        specs = [_values.spec_of(aval, [next(rest) for _ in aval.shape]) for aval in avals]
        trace = make_trace(self._trace_in_jax, specs, watch=True)
        if scope.was_spelled:
            raise TypeError("a size goes into text")
        trace.check_against(plain, scope.examples)
        trace.staged.prepare([aval.shape for aval in avals])
        return trace


def _describe(error: Exception) -> str:
    """With the innermost line that is neither JAX's nor weft's."""
    libraries = (os.path.dirname(jax.__file__) + os.sep, os.path.dirname(__file__) + os.sep, contextlib.__file__)
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if not frame.filename.startswith(libraries)]
    where = f"{frames[-1].filename}:{frames[-1].lineno}: " if frames else ""
    first_line = str(error).strip().partition("\n")[0]
    return f"{where}{type(error).__name__}: {first_line}"


def _generalizations(calls: Sequence[Sequence[int]]) -> list[tuple[str, ...]]:
    """Guesses at a dimension for each axis, from its size in each call. The last call is the present one.

    The first gives a symbol to each set of axes that have changed together. The second writes axes in terms of each
    other where it can, as n and n + 1, or n and 2 * n. Sizes 0 and 1 stay numbers, since code treats them apart.
    """
    columns = list(zip(*calls, strict=True))
    changing = list(dict.fromkeys(column for column in columns if len(set(column)) > 1 and column[-1] > 1))
    if not changing:
        return []
    free = {column: "nmkpqrs"[i] if i < 7 else f"n{i}" for i, column in enumerate(changing)}
    related = dict(free)
    bases: list[tuple[int, ...]] = []
    for column in sorted(changing, key=lambda column: (max(column) - min(column), column[-1])):
        for base in bases:
            scale = (max(column) - min(column)) // (max(base) - min(base))
            offset = column[-1] - scale * base[-1]
            if all(a == scale * b + offset for a, b in zip(column, base, strict=True)):
                related[column] = f"{scale}*{free[base]} {'-' if offset < 0 else '+'} {abs(offset)}"
                break
        else:
            bases.append(column)
    guesses = (tuple(names.get(column, str(column[-1])) for column in columns) for names in (free, related))
    return list(dict.fromkeys(guesses))
