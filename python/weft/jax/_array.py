"""The arrays that a function on weft returns.

To make one of JAX's own takes longer than all the rest of a small call, and would fetch a result from a GPU. So a
result holds its tensor, and makes such an array only when JAX needs it.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax._src import array, core, dtypes
from jax._src.interpreters import mlir, pxla

from weft.jax._table import Tensor


@dataclasses.dataclass(slots=True)
class Outlet:
    """One output of a function, for arguments of one shape."""

    aval: Any
    to_jax: Callable[[np.ndarray], Any]
    # JAX takes its own arrays by a faster path. Once it has needed this output, later calls give it one at once.
    is_for_jax: bool = False


class Array(jax.Array):
    """A jax.Array whose elements weft has computed. It has all the attributes of any other."""

    __slots__ = ("aval", "tensor", "_outlet", "_in_jax")
    __hash__ = None  # type: ignore[assignment]
    __array_priority__ = 100

    aval: Any
    tensor: Tensor
    _outlet: Outlet
    _in_jax: Any

    shape = property(lambda self: self.aval.shape)
    dtype = property(lambda self: self.aval.dtype)
    ndim = property(lambda self: self.aval.ndim)
    size = property(lambda self: self.aval.size)
    weak_type = property(lambda self: self.aval.weak_type)

    def block_until_ready(self) -> Array:
        return self

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self.tensor.numpy(), dtype, copy=copy)

    def __jax_array__(self) -> Any:
        self._outlet.is_for_jax = True
        return self._converted()

    def __getattr__(self, name: str) -> Any:
        if name in self.__slots__ or not hasattr(array.ArrayImpl, name):
            raise AttributeError(f"an Array has no attribute {name!r}")
        return getattr(self._converted(), name)

    def __reduce__(self) -> Any:
        return self._converted().__reduce__()

    def _converted(self) -> Any:
        if self._in_jax is None:
            self._in_jax = self._outlet.to_jax(self.tensor.numpy())
        return self._in_jax


_new = object.__new__


def leave(outlet: Outlet, tensor: Tensor) -> Any:
    """A result as an array. A constructor would take twice as long."""
    if outlet.is_for_jax:
        return outlet.to_jax(tensor.numpy())
    result = _new(Array)
    result.aval, result.tensor, result._outlet, result._in_jax = outlet.aval, tensor, outlet, None
    return result


def own_array(value: Any) -> Any:
    """`value`, or the array of JAX's own that it stands for."""
    return value.__jax_array__() if type(value) is Array else value


def _forward(name: str) -> Any:
    if not callable(getattr(array.ArrayImpl, name)):
        return property(lambda self: getattr(self._converted(), name))
    return lambda self, *args, **kwargs: getattr(self._converted(), name)(*map(own_array, args), **kwargs)


def _complete() -> None:
    """Python looks for operators in the class alone, and jax.Array has abstract methods that hide __getattr__."""
    of_values = {f"__{name}__" for name in ("eq", "ne", "lt", "le", "gt", "ge", "repr", "str", "format")}
    kept = {*dir(object), "__del__", "__buffer__", "__release_buffer__"} - of_values | set(vars(Array))
    for name in set(dir(array.ArrayImpl)) - kept:
        is_operator = name.startswith("__") and callable(getattr(array.ArrayImpl, name))
        if is_operator or not name.startswith("_"):
            setattr(Array, name, _forward(name))
    Array.__abstractmethods__ = frozenset()


def _as_own_arrays(handler: Callable[..., Any]) -> Callable[..., Any]:
    return lambda arrays, *args: handler([own_array(each) for each in arrays], *args)


_complete()
core.pytype_aval_mappings[Array] = lambda value: value.aval
dtypes.register_canonicalize_value_handler(Array, own_array)
pxla.shard_arg_handlers[Array] = _as_own_arrays(pxla.shard_arg_handlers[array.ArrayImpl])
mlir.register_constant_handler(Array, lambda value, aval=None: mlir.ir_constant(own_array(value), aval=aval))
