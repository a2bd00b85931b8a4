"""Results whose size depends on data. They evaluate that size at once, so no traced function can have them."""

from __future__ import annotations

from typing import Any

from weft import _core


def repeated_positions(counts: _core.Tensor, op: str) -> _core.Tensor:
    """Each position of the vector `counts`, as many times as it says."""
    counts = counts.to(_core.i64)
    try:
        total = int(_core.sum(counts).item())
    except _core.TraceError:
        raise _core.TraceError(
            f"{op}: the size of the result depends on data, which a traced function cannot know; use where() instead"
        ) from None
    return _core.searchsorted(_core.cumsum(counts, 0), _core.arange(total), side=_core.SearchSide.right)


def nonzero(x: _core.Tensor, op: str) -> list[_core.Tensor]:
    """For each axis, the positions along it of the elements that are not zero."""
    flat = repeated_positions(_core.flatten(x.to(_core.bool_)), op)
    positions = []
    for size in reversed(x.shape[1:]):
        divisor = _core.maximum(size, 1)
        positions.append(flat % divisor)
        flat = flat // divisor
    return [flat, *reversed(positions)]


def is_mask(index: Any) -> bool:
    return isinstance(index, _core.Tensor) and index.dtype == _core.bool_


def _check(mask: _core.Tensor, x: _core.Tensor, axis: int) -> None:
    """The standard lets a mask's axis be empty where the array's is not."""
    sizes = x.shape[axis : axis + mask.ndim]
    if len(sizes) < mask.ndim or any(ours not in (theirs, 0) for ours, theirs in zip(mask.shape, sizes, strict=True)):
        raise _core.IndexError(f"a mask of shape {mask.shape} does not fit axis {axis} of the shape {x.shape}")


def fill(x: _core.Tensor, mask: _core.Tensor, value: _core.Tensor) -> _core.Tensor:
    """`x` with one value wherever `mask` holds. No size depends on data, so this can be traced."""
    _check(mask, x, 0)
    if mask.shape != x.shape[: mask.ndim]:
        return x  # The mask is empty.
    return _core.where(mask[(..., *[None] * (x.ndim - mask.ndim))], value, x)


def without_masks(x: _core.Tensor, indices: tuple[Any, ...]) -> tuple[_core.Tensor, tuple[Any, ...]]:
    """The same selection with positions in place of each mask. For one of rank 0, `x` gets a new first axis."""
    if not any(map(is_mask, indices)):
        return x, indices
    if len(indices) == 1 and indices[0].ndim == 0:
        x, indices = x[None], (indices[0][None],)
    widths = [each.ndim if is_mask(each) else int(each is not None and each is not ...) for each in indices]
    expanded: list[Any] = []
    axis = 0
    for index, width in zip(indices, widths, strict=True):
        if is_mask(index):
            if index.ndim == 0:
                raise _core.IndexError("a mask of rank 0 must be the only index")
            _check(index, x, axis)
            expanded += nonzero(index, "a boolean index")
        else:
            expanded.append(index)
        axis += x.ndim - sum(widths) if index is ... else width
    return x, tuple(expanded)
