"""A call of a jitted function inside a transform of JAX: a primitive, whose derivatives and batches run on weft too."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from jax._src import core
from jax.interpreters import ad, batching, mlir

from weft.jax import _values, _walk
from weft.jax._array import own_array
from weft.jax._staged import Caller, Staged
from weft.jax._traces import tracing_for_weft

# Its parameter keeps the jaxpr as JAX traced it, with the rules of custom derivatives.
_weft_call = core.Primitive("weft_call")
_weft_call.multiple_results = True


class _Callee:
    """A traced function on flat lists, with the functions that transforms have made of it."""

    def __init__(self, closed: Any) -> None:
        self.closed = closed
        self.function = core.jaxpr_as_fun(closed)
        self._derived: dict[Any, _Callee] = {}
        self._callers: dict[Any, Caller] = {}

    def __repr__(self) -> str:
        return str(self.closed.jaxpr.debug_info.func_name)

    @functools.cached_property
    def _staged(self) -> Staged:
        specs = map(_values.spec_of, self.closed.in_avals)
        return Staged(_walk.plain_jaxpr(jax.jit(self.function).trace(*specs)))

    def run(self, *arguments: Any) -> list[Any]:
        key = tuple((type(argument), getattr(argument, "dtype", None)) for argument in arguments)
        if key not in self._callers:
            self._callers[key] = self._staged.caller(arguments)
        return [own_array(result) for result in self._callers[key].call(list(arguments))]

    def bind_derived(self, key: Any, function: Callable[..., Any], arguments: Sequence[Any]) -> list[Any]:
        """Calls `function`, which `key` stands for among those made of this one."""
        specs = [_values.spec_of(jax.typeof(argument)) for argument in arguments]
        key = (key, *specs)
        if key not in self._derived:
            self._derived[key] = _Callee(jax.jit(function).trace(*specs).jaxpr)
        return list(_weft_call.bind(*arguments, callee=self._derived[key]))


_callee_of = functools.lru_cache(maxsize=256)(_Callee)


def bind(trace_in_jax: Callable[[Sequence[Any]], Any], leaves: Sequence[Any]) -> Any:
    """The results of a function for `leaves`, which may be tracers, as may what the function captures."""
    with tracing_for_weft():
        traced = trace_in_jax(leaves)
    if any(not isinstance(effect, core.InternalMutableArrayEffect) for effect in traced.jaxpr.effects):
        raise NotImplementedError(
            "a function with effects, such as printing or collectives, cannot run on weft inside a transform of JAX; "
            "put weft.jax.jit outermost"
        )
    return traced.out_tree.unflatten(_weft_call.bind(*traced._consts, *leaves, callee=_callee_of(traced.jaxpr)))


def _select(values: Sequence[Any], chosen: Sequence[bool]) -> list[Any]:
    return [value for value, is_chosen in zip(values, chosen, strict=True) if is_chosen]


def _replace(values: Sequence[Any], chosen: Sequence[bool], others: Sequence[Any]) -> list[Any]:
    rest = iter(others)
    return [next(rest) if is_chosen else value for value, is_chosen in zip(values, chosen, strict=True)]


def _is_inexact(aval: Any) -> bool:
    return bool(jax.dtypes.issubdtype(aval.dtype, np.inexact))


def _jvp(primals: Sequence[Any], tangents: Sequence[Any], *, callee: _Callee) -> tuple[list[Any], list[Any]]:
    # The tangents have a call of their own, which is linear in them, so that JAX can transpose it.
    moving = tuple(type(tangent) is not ad.Zero and _is_inexact(jax.typeof(tangent)) for tangent in tangents)
    moved = [_is_inexact(aval) for aval in callee.closed.out_avals]

    def push(*arguments: Any) -> list[Any]:
        point, direction = arguments[: len(moving)], arguments[len(moving) :]

        def of_moving(*values: Any) -> list[Any]:
            return _select(callee.function(*_replace(point, moving, values)), moved)

        return list(jax.jvp(of_moving, _select(point, moving), list(direction))[1])

    pushed = callee.bind_derived(("jvp", moving), push, [*primals, *_select(tangents, moving)])
    zeros = [ad.Zero(aval.to_tangent_aval()) for aval in callee.closed.out_avals]
    return _weft_call.bind(*primals, callee=callee), _replace(zeros, moved, pushed)


def _transpose(cotangents: Sequence[Any], *operands: Any, callee: _Callee) -> list[Any]:
    linear = tuple(ad.is_undefined_primal(operand) for operand in operands)
    fixed = [not is_linear for is_linear in linear]
    given = tuple(type(cotangent) is not ad.Zero for cotangent in cotangents)
    specs = [_values.spec_of(aval) for aval in callee.closed.in_avals]

    def pull(*arguments: Any) -> list[Any]:
        point = _replace(specs, fixed, arguments)

        def of_linear(*values: Any) -> list[Any]:
            return _select(callee.function(*_replace(point, linear, values)), given)

        return list(jax.linear_transpose(of_linear, *_select(specs, linear))(list(arguments[sum(fixed) :])))

    pulled = callee.bind_derived(
        ("transpose", linear, given), pull, _select(operands, fixed) + _select(cotangents, given)
    )
    return _replace([None] * len(operands), linear, pulled)


def _batch(operands: Sequence[Any], axes: Sequence[int | None], *, callee: _Callee) -> tuple[list[Any], list[int]]:
    results = callee.bind_derived(("vmap", *axes), jax.vmap(callee.function, tuple(axes)), operands)
    return results, [0] * len(results)


def _call_back(*operands: Any, callee: _Callee) -> list[Any]:
    """Inside a program that XLA has compiled. Only plain arrays can cross."""
    in_avals, out_avals = callee.closed.in_avals, callee.closed.out_avals

    def unwrap(values: Sequence[Any]) -> list[Any]:
        return [jax.random.key_data(value) if _values.is_key(value) else value for value in values]

    def wrap(values: Sequence[Any], avals: Sequence[Any]) -> list[Any]:
        return [
            jax.random.wrap_key_data(value, impl=aval.dtype._impl) if _values.is_key(aval) else value
            for value, aval in zip(values, avals, strict=True)
        ]

    plain = _Callee(
        jax.jit(lambda *data: unwrap(callee.function(*wrap(data, in_avals))))
        .trace(*(_values.spec_of(core.physical_aval(aval)) for aval in in_avals))
        .jaxpr
    )
    plain._staged.prepare([aval.shape for aval in plain.closed.in_avals])  # So that a refusal comes now.
    specs = [jax.ShapeDtypeStruct(aval.shape, aval.dtype) for aval in plain.closed.out_avals]
    return wrap(jax.pure_callback(plain.run, specs, *unwrap(operands)), out_avals)


_weft_call.def_impl(lambda *arguments, callee: callee.run(*arguments))
_weft_call.def_abstract_eval(lambda *_, callee: callee.closed.out_avals)
ad.primitive_jvps[_weft_call] = _jvp
ad.primitive_transposes[_weft_call] = _transpose
batching.primitive_batchers[_weft_call] = _batch
mlir.register_lowering(_weft_call, mlir.lower_fun(_call_back))
