"""The standard's elementwise functions. Nearly all are those of C++."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from weft import _core
from weft._array import Array, ArrayLike, cast, operand, tensor_of


def _unary(op: Callable[[_core.Tensor], _core.Tensor]) -> Callable[[ArrayLike], Array]:
    def function(x: ArrayLike, /) -> Array:
        return Array(op(tensor_of(x)))

    function.__name__ = function.__qualname__ = op.__name__
    function.__doc__ = f"{op.__name__} of each element."
    return function


def _binary(op: Callable[[Any, Any], _core.Tensor]) -> Callable[[ArrayLike, ArrayLike], Array]:
    def function(x1: ArrayLike, x2: ArrayLike, /) -> Array:
        return Array(op(operand(x1), operand(x2)))

    function.__name__ = function.__qualname__ = op.__name__
    function.__doc__ = f"{op.__name__} of each pair of elements. The operands broadcast, and their types promote."
    return function


abs = _unary(_core.abs)
acos = _unary(_core.acos)
acosh = _unary(_core.acosh)
asin = _unary(_core.asin)
asinh = _unary(_core.asinh)
atan = _unary(_core.atan)
atanh = _unary(_core.atanh)
bitwise_invert = _unary(_core.bitwise_not)
ceil = _unary(_core.ceil)
conj = _unary(_core.conj)
cos = _unary(_core.cos)
cosh = _unary(_core.cosh)
exp = _unary(_core.exp)
expm1 = _unary(_core.expm1)
floor = _unary(_core.floor)
imag = _unary(_core.imag)
isfinite = _unary(_core.isfinite)
isinf = _unary(_core.isinf)
isnan = _unary(_core.isnan)
log = _unary(_core.log)
log10 = _unary(_core.log10)
log1p = _unary(_core.log1p)
log2 = _unary(_core.log2)
logical_not = _unary(_core.logical_not)
negative = _unary(_core.negative)
real = _unary(_core.real)
reciprocal = _unary(_core.reciprocal)
round = _unary(_core.round)
signbit = _unary(_core.signbit)
sin = _unary(_core.sin)
sinh = _unary(_core.sinh)
sqrt = _unary(_core.sqrt)
square = _unary(_core.square)
tan = _unary(_core.tan)
tanh = _unary(_core.tanh)
trunc = _unary(_core.trunc)

add = _binary(_core.add)
atan2 = _binary(_core.atan2)
bitwise_and = _binary(_core.bitwise_and)
bitwise_left_shift = _binary(_core.left_shift)
bitwise_or = _binary(_core.bitwise_or)
bitwise_right_shift = _binary(_core.right_shift)
bitwise_xor = _binary(_core.bitwise_xor)
copysign = _binary(_core.copysign)
divide = _binary(_core.divide)
equal = _binary(_core.equal)
floor_divide = _binary(_core.floor_divide)
greater = _binary(_core.greater)
greater_equal = _binary(_core.greater_equal)
hypot = _binary(_core.hypot)
less = _binary(_core.less)
less_equal = _binary(_core.less_equal)
logaddexp = _binary(_core.logaddexp)
logical_and = _binary(_core.logical_and)
logical_or = _binary(_core.logical_or)
logical_xor = _binary(_core.logical_xor)
maximum = _binary(_core.maximum)
minimum = _binary(_core.minimum)
multiply = _binary(_core.multiply)
nextafter = _binary(_core.nextafter)
not_equal = _binary(_core.not_equal)
pow = _binary(_core.pow)
remainder = _binary(_core.remainder)
subtract = _binary(_core.subtract)


def positive(x: ArrayLike, /) -> Array:
    """A copy."""
    return Array(tensor_of(x)[...])


def sign(x: ArrayLike, /) -> Array:
    """-1, 0 or 1, and NaN for NaN. A complex number is divided by its magnitude."""
    tensor = tensor_of(x)
    if _core.isdtype(tensor.dtype, _core.TypeKind.real_floating):
        return Array(_core.where(_core.isnan(tensor), tensor, _core.sign(tensor)))
    return Array(_core.sign(tensor))


def clip(x: ArrayLike, /, min: ArrayLike | None = None, max: ArrayLike | None = None) -> Array:
    """`x` within the bounds that are given, in its own dtype."""
    tensor = tensor_of(x)
    result = tensor[...] if min is None else _core.maximum(tensor, operand(min))
    return Array(cast(result if max is None else _core.minimum(result, operand(max)), tensor.dtype))


def where(condition: ArrayLike, x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """`x1` where `condition` holds, and otherwise `x2`. It is no branch: both may be computed."""
    return Array(_core.where(operand(condition), operand(x1), operand(x2)))
