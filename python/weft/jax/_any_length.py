"""Functions that JAX builds from the value of a length, in forms that serve a symbolic one.

For a length that is a number, or a symbol that is not weft's, JAX's own code runs.
"""

from __future__ import annotations

import functools
import inspect
import types
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax._src import core
from jax._src.lax import lax as inner_lax
from jax._src.numpy import hijax, lax_numpy
from jax.interpreters import batching

from weft.jax import _symbols

# It has no derivative, so a function that takes one is traced for each shape.
associative_scan_p = core.Primitive("associative_scan")
associative_scan_p.multiple_results = True
associative_scan_p.def_abstract_eval(lambda *operands, jaxpr, **_: operands[-len(jaxpr.out_avals) :])

# What jnp.searchsorted calls depends on the version of JAX.
_SEARCH = "searchsorted_via_expand" if hasattr(hijax, "searchsorted_via_expand") else "searchsorted"
_plain_scan, _plain_search = lax.associative_scan, getattr(hijax, _SEARCH)
_plain_convolve = lax_numpy._conv


@functools.wraps(_plain_scan)
def _associative_scan(fn: Callable[[Any, Any], Any], elems: Any, reverse: bool = False, axis: int = 0) -> Any:
    leaves, tree = jax.tree.flatten(elems)
    lengths = [leaf.shape[axis] for leaf in leaves if isinstance(leaf, core.Tracer) and -leaf.ndim <= axis < leaf.ndim]
    if len(lengths) != len(leaves) or len(set(lengths)) != 1 or not _symbols.is_guarded(lengths[0]):
        return _plain_scan(fn, elems, reverse, axis)
    axis %= leaves[0].ndim

    def combine(left: Sequence[Any], right: Sequence[Any]) -> list[Any]:
        a, b = (tree.unflatten([jnp.expand_dims(x, axis) for x in side]) for side in (left, right))
        return [lax.squeeze(x, [axis]) for x in tree.flatten_up_to(fn(a, b))]

    results = _bind_scan(combine, [jnp.moveaxis(leaf, axis, 0) for leaf in leaves], bool(reverse))
    return tree.unflatten([jnp.moveaxis(result, 0, axis) for result in results])


def _bind_scan(combine: Callable[..., Any], sequences: Sequence[Any], reverse: bool) -> list[Any]:
    items = [jax.ShapeDtypeStruct(x.shape[1:], x.dtype, weak_type=jax.typeof(x).weak_type) for x in sequences]
    closed = jax.make_jaxpr(combine)(items, items)
    if closed.effects or [(a.shape, a.dtype) for a in closed.out_avals] != [(a.shape, a.dtype) for a in items]:
        raise NotImplementedError("an associative_scan whose function has effects or changes types")
    count = len(closed.consts)

    def with_captures(*operands: Any) -> Any:
        return core.eval_jaxpr(closed.jaxpr, operands[:count], *operands[count:])

    jaxpr = jax.jit(with_captures).trace(*closed.consts, *items, *items).lojax.jaxpr
    return list(associative_scan_p.bind(*closed.consts, *sequences, jaxpr=jaxpr, reverse=reverse))


def _batch_scan(operands: Sequence[Any], axes: Sequence[Any], *, jaxpr: Any, reverse: bool) -> tuple[Any, list[int]]:
    count = len(operands) - len(jaxpr.out_avals)
    size = next(x.shape[axis] for x, axis in zip(operands, axes, strict=True) if axis is not None)
    sequences = [
        jnp.moveaxis(batching.bdim_at_front(x, axis, size), 0, 1)
        for x, axis in zip(operands[count:], axes[count:], strict=True)
    ]
    mapped = jax.vmap(core.jaxpr_as_fun(jaxpr), (*axes[:count], *[0] * (2 * len(sequences))))
    return _bind_scan(lambda a, b: mapped(*operands[:count], *a, *b), sequences, reverse), [1] * len(sequences)


def _search(sorted_arr: Any, query: Any, /, **options: Any) -> Any:
    """As many halvings as JAX takes, so that an array which is not sorted gets its answer too."""
    shape, side = jnp.shape(sorted_arr), options.get("side")
    is_binary = options.get("method") in ("scan", "scan_unrolled") and side in ("left", "right")
    if not (is_binary and len(shape) == 1 and _symbols.is_guarded(shape[0]) and shape[0]):
        return _plain_search(sorted_arr, query, **options)
    sorted_arr, query = lax.stop_gradient((sorted_arr, query))
    precedes = inner_lax._sort_le_comparator if side == "left" else inner_lax._sort_lt_comparator

    def halve(state: tuple[Any, Any, Any]) -> tuple[Any, Any, Any]:
        left, low, high = state
        middle = low + ((high - low) >> 1)
        is_below = precedes(query, sorted_arr.at[middle].get(mode="clip", wrap_negative_indices=False))
        return left >> 1, lax.select(is_below, low, middle), lax.select(is_below, middle, high)

    length = jnp.asarray(shape[0], jnp.int32)  # A longer array is refused here, and gets a trace of its own.
    start = length, jnp.zeros(query.shape, jnp.int32), jnp.full(query.shape, length)
    return lax.while_loop(lambda state: state[0] > 0, halve, start)[2]


def _convolve(x: Any, y: Any, *args: Any, **options: Any) -> Any:
    """JAX's own code for convolve and correlate, which only lacks a len() that can give a symbol."""
    if not any(map(_symbols.is_guarded, (*jnp.shape(x), *jnp.shape(y)))):
        return _plain_convolve(x, y, *args, **options)
    plain = inspect.unwrap(_plain_convolve)
    names = plain.__globals__ | {"len": lambda array: array.shape[0]}
    return types.FunctionType(plain.__code__, names, argdefs=plain.__defaults__)(x, y, *args, **options)


batching.primitive_batchers[associative_scan_p] = _batch_scan
lax.associative_scan = _associative_scan
lax_numpy._conv = _convolve
setattr(hijax, _SEARCH, _search)
