"""Options that the standard spells as strings and C++ as enums."""

from __future__ import annotations

from enum import Enum
from typing import TypeVar

from weft import _core

Option = TypeVar("Option", bound=Enum)


def choice(options: type[Option], name: str, parameter: str) -> Option:
    if name not in options.__members__:
        raise _core.ValueError(f"{parameter} is {name!r}, but must be one of {list(options.__members__)}")
    return options[name]
