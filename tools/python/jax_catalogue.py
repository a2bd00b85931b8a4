#!/usr/bin/env python3
"""Runs JAX's own catalogue of primitive test cases through weft.jax.jit, and counts the outcomes by primitive.

It needs weft, JAX and absl-py. JAX's answers cost a compile each, so they are kept on disk. The exit status is 1 if
any case is wrong, and a case that raises anything but weft's refusal counts as wrong.
"""

from __future__ import annotations

import argparse
import collections
import pickle
import re
import sqlite3
import sys
import warnings
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax_agreement import disagreement

import weft.jax

OUTCOMES = ("pass", "refused", "wrong")


def as_arrays(tree: Any) -> list[np.ndarray]:
    """The leaves in NumPy, with a typed random key as its bits."""
    leaves = jax.tree.leaves(tree)
    is_key = [isinstance(x, jax.Array) and jax.dtypes.issubdtype(x.dtype, jax.dtypes.prng_key) for x in leaves]
    return [np.asarray(jax.random.key_data(x) if key else x) for x, key in zip(leaves, is_key, strict=True)]


class Answers:
    """JAX's results, each computed once."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        bits = 64 if jax.config.jax_enable_x64 else 32
        self._table = sqlite3.connect(folder / f"jax-{jax.__version__}-x{bits}.sqlite", isolation_level=None)
        self._table.execute("pragma synchronous = off")
        self._table.execute("create table if not exists answers (name text primary key, answer blob)")

    def of(self, name: str, case: Any, arguments: Sequence[Any]) -> list[np.ndarray] | str:
        """The results, or the message of the error that JAX raised."""
        for (stored,) in self._table.execute("select answer from answers where name = ?", (name,)):
            return pickle.loads(stored)
        answer: list[np.ndarray] | str
        try:
            answer = as_arrays(jax.jit(lambda *dynamic: case.dyn_fun(*dynamic))(*arguments))
        except Exception as error:
            answer = repr(error)
        self._table.execute("insert or replace into answers values (?, ?)", (name, pickle.dumps(answer)))
        return answer


def catalogue() -> dict[str, Any]:
    """The cases that JAX implements on the CPU, by distinct names."""
    sys.argv = sys.argv[:1]  # The import reads the command line.
    np.random.seed(0)  # It also draws some arguments.
    from jax._src.internal_test_util import test_harnesses

    cases: dict[str, Any] = {}
    for case in test_harnesses.all_harnesses:
        if case.filter("cpu"):
            name = re.sub(r"0x[0-9a-f]+", "", case.fullname)
            while name in cases:
                name += "_"
            cases[name] = case
    return cases


def outcome(case: Any, arguments: Sequence[Any], expected: list[np.ndarray]) -> tuple[str, str]:
    """One of OUTCOMES, and its reason."""
    try:
        actual = as_arrays(weft.jax.jit(lambda *dynamic: case.dyn_fun(*dynamic))(*arguments))
    except weft.jax.UnsupportedError as error:
        return "refused", " ".join(str(error).split())
    except Exception as error:
        return "wrong", repr(error)
    reason = disagreement(case.group_name, case.params, as_arrays(arguments), actual, expected)
    return ("wrong", reason) if reason else ("pass", "")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="a regular expression for the start of a case's name")
    parser.add_argument("--sample", type=int, help="run at most so many cases of each primitive, evenly spread")
    parser.add_argument("--x32", action="store_true", help="leave JAX's 64-bit types off, and their cases out")
    parser.add_argument("--cache", type=Path, default=Path.home() / ".cache" / "weft-jax-catalogue")
    options = parser.parse_args()
    jax.config.update("jax_enable_x64", not options.x32)
    jax.config.update("jax_platforms", "cpu")
    jax.config.update("jax_disable_most_optimizations", True)
    warnings.simplefilter("ignore")

    groups = collections.defaultdict(list)
    for name, case in catalogue().items():
        if re.match(options.pattern, name):
            groups[case.group_name].append((name, case))
    answers = Answers(options.cache)
    counts: dict[str, collections.Counter[str]] = collections.defaultdict(collections.Counter)
    for group, cases in sorted(groups.items()):
        count = min(options.sample or len(cases), len(cases))
        for name, case in (cases[i * len(cases) // count] for i in range(count)):
            arguments = case.dyn_args_maker(np.random.RandomState(zlib.crc32(name.encode())))
            expected = answers.of(name, case, arguments)
            if isinstance(expected, str):
                print(f"left out, since JAX fails: {name}: {expected[:200]}", flush=True)
            else:
                result, reason = outcome(case, arguments, expected)
                counts[group][result] += 1
                if result != "pass":
                    print(f"{result}: {name}: {reason[:400]}", flush=True)
        jax.clear_caches()

    counts["all"] = sum(counts.values(), collections.Counter())
    print(f"{'primitive':32}" + "".join(f"{result:>9}" for result in OUTCOMES))
    for group, tally in counts.items():
        print(f"{group:32}" + "".join(f"{tally[result]:9}" for result in OUTCOMES))
    return 1 if counts["all"]["wrong"] else 0


if __name__ == "__main__":
    sys.exit(main())
