#!/usr/bin/env python3
"""Compares weft with ONNX Runtime on whole models, each at several sizes, and races the two.

It exports the models that the folder lacks. The exit status is 1 if a result differs by more than 1e-4, or if a model
compiles more than once.
"""

import argparse
import os
import statistics
import subprocess
import sys
import time
import warnings
from pathlib import Path

import numpy as np
import onnxruntime

from runner import Runner

TOLERANCE = 1e-4
ROUNDS = 3
rng = np.random.default_rng(0)


def tokens(batch, length):
    mask = np.arange(length) < rng.integers(length // 2 + 1, length + 1, (batch, 1))
    return dict(input_ids=rng.integers(1000, 30000, (batch, length)), attention_mask=mask.astype(np.int64),
                token_type_ids=np.zeros((batch, length), np.int64))


def images(batch, height=224, width=224):
    return dict(x=rng.standard_normal((batch, 3, height, width), np.float32))


def series(batch, length):
    return dict(x=rng.standard_normal((batch, length, 64), np.float32))


def download_minilm(path, _):
    download = Path(__file__).parents[2] / "samples/common/download"
    (path.parent / "onnx").mkdir(exist_ok=True)
    subprocess.run([download, "Xenova/all-MiniLM-L6-v2", path.parent, "onnx/model.onnx"], check=True)
    (path.parent / "onnx/model.onnx").rename(path)


def exported(name, example, axes, script=False):
    def export(path, dynamo):
        import networks
        import torch

        torch.manual_seed(0)
        network = getattr(networks, name)().eval()
        sizes = dict(dynamic_shapes=(axes,)) if dynamo else dict(dynamic_axes={"x": axes})
        with warnings.catch_warnings(action="ignore"):
            torch.onnx.export(torch.jit.script(network) if script else network, (torch.from_numpy(example["x"]),), path,
                              input_names=["x"], output_names=["y"], dynamo=dynamo, verbose=False, **sizes)

    return export


# For each model: what makes its file, what makes its inputs, and their sizes. The race takes the first two.
MODELS = dict(
    minilm=(download_minilm, tokens, [(1, 128), (8, 32), (1, 1), (3, 17), (2, 512)]),
    vit=(exported("VisionTransformer", images(2), {0: "batch"}), images, [(1,), (4,), (3,)]),
    resnet18=(exported("resnet18", images(2), {0: "batch"}), images, [(1,), (8,), (3,)]),
    state_space=(exported("StateSpace", series(2, 5), {0: "batch", 1: "length"}, script=True), series,
                 [(1, 2048), (8, 512), (1, 1), (3, 17)]),
    recurrent=(exported("Recurrent", series(1, 5), {0: "batch", 1: "length"}), series,
               [(1, 256), (16, 64), (1, 1), (3, 17)]),
)


def median_seconds(timed, budget):
    times = []
    while len(times) < 3 or sum(times) < budget:
        times.append(timed())
    return statistics.median(times)


def race(runner, session, inputs, budget):
    def time_session():
        start = time.perf_counter()
        session.run(None, inputs)
        return time.perf_counter() - start

    def take_turns():
        theirs = median_seconds(time_session, budget)
        time.sleep(0.2)  # Its threads spin for a while after a run.
        return theirs, median_seconds(runner.time, budget)

    theirs, ours = map(statistics.median, zip(*(take_turns() for _ in range(ROUNDS))))
    return f", weft {ours * 1e3:.2f} ms, ONNX Runtime {theirs * 1e3:.2f} ms, lead {theirs / ours:.2f}"


def compare(name, runner, options):
    """Prints a line for each size, and returns whether all is well."""
    make, make_inputs, sizes = MODELS[name]
    path = options.folder / f"{name}.onnx"
    if not path.exists():
        make(path, options.dynamo)
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = len(os.sched_getaffinity(0))
    session = onnxruntime.InferenceSession(path, settings)
    runner.load(path)
    errors = []
    for size in sizes[:2] if options.race else sizes:
        inputs = make_inputs(*size)
        got = runner.run(inputs)
        wanted = zip(session.get_outputs(), session.run(None, inputs))
        errors.append(np.max([np.abs(got[output.name] - want).max() if got[output.name].shape == want.shape else np.inf
                              for output, want in wanted]))
        times = race(runner, session, inputs, options.race) if options.race else ""
        print(f"{name} {list(size)}: largest difference {errors[-1]:.1e}, compiles so far {runner.compiles}{times}",
              flush=True)
    return np.max(errors) <= TOLERANCE and runner.compiles <= 1


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runner", help="the program onnx_runner")
    parser.add_argument("folder", type=Path, help="keeps the models")
    parser.add_argument("models", nargs="*", metavar="model", default=list(MODELS), help=f"of {', '.join(MODELS)}")
    parser.add_argument("--race", type=float, metavar="SECONDS", help="times each side for so long in each of three rounds")
    parser.add_argument("--dynamo", action="store_true", help="exports through torch.export, which needs onnxscript")
    options = parser.parse_args()
    if unknown := set(options.models) - set(MODELS):
        parser.error(f"there is no model {min(unknown)}")
    options.folder.mkdir(parents=True, exist_ok=True)
    runner = Runner(options.runner)
    return 0 if all([compare(name, runner, options) for name in options.models]) else 1


if __name__ == "__main__":
    sys.exit(main())
