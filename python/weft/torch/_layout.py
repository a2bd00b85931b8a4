"""Strides and aliases. weft's tensors have neither, so they are read off PyTorch's stand-ins."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import sympy
import torch
from torch.fx import Node
from torch.multiprocessing.reductions import StorageWeakRef


def hint(size: int | torch.SymInt) -> int:
    """The value that a size had when the graph was traced. One that depends on data counts as large."""
    value = size.node.hint if isinstance(size, torch.SymInt) else size
    return 2**30 if value is None else int(value)


def memory_order(example: torch.Tensor) -> list[int]:
    """The axes from the outermost in memory to the innermost. Those of length 1 stay where they are."""
    long = [axis for axis, size in enumerate(example.shape) if hint(size) > 1]
    ordered = iter(sorted(long, key=lambda axis: -hint(example.stride(axis))))
    return [next(ordered) if axis in long else axis for axis in range(example.ndim)]


def is_dense(shape: Sequence[int], strides: Sequence[int], order: Sequence[int]) -> bool:
    """Whether the elements follow one another in that order of the axes."""
    expected = 1
    for axis in reversed(order):
        if shape[axis] != 1 and strides[axis] != expected:
            return 0 in shape
        expected *= shape[axis]
    return True


def dense_order(example: torch.Tensor) -> list[int] | None:
    """memory_order, or None if the tensor has gaps or overlaps."""
    order = memory_order(example)
    return order if is_dense([*map(hint, example.shape)], [*map(hint, example.stride())], order) else None


def _shows(view: Any, base: Any) -> bool:
    return (
        isinstance(base, torch.Tensor)
        and view.layout == base.layout == torch.strided
        and (view.dtype, view.is_conj(), view.is_neg()) == (base.dtype, base.is_conj(), base.is_neg())
        and StorageWeakRef(view.untyped_storage()) == StorageWeakRef(base.untyped_storage())
    )


def base_of(node: Node) -> Node:
    """The node whose memory a view shows, or else the node itself."""
    while node.op == "call_function" and node.args and isinstance(source := node.args[0], Node):
        # A split gives a list of views, of which the node picks one.
        while isinstance(source.meta.get("val"), list | tuple) and getattr(source.target, "is_view", False):
            source = source.args[0]
        if not _shows(node.meta["val"], source.meta.get("val")):
            break
        node = source
    return node


def expression_of(number: Any) -> Any:
    return number.node.expr if isinstance(number, torch.SymInt) else number


def evaluated(expression: Any, symbols: Mapping[sympy.Expr, sympy.Integer]) -> int:
    return expression if isinstance(expression, int) else int(expression.xreplace(symbols))
