"""The standard's data type functions, and its questions about the namespace."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, TypeAlias

from weft import _core
from weft._array import DTYPE_NAMES, NUMBERS, Array, checked, operand, placed, tensor_of
from weft._core import Device, DType

Kind: TypeAlias = DType | str | tuple[DType | str, ...]

_KINDS = {
    "bool": _core.TypeKind.boolean,
    "signed integer": _core.TypeKind.signed_integer,
    "unsigned integer": _core.TypeKind.unsigned_integer,
    "integral": _core.TypeKind.integral,
    "real floating": _core.TypeKind.real_floating,
    "complex floating": _core.TypeKind.complex_floating,
    "numeric": _core.TypeKind.numeric,
}


@dataclass(frozen=True)
class FloatInfo:
    bits: int
    eps: float
    max: float
    min: float
    smallest_normal: float
    dtype: DType


@dataclass(frozen=True)
class IntegerInfo:
    bits: int
    max: int
    min: int
    dtype: DType


def _dtype_of(value: DType | Array) -> DType:
    return value if isinstance(value, DType) else tensor_of(value).dtype


def astype(x: Array, dtype: DType, /, *, copy: bool = True, device: Device | None = None) -> Array:
    """The elements as `dtype`. Floats truncate and saturate to integers, with NaN as 0."""
    if not copy and isinstance(x, Array) and x.dtype == dtype and device in (None, x.device):
        return x
    return placed(tensor_of(x).to(checked(dtype)), device)


def can_cast(from_: DType | Array, to: DType, /) -> bool:
    """Whether `to` holds every value of `from_` exactly."""
    return _core.can_cast(_dtype_of(from_), to)


def finfo(type: DType | Array, /) -> FloatInfo:
    """The limits of a floating type, or of the parts of a complex one."""
    info = _core.finfo(_dtype_of(type))
    return FloatInfo(info.bits, info.eps, info.max, -info.max, info.smallest_normal, info.dtype)


def iinfo(type: DType | Array, /) -> IntegerInfo:
    """The limits of an integer type."""
    info = _core.iinfo(_dtype_of(type))
    return IntegerInfo(info.bits, info.max, info.min, _dtype_of(type))


def isdtype(dtype: DType, kind: Kind) -> bool:
    """Whether `dtype` is that type, is of a kind such as "real floating", or matches any entry of a tuple."""
    if isinstance(kind, tuple):
        return any(isdtype(dtype, each) for each in kind)
    if isinstance(kind, DType):
        return dtype == kind
    if kind not in _KINDS:
        raise _core.ValueError(f"isdtype: {kind!r} is no dtype, and none of the kinds {list(_KINDS)}")
    return _core.isdtype(dtype, _KINDS[kind])


def result_type(*arrays_and_dtypes: Array | DType | complex) -> DType:
    """The type that an op on all of these gives."""
    values = [each if isinstance(each, DType) else operand(each) for each in arrays_and_dtypes]
    result = _core.result_type([_dtype_of(each) for each in values if not isinstance(each, NUMBERS)])
    for number in values:
        if isinstance(number, NUMBERS):
            result = _core.add(_core.zeros((), result), number).dtype
    return result


class Info:
    """What `__array_namespace_info__()` returns."""

    def capabilities(self) -> dict[str, Any]:
        """Masks and sizes that depend on data are reported as missing, since they work only outside traces."""
        return {"boolean indexing": False, "data-dependent shapes": False, "max dimensions": None}

    def default_device(self) -> Device:
        return _core.default_device()

    def devices(self) -> tuple[Device, ...]:
        return tuple(Device.all())

    def default_dtypes(self, *, device: Device | None = None) -> dict[str, DType]:
        return {"real floating": _core.f32, "complex floating": _core.c64, "integral": _core.i64, "indexing": _core.i64}

    def dtypes(self, *, device: Device | None = None, kind: Kind | None = None) -> dict[str, DType]:
        """The standard's types by name, which leaves out float16 and bfloat16."""
        return {
            name: dtype
            for dtype, name in DTYPE_NAMES.items()
            if dtype not in (_core.f16, _core.bf16) and (kind is None or isdtype(dtype, kind))
        }


def __array_namespace_info__() -> Info:
    """The devices, types and capabilities of the namespace."""
    return Info()
