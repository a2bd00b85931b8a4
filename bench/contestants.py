"""Runs a contestant in a process of its own, by the protocol in README.md."""

import json
import os
import signal
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from peer import NO_SUCH_CASE


def _environment(**more):
    env = dict(os.environ, CUDA_CACHE_DISABLE="1", PYTHONDONTWRITEBYTECODE="1", **more)
    if len(os.sched_getaffinity(0)) == 1:
        env.update(OMP_NUM_THREADS="1", MKL_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    # These two pin OpenBLAS to slow kernels.
    env.pop("OPENBLAS_CORETYPE", None)
    env.pop("OPENBLAS_L2_SIZE", None)
    return env


def _failure(command, errors):
    return RuntimeError(f"{' '.join(map(str, command))} failed:\n{errors[-1500:]}")


@contextmanager
def one_core():
    """Every process that starts meanwhile sees one core, and sizes its thread pool by that."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(cores)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


def run_program(command):
    """Runs a C++ program on an empty disk cache. Returns its figures, or None where it lacks the case."""
    with tempfile.TemporaryDirectory() as cache:
        done = subprocess.run(command, env=_environment(WEFT_CACHE_DIR=cache), text=True, capture_output=True)
    if done.returncode == NO_SUCH_CASE:
        return None
    if done.returncode:
        raise _failure(command, done.stderr)
    return json.loads(done.stdout.strip().rpartition("\n")[2])


class Peer:
    """Compiles once and stays for every round. Between its turns it is stopped, so none of its threads can spin."""

    def __init__(self, who, *arguments):
        python = os.environ.get("JAX_PYTHON" if who.startswith("jax") else "TORCH_PYTHON", sys.executable)
        self.command = [python, Path(__file__).with_name("peer.py"), who, *arguments]

    def __enter__(self):
        self.errors = tempfile.TemporaryFile("w+")
        self.process = subprocess.Popen(self.command, env=_environment(), text=True, stdin=subprocess.PIPE,
                                        stdout=subprocess.PIPE, stderr=self.errors)
        return self

    def __exit__(self, *_):
        self.process.send_signal(signal.SIGCONT)
        self.process.communicate()
        self.errors.close()

    def start(self):
        """Waits for its first call, and says whether it has the case."""
        return self._await("ready") is not None

    def time(self):
        self.process.send_signal(signal.SIGCONT)
        print(file=self.process.stdin, flush=True)
        return json.loads(self._await("{"))

    def _await(self, start):
        for line in self.process.stdout:
            if line.startswith(start):
                self.process.send_signal(signal.SIGSTOP)
                return line
        if self.process.wait() == NO_SUCH_CASE:
            return None
        self.errors.seek(0)
        raise _failure(self.command, self.errors.read())
