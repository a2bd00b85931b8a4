"""The backend of torch.compile."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import torch
from functorch.compile import make_boxed_func, min_cut_rematerialization_partition
from torch._dynamo.backends.common import aot_autograd
from torch.fx import GraphModule

from weft.torch._graph import Graph
from weft.torch._table import decompositions, name_of
from weft.torch._whole import keep_whole


def _describe_repeated_draws(module: GraphModule) -> None:
    """Gives stand-ins to the nodes by which a checkpoint draws the same numbers twice. Their state is a key."""
    with torch._guards.TracingContext.get().fake_mode:
        for node in module.graph.nodes:
            saves = name_of(node.target) == "higher_order::run_and_save_rng_state"
            if saves or name_of(node.target) == "higher_order::run_with_rng_state":
                (op, *args), kwargs = torch.fx.map_arg((node.args[not saves :], node.kwargs), lambda x: x.meta["val"])
                key, result = torch.empty((), dtype=torch.uint64), op(*args, **kwargs)
                node.meta["val"] = (key, result) if saves else result
                for state in [user for user in node.users if user.args[1] == 0] if saves else node.args[:1]:
                    state.meta["val"] = key


def _forward(module: GraphModule, examples: Sequence[Any]) -> Callable[..., Any]:
    """In training the weights change at each step, so they are read where they lie."""
    _describe_repeated_draws(module)
    return make_boxed_func(Graph(module, first_saved=torch._guards.TracingContext.get().fw_metadata.num_forward))


def _backward(module: GraphModule, examples: Sequence[Any]) -> Callable[..., Any]:
    _describe_repeated_draws(module)
    return make_boxed_func(Graph(module))


def _inference(module: GraphModule, examples: Sequence[Any]) -> Callable[..., Any]:
    facts = torch._guards.TracingContext.get().fw_metadata
    weights = set(facts.static_input_indices) - set(facts.mutated_inp_runtime_indices)
    return make_boxed_func(Graph(module, weights))


def backend(module: GraphModule, examples: Sequence[Any]) -> Callable[..., Any]:
    """What `torch.compile(model, backend="weft")` calls for each graph that Dynamo captures."""
    keep_whole(module)
    return aot_autograd(
        fw_compiler=_forward,
        bw_compiler=_backward,
        inference_compiler=_inference,
        partition_fn=min_cut_rematerialization_partition,
        decompositions=decompositions(),
        keep_inference_input_mutations=False,
    )(module, examples)
