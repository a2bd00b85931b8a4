#!/usr/bin/env python3
"""Prints python/weft/_core.pyi, from the weft._core that it imports. It needs nanobind."""

import importlib
import re

from nanobind.stubgen import StubGen

HEADER = """\
# Written by tools/python/make_core_stub.py.
# ruff: noqa
# mypy: disable-error-code="overload-overlap, overload-cannot-match, override, misc"
import builtins
"""
CORRECTIONS = (
    # The module's own errors hide the built-in ones that they derive from, and the method numpy hides that package.
    (r"\(Error, (\w+)\)", r"(Error, builtins.\1)"),
    (r"import numpy\.typing", "from numpy.typing import NDArray"),
    (r"numpy\.typing\.NDArray", "NDArray"),
    # What C++ handles as a plain object may be anything.
    (r"-> object:", "-> Any:"),
    (r"(\*args|\*\*kwargs)(?=[,)])", r"\1: Any"),
)


def stub() -> str:
    core = importlib.import_module("weft._core")
    generator = StubGen(core, include_private=True)  # It takes `bool_` for private.
    generator.put(core)
    text: str = generator.get()
    for pattern, replacement in CORRECTIONS:
        text = re.sub(pattern, replacement, text)
    return HEADER + text


if __name__ == "__main__":
    print(stub(), end="")
