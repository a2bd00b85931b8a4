"""Keeps attention whole. PyTorch would take apart each form for which it has no fused kernel on the CPU."""

from __future__ import annotations

from typing import Any

import torch
from torch.fx import GraphModule

from weft.torch._translate import all_nodes

_scaled_dot_product = torch.nn.functional.scaled_dot_product_attention

# They exist only in graphs, so they need shapes and a gradient, and no kernel.
_library = torch.library.Library("weft", "DEF")
_OPERANDS = "Tensor query, Tensor key, Tensor value, Tensor? mask, bool causal, float? scale"
_library.define(f"attention({_OPERANDS}) -> Tensor")
_library.define(f"attention_backward(Tensor cotangent, {_OPERANDS}, bool for_mask) -> Tensor[]")


@torch.library.register_fake("weft::attention", lib=_library)
def _result(query: Any, key: Any, value: Any, mask: Any, causal: bool, scale: float | None) -> torch.Tensor:
    # The views that follow rely on PyTorch's own strides.
    groups = min(query.ndim, key.ndim) > 2 and query.shape[-3] != 1 and query.shape[-3] != key.shape[-3]
    like = _scaled_dot_product(query, key, value, mask, is_causal=causal, enable_gqa=bool(groups))
    return like.new_empty_strided(like.shape, like.stride())


@torch.library.register_fake("weft::attention_backward", lib=_library)
def _gradients(cotangent: Any, query: Any, key: Any, value: Any, mask: Any, *options: Any) -> list[torch.Tensor]:
    return [torch.empty_like(x) for x in (query, key, value, mask)[: 4 if options[-1] else 3]]


def _save(ctx: Any, inputs: tuple[Any, ...], output: torch.Tensor) -> None:
    ctx.save_for_backward(*inputs[:4])
    ctx.options = inputs[4:]


def _backward(ctx: Any, cotangent: torch.Tensor) -> tuple[Any, ...]:
    for_mask = len(ctx.needs_input_grad) > 3 and ctx.needs_input_grad[3]
    results = torch.ops.weft.attention_backward(cotangent, *ctx.saved_tensors, *ctx.options, for_mask)
    return (*results, None, None, None)[:6]


torch.library.register_autograd("weft::attention", _backward, setup_context=_save, lib=_library)


def whole_attention(
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attn_mask: torch.Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> torch.Tensor:
    """scaled_dot_product_attention as one op, unless dropout, autocast or a torch.func transform must see inside."""
    if dropout_p != 0 or torch.is_autocast_enabled("cpu") or torch._C._are_functorch_transforms_active():
        return _scaled_dot_product(
            query, key, value, attn_mask, dropout_p, is_causal, scale=scale, enable_gqa=enable_gqa
        )
    return torch.ops.weft.attention(query, key, value, attn_mask, bool(is_causal), scale)


def claim_attention(module: GraphModule) -> None:
    """Rewrites a graph of Dynamo's, in place."""
    for node in list(all_nodes(module)):
        if node.op == "call_function" and node.target is _scaled_dot_product:
            node.target = whole_attention
            node.graph.owning_module.recompile()
