"""Has PyTorch trace again when an input that changes in place overlaps the others in a new way.

AOTAutograd builds the overlaps of the first call into its graph, and leaves them without a guard.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any

import torch
from torch._dynamo.guards import _get_closure_vars, install_guard
from torch._dynamo.source import GlobalStateSource, is_from_global_source, is_from_local_source
from torch.fx import GraphModule, Node


def _span(x: torch.Tensor) -> tuple[int, int]:
    """The bytes of its storage at which `x` starts and ends."""
    last = sum((size - 1) * stride for size, stride in zip(x.shape, x.stride(), strict=True))
    start = x.storage_offset() * x.element_size()
    return start, start + (last + 1) * x.element_size() if x.numel() else start


def _overlaps(inputs: Sequence[torch.Tensor], changed: Collection[int]) -> list[tuple[int, int, int, int]]:
    """Each pair of a changed input and another that it may overlap, and where the two start."""
    storages = [torch._C._storage_address(x) for x in inputs]
    if len(set(storages)) == len(storages):
        return []
    sharing: dict[int, list[int]] = {}
    for position, storage in enumerate(storages):
        sharing.setdefault(storage, []).append(position)
    spans = {each: _span(inputs[each]) for group in sharing.values() if len(group) > 1 for each in group}
    return [
        (a, b, spans[a][0], spans[b][0])
        for a in changed
        for b in sharing[storages[a]]
        if a != b and max(spans[a][0], spans[b][0]) < min(spans[a][1], spans[b][1])
    ]


def _is_users_tensor(node: Node, example: Any) -> bool:
    """Dynamo also makes tensors of its own, as for Python's floats."""
    if not isinstance(example, torch.Tensor) or example.layout != torch.strided:
        return False
    is_reachable = is_from_local_source(node._dynamo_source) or is_from_global_source(node._dynamo_source)
    return is_reachable and not node.meta["grapharg"].pass_arg_as_tensor


def guard_overlaps(module: GraphModule, examples: Sequence[Any]) -> None:
    """For a graph of Dynamo's that AOTAutograd has traced."""
    facts = torch._guards.TracingContext.get().fw_metadata
    if facts is None or not any(each.mutates_data for each in facts.input_info):
        return
    nodes = module.graph.find_nodes(op="placeholder")
    positions = [k for k, x in enumerate(examples) if _is_users_tensor(nodes[k], x)]
    # Inputs that overlap now have been merged into one, and then any may be the one that changes.
    are_merged = len(facts.input_info) != len(examples)
    changed = [k for k, position in enumerate(positions) if are_merged or facts.input_info[position].mutates_data]
    traced = _overlaps([examples[position] for position in positions], changed)
    code = f"overlap_as_traced([{', '.join(nodes[position]._dynamo_source.name for position in positions)}])"
    names = {**_get_closure_vars(), "overlap_as_traced": lambda inputs: _overlaps(inputs, changed) == traced}

    def add(builder: Any, _: Any) -> None:
        builder.add_python_lambda_leaf_guard_to_root([code], ["the inputs overlap in another way"], names)

    install_guard(GlobalStateSource().make_guard(add))
