"""PyTorch's tensors as weft's inputs: borrowed for one call, or kept as weights for as long as they do not change."""

from __future__ import annotations

import ctypes
import threading
import weakref
from dataclasses import dataclass, field
from typing import Any

import torch

from weft import _core as w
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


@dataclass
class _Copies:
    """The copies of the weights that lie in one storage, by their layouts."""

    version: tuple[int, int]
    is_watched: bool
    by_layout: dict[tuple[Any, ...], Tensor] = field(default_factory=dict)


_copies: weakref.WeakKeyDictionary[torch.UntypedStorage, _Copies] = weakref.WeakKeyDictionary()
_lock = threading.Lock()


def is_worth_keeping(example: torch.Tensor) -> bool:
    return example.ndim >= 2 and isinstance(example.numel(), int) and example.numel() >= _LEAST_KEPT_ELEMENTS


def _can_watch(x: torch.Tensor, storage: torch.UntypedStorage) -> bool:
    """Whether every write goes through PyTorch. NumPy, a file or another process leave a storage not resizable."""
    # The storage has two users, `x` and its Python object. Any other, of it or of `x`, may be a DLPack consumer.
    is_private = x._use_count() == 1 and torch._C._storage_Use_Count(storage._cdata) == 2
    return is_private and storage.resizable() and not storage.is_shared()


def _watch(x: torch.Tensor) -> None:
    """Marks the storage as copy-on-write, which any write clears, even through `.data`, where no version counts it.

    The clone is dropped at once, so that write copies nothing.
    """
    torch._lazy_clone(x.detach())


def _equal_bytes(x: torch.Tensor, copy: Tensor) -> bool:
    x = x.detach().resolve_conj().resolve_neg().contiguous()
    kept = shown(copy)
    return bool(_memcmp(x.const_data_ptr(), kept.const_data_ptr(), x.nbytes) == 0)


def weight(x: torch.Tensor) -> Tensor:
    """A copy of `x`, which is the same one, with its packed form, until `x` changes."""
    storage = x.untyped_storage()
    layout = (x.shape, x.stride(), x.storage_offset(), x.dtype, x.is_conj(), x.is_neg())
    version = (x.const_data_ptr(), 0 if x.is_inference() else x._version)
    with _lock:
        copies = _copies.get(storage)
        if copies is None or (copies.is_watched and not (torch._C._is_cow_tensor(x) and copies.version == version)):
            copies = _copies[storage] = _Copies(version, is_watched=False)
        copy = copies.by_layout.get(layout)
        if copy is not None and copies.is_watched:
            return copy
        if copy is None or not _equal_bytes(x, copy):
            copy = snapshot(x)
        copies.by_layout[layout] = copy
        copies.is_watched = _can_watch(x, storage)
        if copies.is_watched:
            copies.version, copies.by_layout = version, {layout: copy}
            _watch(x)
        return copy
