"""PyTorch's tensors as weft's inputs: borrowed for one call, or kept as weights for as long as they do not change."""

from __future__ import annotations

import ctypes
import weakref
from typing import Any

import torch

from weft import _core as w
from weft.torch._layout import memory_order
from weft.torch._table import Tensor

_memcmp = ctypes.CDLL(None).memcmp
_memcmp.argtypes = (ctypes.c_void_p, ctypes.c_void_p, ctypes.c_size_t)

# weft packs matrices, and a copy is only worth its check if it spares that.
_LEAST_KEPT_ELEMENTS = 1024


def borrowed(x: torch.Tensor | None) -> Tensor:
    """Shows the memory of `x`. PyTorch passes None for the empty tensors that order its effects."""
    if x is None:
        return w.zeros((0,), w.f32)
    if x.is_conj() or x.is_neg():
        x = x.resolve_conj().resolve_neg()
    return w.from_dlpack(torch._C._to_dlpack(x))


def shown(x: Tensor) -> torch.Tensor:
    """Shows the memory of `x`, which must not be written."""
    return torch._C._from_dlpack(x.__dlpack__(max_version=(1, 0), copy=False))


def snapshot(x: torch.Tensor) -> Tensor:
    """A copy of `x` as it is now."""
    return w.tensor(x.detach().resolve_conj().resolve_neg().contiguous())


# For each storage, by their layouts, the copies of its weights and the bytes that those were made from.
_copies: weakref.WeakKeyDictionary[torch.UntypedStorage, dict[Any, tuple[Tensor, torch.Tensor]]]
_copies = weakref.WeakKeyDictionary()


def is_worth_keeping(example: torch.Tensor) -> bool:
    return example.ndim >= 2 and isinstance(example.numel(), int) and example.numel() >= _LEAST_KEPT_ELEMENTS


def weight(x: torch.Tensor) -> Tensor:
    """A copy of `x`, which is the same one, with its packed form, until `x` changes.

    Only the bytes show every change. No version counts a write through `.data` or NumPy, and a storage that is
    marked as copy-on-write, which would, breaks when it is resized.
    """
    copies = _copies.setdefault(x.untyped_storage(), {})
    layout = (x.shape, x.stride(), x.storage_offset(), x.dtype, x.is_conj(), x.is_neg())
    x = x.resolve_conj().resolve_neg()
    now = x if x.is_contiguous() else x.detach().permute(memory_order(x)).contiguous()
    kept = copies.get(layout)
    if kept is None or _memcmp(now.const_data_ptr(), kept[1].const_data_ptr(), now.nbytes) != 0:
        copy = snapshot(x)
        kept = copies[layout] = copy, shown(copy) if now is x else now.clone()
    return kept[0]
