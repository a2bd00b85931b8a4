#!/usr/bin/env python3
"""check_dlpack.py BUILD: passes arrays of NumPy and PyTorch through weft's DLPack functions and back.

Needs both, a C++ compiler, and libweft in BUILD. Building and testing weft need no Python.
"""

import ctypes
import gc
import pathlib
import subprocess
import sys
import tempfile
import weakref

import numpy
import torch

ROOT = pathlib.Path(__file__).resolve().parent.parent
BRIDGE = """
#include <weft/dlpack.h>
extern "C" void* versioned(DLManagedTensorVersioned* x) { return weft::to_dlpack(weft::from_dlpack(x)); }
extern "C" void* unversioned(DLManagedTensor* x) { return weft::to_dlpack_unversioned(weft::from_dlpack(x)); }
"""
# A capsule keeps a pointer to its name, so these must live on.
NAMES = {True: (b"dltensor_versioned", b"used_dltensor_versioned"), False: (b"dltensor", b"used_dltensor")}


def declare(function, result, *arguments):
    function.restype, function.argtypes = result, arguments
    return function


api, pointer, text, capsule = ctypes.pythonapi, ctypes.c_void_p, ctypes.c_char_p, ctypes.py_object
open_capsule = declare(api.PyCapsule_GetPointer, pointer, capsule, text)
rename_capsule = declare(api.PyCapsule_SetName, ctypes.c_int, capsule, text)
make_capsule = declare(api.PyCapsule_New, capsule, pointer, text, pointer)


def build_bridge(build):
    with tempfile.TemporaryDirectory() as folder:
        includes = [f"-I{ROOT / layer / 'include'}" for layer in ("ir", "lazy")]
        links = [f"-L{build}", f"-Wl,-rpath,{build}", "-lweft"]
        command = ["c++", "-std=c++20", "-shared", "-fPIC", *includes, "-xc++", "-", "-o", f"{folder}/bridge.so", *links]
        subprocess.run(command, input=BRIDGE, text=True, check=True)
        return ctypes.PyDLL(f"{folder}/bridge.so")


class ThroughWeft:
    """An array that weft has taken in and given out again."""

    def __init__(self, bridge, array, versioned):
        name, used = NAMES[versioned]
        given = array.__dlpack__(max_version=(1, 0) if versioned else None)
        managed = open_capsule(given, name)
        rename_capsule(given, used)
        function = declare(bridge.versioned if versioned else bridge.unversioned, pointer, pointer)
        self.capsule = make_capsule(function(managed), name, None)

    def __dlpack__(self, **_):
        return self.capsule

    def __dlpack_device__(self):
        return (1, 0)


def check_numpy(through):
    for dtype in "? u1 i1 i2 i4 u4 i8 u8 f2 f4 f8".split():
        x = numpy.arange(24).reshape(2, 3, 4).astype(dtype)
        odd = numpy.frombuffer(bytearray(b"\0" + x.tobytes()), dtype, offset=1)
        for dense in (x, x[1], x[1, 2, 3, ...], odd):
            back = numpy.from_dlpack(through(dense))
            numpy.testing.assert_array_equal(back, dense, strict=True)
            assert back.ctypes.data == dense.ctypes.data and not back.flags.writeable
        for strided in (x.T, x[::-1, :, ::2], x[:, 1], x[:0]):
            numpy.testing.assert_array_equal(numpy.from_dlpack(through(strided)), strided, strict=True)

    x = numpy.ones(3)
    watched, back = weakref.ref(x), numpy.from_dlpack(through(x))
    del x
    assert watched() is not None
    del back
    gc.collect()
    assert watched() is None


def check_torch(through):
    for dtype in (torch.bool, torch.int64, torch.float16, torch.bfloat16, torch.float32):
        x = torch.arange(6).reshape(2, 3).to(dtype)
        assert torch.from_dlpack(through(x)).data_ptr() == x.data_ptr()
        for view in (x, x.T, x[:1].expand(4, 3)):
            torch.testing.assert_close(torch.from_dlpack(through(view)), view, rtol=0, atol=0)


def main():
    bridge = build_bridge(pathlib.Path(sys.argv[1]).resolve())
    for versioned in (True, False):
        for check in (check_numpy, check_torch):
            check(lambda array: ThroughWeft(bridge, array, versioned))
    print(f"NumPy {numpy.__version__} and PyTorch {torch.__version__} agree with weft")


if __name__ == "__main__":
    main()
