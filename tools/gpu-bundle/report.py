"""Tests and races weft on a GPU that is lent for minutes. docs/gpu.md describes it.

Compiling takes far longer than running, so all that compiles runs side by side, and only the timings take turns.
"""

import argparse
import os
import string
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import results
from contestants import Peer
from trials import Trial, error

HERE = Path(__file__).parent.parent
CORES = len(os.sched_getaffinity(0))
# The most telling first. Long serial loops are cut short, since JAX launches kernels for each of their steps.
SPECS = """
    bias_gelu@large softmax@large layer_norm@large assoc_cumsum@large scan_pendulums vmap_kalman assoc_linear
    scatter_sum scatter_amax assoc_matmul vit resnet18 gpt2_decode joiner tiny_call scan_lstm grad_lstm scan_mamba
    scan_ema:steps=5000 scan_kalman:steps=2000 scan_hmm:steps=2000 scan_biquads:steps=5000 scan_returns:steps=2000
    scan_lorenz:steps=2000 scan_viterbi:steps=2000 scan_kalman6:steps=1000 scan_states:steps=2000
    grad_kalman:steps=1000 length_sweep:longest=8 large_solve large_cholesky large_qr grad_gaussian_process
    batch_solve batch_cholesky batch_qr batch_eigh batch_svd batch_eig batch_expm large_expm large_eigh large_svd
    large_eig large_lstsq fft_long fft_prime fft_batch fft_filter fft_spectrogram fft_split_step
""".split()


@dataclass
class Suite:
    name: str
    program: str
    arguments: list[str] = field(default_factory=list)
    settings: dict[str, str] = field(default_factory=dict)


def sweep(name: str, title: str) -> Iterator[Suite]:
    """A test of every op case, shared out by their initials."""
    for letter in string.ascii_lowercase:
        yield Suite(f"{name}-{letter}", "backends_tests", [f"-tc=the default device {title}", f"-sc={letter}*"])


def suites(random_programs: int) -> Iterator[Suite]:
    yield Suite("tour", "tour_tests")
    yield Suite("gpu", "gpu_tests")
    yield Suite("faults", "backends_tests", ["-ts=faults"])
    yield from sweep("symbolic", "agrees*symbolic sizes*")
    for seed in range(1, random_programs, 25):
        seeds = {"WEFT_FUZZ_SEED": str(seed), "WEFT_FUZZ_COUNT": "25"}
        yield Suite(f"random-{seed}", "backends_tests", ["-tc=random programs give*"], seeds)
    yield from sweep("gradients", "gives every gradient*")
    yield from sweep("constant", "agrees*constant sizes*")
    yield from sweep("mapped", "compiles each mapped*")


def bundled(program: str) -> list[str]:
    return ["env", f"WEFT_BUNDLE_PROGRAM={program}", str(HERE / "run")]


def run_suite(suite: Suite, folder: Path, deadline: float) -> str:
    """The log is named by its outcome. A suite that has passed is not run again."""
    if (folder / f"{suite.name}.passed").exists():
        return "passed"
    log = folder / f"{suite.name}.unfinished"
    with log.open("w") as text:
        try:
            status = subprocess.call(
                [*bundled(suite.program), *suite.arguments],
                env={**os.environ, "WEFT_CACHE_DIR": "off", **suite.settings},
                stdout=text,
                stderr=text,
                cwd=folder,
                timeout=deadline - time.monotonic(),
            )
        except subprocess.TimeoutExpired:
            return "unfinished"
    outcome = "failed" if status else "passed"
    log.rename(log.with_suffix(f".{outcome}"))
    return outcome


def test(args: argparse.Namespace, deadline: float) -> bool:
    folder = args.out / "tests"
    folder.mkdir(exist_ok=True)
    chosen = list(suites(args.random))
    with ThreadPoolExecutor(CORES) as pool:
        outcomes = list(pool.map(lambda suite: run_suite(suite, folder, deadline), chosen))
    for outcome in ("failed", "unfinished"):
        print(f"{outcome}:", *(suite.name for suite, its in zip(chosen, outcomes, strict=True) if its == outcome))
    print(f"{outcomes.count('passed')} of {len(chosen)} suites passed; their logs are in {folder}", flush=True)
    return set(outcomes) == {"passed"}


@dataclass
class Entry:
    """One contestant in one trial."""

    trial: Trial
    who: str
    process: Peer
    outputs: Path
    exact: Path
    figures: dict[str, float] = field(default_factory=dict)
    fault: str = ""


@contextmanager
def killed_after(entry: Entry, seconds: float) -> Iterator[None]:
    """A contestant that fails or takes too long loses its entry alone."""
    timer = threading.Timer(seconds, entry.process.process.kill)
    timer.start()
    try:
        yield
    except (RuntimeError, OSError) as fault:
        entry.fault = str(fault) if timer.is_alive() else f"stopped after {seconds:.0f} s"
    finally:
        timer.cancel()


def start(trial: Trial, who: str, folders: tuple[Path, Path], seconds: float, keep: Callable[[Any], Any]) -> Entry:
    inputs, exact = folders
    outputs = exact.parent / f"{who}{trial.variant}"
    process = Peer(who, trial.name, inputs, outputs)
    if who == "weft":
        process.command = [*bundled("weft_bench"), "--turns", trial.name, inputs, outputs]
    entry = Entry(trial, who, keep(process), outputs, exact)
    with killed_after(entry, seconds):
        if process.start():
            entry.figures["error"] = error(outputs, exact)
    return entry


def record(trial: Trial, entries: list[Entry], out: Path) -> bool:
    times = {entry.who: entry.figures for entry in entries if "warm_ms" in entry.figures}
    faults = {entry.who: entry.fault for entry in entries if entry.fault}
    is_right = "weft" in times and times["weft"]["error"] < trial.tolerance
    with results.editing(out / "race.json") as kept:
        kept["trials"][trial.spec] = {"sizes": trial.sizes, "times": times, "faults": faults, "is_right": is_right}
    shown = "  ".join(f"{who} {its['warm_ms']:.4g}" for who, its in times.items())
    verdict = "" if is_right else "WRONG OR MISSING  "
    print(f"{trial.spec:26} {verdict}{shown} ms", *(f"({who} failed)" for who in faults))
    return is_right


def race_together(trials: list[Trial], args: argparse.Namespace, scratch: Path) -> bool:
    with ProcessPoolExecutor(CORES) as makers, ThreadPoolExecutor(CORES) as pool, ExitStack() as stack:
        made = [makers.submit(trial.prepare, scratch / str(i), 0) for i, trial in enumerate(trials)]

        def enter(who: str, i: int) -> Entry:
            return start(trials[i], who, made[i].result(), args.patience, stack.enter_context)

        # The slowest to compile go first.
        order = [*reversed(args.peers), "weft"]
        entries = [each.result() for each in [pool.submit(enter, who, i) for who in order for i in range(len(trials))]]
        verdicts = []
        for trial in trials:
            its = [entry for entry in reversed(entries) if entry.trial is trial]
            for entry in (entry for entry in its if entry.figures):
                with killed_after(entry, args.patience / 5):
                    entry.figures |= entry.process.time()
            if (profile := its[0].outputs / "profile.txt").exists():
                (args.out / "profiles" / f"{trial.spec}.txt").write_text(profile.read_text())
            verdicts.append(record(trial, its, args.out))
        return all(verdicts)


def race(args: argparse.Namespace, deadline: float) -> bool:
    (args.out / "profiles").mkdir(exist_ok=True)
    done = results.load(args.out / "race.json")["trials"]
    left = [Trial.parse(spec) for spec in args.cases or SPECS if not done.get(spec, {}).get("is_right")]
    # Each process holds some hundred MB of the GPU.
    count = 4 * CORES // (len(args.peers) + 1)
    is_right = True
    while left and time.monotonic() < deadline:
        with tempfile.TemporaryDirectory() as scratch:
            os.environ.update(WEFT_CACHE_DIR="off", TORCHINDUCTOR_CACHE_DIR=f"{scratch}/inductor")
            is_right &= race_together(left[:count], args, Path(scratch))
        left = left[count:]
    print("not raced:", *(trial.spec for trial in left))
    return is_right and not left


def main() -> None:
    parser = argparse.ArgumentParser(prog="run report", description=__doc__)
    add = parser.add_argument
    add("cases", nargs="*", help="the race's cases; by default all, at sizes that suit a GPU")
    add("--out", type=Path, default=Path("report"), help="the folder of results; what has passed there is kept")
    add("--test-minutes", type=float, default=3, help="when to stop testing; 0 leaves the tests out")
    add("--race-minutes", type=float, default=5, help="when to start no more cases; 0 leaves the race out")
    add("--random", type=int, default=200, help="how many random programs")
    add("--peers", type=lambda text: text.split(",") if text else [], default="jax,torch,inductor")
    add("--patience", type=float, default=60, help="the seconds that a contestant has for its first calls")
    args = parser.parse_args()
    args.out = args.out.resolve()
    args.out.mkdir(parents=True, exist_ok=True)
    os.environ.setdefault("RACE_SECONDS", "0.15")
    passed = not args.test_minutes or test(args, time.monotonic() + 60 * args.test_minutes)
    raced = not args.race_minutes or race(args, time.monotonic() + 60 * args.race_minutes)
    sys.exit(not (passed and raced))


if __name__ == "__main__":
    main()
