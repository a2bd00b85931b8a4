"""Trees: nested tuples, named tuples, lists, dicts and dataclasses. Anything else is a leaf."""

from __future__ import annotations

import collections
import copy
import dataclasses
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator
from typing import Any, TypeAlias

from weft import _core
from weft._array import NUMBERS, Array, Borrowed, is_foreign, tensor_of

Branches: TypeAlias = tuple[Collection[Hashable], Collection[Any]]


def branches(node: Any) -> Branches | None:
    """The keys and the children of a node, or None for a leaf."""
    kind = type(node)
    if kind is tuple or kind is list:
        return range(len(node)), node
    if isinstance(node, dict):
        return tuple(node), node.values()
    if isinstance(node, tuple) and hasattr(kind, "_fields"):
        return kind._fields, node
    if hasattr(kind, "__dataclass_fields__"):
        names = tuple(getattr(node, "__dict__", None) or (field.name for field in dataclasses.fields(node)))
        return names, [getattr(node, name) for name in names]
    return None


def attributes(node: dict[Any, Any]) -> dict[str, Any]:
    """What an instance of a subclass of dict holds beside its items. A copy with other children keeps that."""
    if isinstance(node, collections.defaultdict):
        return {"default_factory": node.default_factory, **_namespace(node)}
    return {name: value for name, value in _namespace(node).items() if name not in node}


def _namespace(node: Any) -> dict[str, Any]:
    return vars(node) if type(node).__dictoffset__ else {}


def with_children(node: Any, keys: Iterable[Any], children: list[Any]) -> Any:
    kind = type(node)
    if kind is tuple or kind is list:
        return kind(children)
    if kind is dict:
        return dict(zip(keys, children, strict=True))
    if isinstance(node, tuple):
        return kind._make(children)
    result = copy.copy(node)
    if _namespace(node) is node:
        object.__setattr__(result, "__dict__", result)
    for key, child in zip(keys, children, strict=True):
        if isinstance(node, dict):
            result[key] = child
        if not isinstance(node, dict) or key in _namespace(node):  # Some dicts show their items as attributes too.
            object.__setattr__(result, key, child)
    return result


def map_leaves(function: Callable[[Any], Any], tree: Any) -> Any:
    parts = branches(tree)
    if parts is None:
        return function(tree)
    return with_children(tree, parts[0], [map_leaves(function, child) for child in parts[1]])


def _step(node: Any, key: Hashable) -> str:
    return f"[{key!r}]" if isinstance(node, dict) or isinstance(key, int) else f".{key}"


def matching_branches(template: Any, tree: Any, path: str) -> Branches:
    """The branches of `tree`, which must have the keys of `template`."""
    ours, theirs = branches(template), branches(tree)
    if ours is None or theirs is None or set(ours[0]) != set(theirs[0]):
        raise _core.TypeError(f"{path} is {_describe(tree)}, but should be {_describe(template)}")
    return theirs


def matched(template: Any, tree: Any, path: str) -> Iterator[tuple[str, Any, Any]]:
    """Each leaf of `template`, with its path and with what `tree` has there. The order of a dict does not matter."""
    ours = branches(template)
    if ours is None:
        yield path, template, tree
        return
    others = dict(zip(*matching_branches(template, tree, path), strict=True))
    for key, child in zip(*ours, strict=True):
        yield from matched(child, others[key], path + _step(template, key))


def _describe(node: Any) -> str:
    parts = branches(node)
    if parts is None:
        return "an array" if is_value(node) else repr(node)
    keys = parts[0]
    return f"a {type(node).__name__} " + (f"of {len(keys)}" if isinstance(keys, range) else f"with {list(keys)}")


def leaves(tree: Any) -> list[Any]:
    parts = branches(tree)
    return [tree] if parts is None else [leaf for child in parts[1] for leaf in leaves(child)]


def is_value(leaf: Any) -> bool:
    """Whether a loop or a transform takes the leaf as a tensor. Any other, such as None, is passed on as it is."""
    return isinstance(leaf, (Array, *NUMBERS)) or is_foreign(leaf)


def tensors(tree: Any) -> list[_core.Tensor]:
    return [tensor_of(leaf) for leaf in leaves(tree) if is_value(leaf)]


def tensors_like(template: Any, tree: Any, path: str) -> list[_core.Tensor]:
    """The tensors of `tree`, which must have the structure of `template`, in the order of that one's."""
    found = []
    for place, ours, theirs in matched(template, tree, path):
        if is_value(ours) and is_value(theirs):
            found.append(tensor_of(theirs))
        elif is_value(ours) or is_value(theirs) or ours != theirs:
            raise _core.TypeError(f"{place} is {_describe(theirs)}, but should be {_describe(ours)}")
    return found


def with_tensors(template: Any, replacements: Iterable[_core.Tensor]) -> Any:
    rest = iter(replacements)
    return map_leaves(lambda leaf: Array(next(rest)) if is_value(leaf) else leaf, template)


def own_arrays(tree: Any) -> Any:
    """The tree for a traced function, whose assignments to arrays must not leave placeholders with the caller."""
    return map_leaves(lambda leaf: Array(leaf._tensor) if type(leaf) in (Array, Borrowed) else leaf, tree)


def tree_map(function: Callable[..., Any], tree: Any, /, *others: Any) -> Any:
    """The tree of `function(leaf, ...)`, with what each of `others` has in that leaf's place. None stays None."""
    columns = [(found for _, _, found in list(matched(tree, other, "the tree"))) for other in others]

    def apply(leaf: Any) -> Any:
        beside = [next(column) for column in columns]
        return None if leaf is None else function(leaf, *beside)

    return map_leaves(apply, tree)
