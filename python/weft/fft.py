"""The standard's extension for discrete Fourier transforms. Any length takes O(n log n)."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Literal, Protocol, TypeAlias

from weft import _core
from weft._array import Array, Size, operand, placed, tensor_of
from weft._core import Device, DType
from weft._options import choice

Norm: TypeAlias = Literal["backward", "ortho", "forward"]


class _AlongOne(Protocol):
    def __call__(self, x: Array, /, *, n: Size | None = None, axis: int = -1, norm: Norm = "backward") -> Array: ...


class _AlongSeveral(Protocol):
    def __call__(
        self, x: Array, /, *, s: Sequence[Size] | None = None, axes: Sequence[int] | None = None, norm: Norm = ...
    ) -> Array: ...


def _along_one(op: Callable[..., _core.Tensor]) -> _AlongOne:
    def transform(x: Array, /, *, n: Size | None = None, axis: int = -1, norm: Norm = "backward") -> Array:
        """The transform along `axis`, of a signal that is cut or padded with zeros to the length `n`."""
        return Array(op(tensor_of(x), n=n, axis=axis, norm=choice(_core.FftNorm, norm, "norm")))

    transform.__name__ = transform.__qualname__ = op.__name__
    return transform


def _along_several(op: Callable[..., _core.Tensor]) -> _AlongSeveral:
    def transform(
        x: Array, /, *, s: Sequence[Size] | None = None, axes: Sequence[int] | None = None, norm: Norm = "backward"
    ) -> Array:
        """The transform along `axes`, of a signal that is cut or padded with zeros to the lengths `s`."""
        return Array(op(tensor_of(x), s=tuple(s or ()), axes=axes, norm=choice(_core.FftNorm, norm, "norm")))

    transform.__name__ = transform.__qualname__ = op.__name__
    return transform


fft = _along_one(_core.fft)
ifft = _along_one(_core.ifft)
rfft = _along_one(_core.rfft)
irfft = _along_one(_core.irfft)
hfft = _along_one(_core.hfft)
ihfft = _along_one(_core.ihfft)
fftn = _along_several(_core.fftn)
ifftn = _along_several(_core.ifftn)
rfftn = _along_several(_core.rfftn)
irfftn = _along_several(_core.irfftn)


def fftfreq(n: Size, /, *, d: float = 1.0, dtype: DType | None = None, device: Device | None = None) -> Array:
    """The frequency of each bin of an fft of `n` samples that lie `d` apart."""
    return placed(_core.fftfreq(n, operand(d), dtype), device)


def rfftfreq(n: Size, /, *, d: float = 1.0, dtype: DType | None = None, device: Device | None = None) -> Array:
    """The same for the n // 2 + 1 bins of an rfft."""
    return placed(_core.rfftfreq(n, operand(d), dtype), device)


def fftshift(x: Array, /, *, axes: int | Sequence[int] | None = None) -> Array:
    """Moves the zero frequency to the centre of these axes, by default all."""
    return Array(_core.fftshift(tensor_of(x)) if axes is None else _core.fftshift(tensor_of(x), axes))


def ifftshift(x: Array, /, *, axes: int | Sequence[int] | None = None) -> Array:
    """The inverse of fftshift()."""
    return Array(_core.ifftshift(tensor_of(x)) if axes is None else _core.ifftshift(tensor_of(x), axes))
