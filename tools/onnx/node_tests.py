#!/usr/bin/env python3
"""Runs the node tests of the installed package `onnx` through weft, on the device that WEFT_DEVICE names.

Each test passes, is refused as unsupported, gives a wrong answer, or fails in another way. The last two are listed,
and make the exit status 1.
"""

import argparse
import collections
import re
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx

from runner import Crash, Runner, WeftError

TESTS = Path(onnx.__file__).parent / "backend/test/data/node"
REFUSAL = "weft does not support "


def stored(folder, kind, values):
    return {value.name: onnx.numpy_helper.to_array(onnx.load_tensor(folder / f"{kind}_{i}.pb"))
            for i, value in enumerate(values)}


def difference(got, want):
    """What is wrong with `got`, if anything. The tolerances are those of ONNX's own test runner."""
    if (got.dtype, got.shape) != (want.dtype, want.shape):
        return f"is {got.dtype}{list(got.shape)}, not {want.dtype}{list(want.shape)}"
    if "float" not in want.dtype.name:
        wrong = got != want
    else:
        rtol = 2 ** -6 if want.dtype.name == "bfloat16" else 1e-3
        wrong = ~np.isclose(got.astype(np.float64), want.astype(np.float64), rtol, 1e-7, equal_nan=True)
    if wrong.any():
        return f"differs in {wrong.sum()} of {wrong.size} elements, first {got[wrong][0]} for {want[wrong][0]}"
    return None


def with_symbolic_sizes(model, folder):
    """The path of a copy in which every axis of every input has a symbol of its own."""
    for value in model.graph.input:
        for axis, size in enumerate(value.type.tensor_type.shape.dim):
            size.dim_param = f"{value.name}_{axis}"
    path = Path(folder, "model.onnx")
    onnx.save(model, path)
    return path


def outcome(runner, test, scratch):
    """A verdict and its reason. Given a `scratch` folder, it makes the sizes symbolic."""
    try:
        model = onnx.load(test / "model.onnx")
        runner.load(with_symbolic_sizes(model, scratch) if scratch else test / "model.onnx")
        graph = model.graph
        for data in sorted(test.glob("test_data_set_*")):
            got = runner.run(stored(data, "input", graph.input))
            for name, want in stored(data, "output", graph.output).items():
                if fault := difference(got[name], want):
                    return "wrong", f"{name} {fault}"
    except (WeftError, Crash) as error:
        _, refusal, lacking = str(error).partition(REFUSAL)
        return ("refused", lacking) if refusal else ("failed", str(error))
    return "passed", ""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runner", help="the program onnx_runner")
    parser.add_argument("pattern", nargs="?", default="", help="runs only the tests whose names match")
    parser.add_argument("--refusals", action="store_true", help="also counts the reasons for refusing")
    parser.add_argument("--symbolic", action="store_true", help="makes every size of every input a dim_param")
    options = parser.parse_args()

    runner = Runner(options.runner)
    scratch = tempfile.TemporaryDirectory()
    verdicts, refusals = collections.Counter(), collections.Counter()
    for test in sorted(test for test in TESTS.iterdir() if re.search(options.pattern, test.name)):
        verdict, reason = outcome(runner, test, scratch.name if options.symbolic else None)
        verdicts[verdict] += 1
        if verdict == "refused":
            refusals[reason] += 1
        elif verdict != "passed":
            print(f"{verdict}: {test.name}: {reason}", flush=True)
    for reason, count in refusals.most_common() if options.refusals else []:
        print(f"{count:4} refused: {reason}")
    print(f"onnx {onnx.__version__}: {verdicts.total()} tests:",
          ", ".join(f"{verdicts[verdict]} {verdict}" for verdict in ("passed", "refused", "wrong", "failed")))
    return 1 if verdicts["wrong"] or verdicts["failed"] else 0


if __name__ == "__main__":
    sys.exit(main())
