"""weft in a whole process: threads, signals, the exit, and other libraries."""

import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from weft import _core as c

ROOT = Path(__file__).resolve().parents[2]
PRELUDE = """
import os, signal, sys, threading, time
from weft import _core as c

def count_to(end):
    '''A loop that no compiler can shorten.'''
    step = lambda s: [s[0] + 1, c.sin(s[1])]
    return c.while_loop(lambda s: s[0] != end, step, [c.tensor(0), c.tensor(1.0)])

def interrupt_soon():
    threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()

signal.signal(signal.SIGINT, signal.default_int_handler)
"""


def output_of(script: str, prelude: str = PRELUDE) -> str:
    command = [sys.executable, "-c", prelude + textwrap.dedent(script)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, check=False)
    assert done.returncode == 0, done.stderr
    assert "Traceback" not in done.stderr
    return done.stdout.strip()


def test_ctrl_c_ends_an_endless_loop_while_other_threads_run() -> None:
    script = """
        for _ in range(2):
            signal.signal(signal.SIGINT, signal.default_int_handler)
            endless = count_to(-1)
            try:
                interrupt_soon()
                c.eval(endless)
            except KeyboardInterrupt:
                print(count_to(3)[0].item())
    """
    assert output_of(script) == "3\n3"


def test_work_goes_on_if_the_handler_raises_nothing() -> None:
    script = """
        def handle(*_):
            handled.append(1)
            if len(handled) == 2:
                raise EOFError
            interrupt_soon()

        handled = []
        signal.signal(signal.SIGINT, handle)
        endless = count_to(-1)
        try:
            interrupt_soon()
            c.eval(endless)
        except EOFError:
            print(len(handled))
    """
    assert output_of(script) == "2"


@pytest.mark.parametrize("effect", ['c.debug_print("once", [])', 'print("once", flush=True)'])
def test_a_handler_that_raises_nothing_repeats_nothing(effect: str) -> None:
    script = f"""
        import numpy as np

        def endless(leaves):
            {effect}
            return count_to(leaves[0]), None

        def keep_interrupting():
            while True:
                time.sleep(0.2)
                os.kill(os.getpid(), signal.SIGINT)

        call = c.jit(endless, c.Captures.live)
        call([np.array(1)])
        signal.signal(signal.SIGINT, lambda *_: None)
        threading.Thread(target=keep_interrupting, daemon=True).start()
        try:
            call([np.array(-1)])
        except KeyboardInterrupt:
            signal.signal(signal.SIGINT, signal.SIG_IGN)
    """
    assert output_of(script) == "once\nonce"


def test_the_interpreter_exits_while_daemon_threads_compute_and_trace() -> None:
    script = """
        import numpy as np

        def record():
            while True:
                c.grad(lambda xs: (time.sleep(0.001), c.sum(xs[0]))[1], [c.from_dlpack(np.ones(2))])

        kept = c.from_dlpack(np.ones(2)), c.jit(lambda leaves: (leaves, object())), c.ones((2,)).__dlpack__()
        kept[1]([1.0])
        for work in (lambda: c.eval(count_to(-1)), record, lambda: c.vmap(lambda _: time.sleep(999), [c.ones((2,))])):
            threading.Thread(target=work, daemon=True).start()
        time.sleep(0.4)
        print("done")
    """
    assert output_of(script) == "done"


def test_threads_share_a_jitted_function_and_borrow_arrays() -> None:
    total = c.jit(lambda leaves: ([c.sum(leaves[0])], None), c.Captures.live)

    def work(value: int) -> list[float]:
        return [total([np.full(8, value + i, "f4")])[0][0].item() for i in range(100)]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(4))) == [[8 * (value + i) for i in range(100)] for value in range(4)]


def test_importing_weft_imports_no_peer() -> None:
    assert output_of("import sys, weft; print({'jax', 'torch'} & set(sys.modules))", "") == "set()"


@pytest.mark.parametrize("order", ["weft._core, torch, jax", "jax, torch, weft._core"])
def test_jax_and_pytorch_in_one_process(order: str) -> None:
    script = f"""
        import {order}
        c = weft._core
        for name in ("float32", "bfloat16", "complex64"):
            ours = torch.arange(64 * 64).reshape(64, 64).remainder(2).to(getattr(torch, name)).T
            theirs = jax.numpy.ones((64, 64), name)
            product = c.matmul(c.from_dlpack(ours), c.unchanging(c.from_dlpack(theirs)))
            assert torch.equal(torch.from_dlpack(product), ours @ torch.from_dlpack(theirs))
            assert (jax.numpy.from_dlpack(product) == jax.numpy.from_dlpack(ours) @ theirs).all()
            assert torch.from_dlpack(product).data_ptr() == product.numpy().ctypes.data
            assert c.from_dlpack(theirs).numpy().ctypes.data == theirs.unsafe_buffer_pointer()
        x = weft.asarray([1.0, 2.0])
        for tensor in (torch.from_dlpack(x), torch.as_tensor(x)):
            tensor += 1
            assert (tensor.tolist(), x.tolist()) == ([2, 3], [1, 2])
        assert torch.from_dlpack(x, copy=False).data_ptr() == x.__array__().ctypes.data
        print(c.det(c.eye(200) * 1.0).item(), torch.eye(200).det().item())
    """
    assert output_of(script, "") == "1.0 1.0"


def test_the_stub_describes_the_module() -> None:
    script = f"import runpy; runpy.run_path({str(ROOT / 'tools/python/make_core_stub.py')!r}, run_name='__main__')"
    stored = (ROOT / "python/weft/_core.pyi").read_text().strip()
    assert output_of(script, "") == stored, "write it again with tools/python/make_core_stub.py"
