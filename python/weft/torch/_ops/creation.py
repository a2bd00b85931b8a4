"""Ops that make a tensor from numbers, or convert one."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from weft import _core as w
from weft.torch._table import Call, Operand, Size, Tensor, cast, is_exact, is_tensor, row


def _full(call: Call, shape: Sequence[Size], value: Operand = 0) -> Tensor:
    return w.broadcast_to(cast(value, call.dtype), shape)


row("full")(lambda call, shape, value, *_: _full(call, shape, value))
row("full_like", "fill")(lambda call, x, value, *_: _full(call, x.shape, value))
row("new_full")(lambda call, x, shape, value, *_: _full(call, shape, value))
row("scalar_tensor")(lambda call, value, *_: _full(call, (), value))
row("zeros", "empty", "empty_strided", "empty_permuted", "_efficientzerotensor")(
    lambda call, shape, *_: _full(call, shape)
)
row("zeros_like", "empty_like", "zero")(lambda call, x, *_: _full(call, x.shape))
row("new_zeros", "new_empty", "new_empty_strided")(lambda call, x, shape, *_: _full(call, shape))
row("copy")(lambda call, x, source, *_: _full(call, x.shape, source))

# The translator converts each result to the type that PyTorch has inferred.
row("_to_copy", "prims::convert_element_type", "prims::device_put")(lambda call, x, *_: x)
row("alias", "clone", "detach", "lift", "lift_fresh", "lift_fresh_copy", "_lazy_clone", "prims::view_of")(
    lambda call, x, *_: x
)


@row("arange.start_step")
def _arange(call: Call, start: Operand, stop: Operand, step: Operand, *_: Any) -> Tensor:
    bounds = (start, stop, step)
    if isinstance(step, int) and abs(step) < 2**31 and all(isinstance(each, int | w.Dim) for each in bounds):
        return w.arange(start, stop, step, w.i64)
    exact = is_exact(call.dtype) and not any(isinstance(each, float) or is_tensor(each) for each in bounds)
    dtype = w.i64 if exact or call.dtype == w.i64 else w.f64
    count = call.translator.symbols.size(call.result.shape[0])
    return w.arange(0, count, 1, dtype) * cast(step, dtype) + cast(start, dtype)


row("arange.default")(lambda call, stop, *_: _arange(call, 0, stop, 1))
row("arange.start")(lambda call, start, stop, *_: _arange(call, start, stop, 1))
row("prims::iota")(lambda call, count, start, step, *_: w.arange(0, count, 1, w.i64) * step + start)
