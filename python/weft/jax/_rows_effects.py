"""Rows for callbacks and printing, which call Python in the middle of a program."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from weft import _core
from weft.jax import _values
from weft.jax._table import Tensor, Unsupported, row
from weft.jax._walk import Step


@row("pure_callback", "io_callback", "debug_callback", "debug_print")
def _callback(eqn: Step, *operands: Tensor, **params: Any) -> list[Tensor]:
    in_avals, out_avals, name, has_token = eqn.in_avals, eqn.out_avals, eqn.name, eqn.has_effects
    function = functools.partial(eqn.primitive.impl, **params) if name.startswith("debug") else params["callback"]
    if any(map(_values.is_key, out_avals)):
        raise Unsupported("a key as the result")

    def call(inputs: Sequence[tuple[bytes, Sequence[int]]], shapes: Sequence[Sequence[int]]) -> list[bytes]:
        arrays = [_read(aval, *given) for aval, given in zip(in_avals, inputs, strict=False)]
        results = [np.asarray(result) for result in function(*jax.device_put(arrays))]
        written = []
        for result, aval, shape in zip(results, out_avals, shapes[: len(out_avals)], strict=True):
            if jax.dtypes.canonicalize_dtype(result.dtype) != aval.dtype or list(result.shape) != list(shape):
                raise TypeError(f"{name} must give {aval.dtype}{list(shape)}, not {result.dtype}{list(result.shape)}")
            written.append(result.astype(aval.dtype).tobytes())
        return [*written, inputs[-1][0]] if has_token else written

    like = [_core.zeros(eqn.shape(i), eqn.dtype(i)) for i in range(len(out_avals))]
    return eqn.take_token(_core.host_call(name, call, eqn.with_token(operands), eqn.with_token(like)))


def _read(aval: Any, elements: bytes, shape: Sequence[int]) -> Any:
    if _values.is_key(aval):
        words = np.frombuffer(elements, np.uint32).reshape(*shape, 2)[..., ::-1]
        return jax.random.wrap_key_data(words, impl=aval.dtype._impl)
    return np.frombuffer(elements, aval.dtype).reshape(shape)
