"""Drives the program onnx_runner, which runs models with weft."""

import json
import struct
import subprocess
import tempfile
from pathlib import Path

import numpy as np

CODES = dict(bool="BOOL", uint8="U8", int8="I8", int16="I16", int32="I32", uint16="U16", uint32="U32", int64="I64", uint64="U64",
             float16="F16", bfloat16="BF16", float32="F32", float64="F64")


class WeftError(Exception):
    """What weft threw."""


class Crash(Exception):
    """The process ended. The next request starts another."""


def write_safetensors(path, arrays):
    header, data = {}, b""
    for name, array in arrays.items():
        start, data = len(data), data + array.tobytes()
        header[name] = dict(dtype=CODES[array.dtype.name], shape=array.shape, data_offsets=[start, len(data)])
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    path.unlink(missing_ok=True)  # weft may still have the old one mapped.
    path.write_bytes(struct.pack("<Q", len(text)) + text + data)


def read_safetensors(path):
    whole = path.read_bytes()
    length, = struct.unpack_from("<Q", whole)
    data = whole[8 + length:]
    names = {code: name for name, code in CODES.items()}
    return {name: np.frombuffer(data[slice(*entry["data_offsets"])], names[entry["dtype"]]).reshape(entry["shape"])
            for name, entry in json.loads(whole[8:8 + length]).items() if name != "__metadata__"}


class Runner:
    def __init__(self, program):
        self._program = program
        self._process = None
        self._folder = tempfile.TemporaryDirectory()
        self._inputs, self._outputs = (Path(self._folder.name, f"{name}.safetensors") for name in ("in", "out"))
        self.compiles = 0  # Since the last load.

    def _ask(self, *words):
        if self._process is None:
            self._process = subprocess.Popen([self._program], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                                             text=True, errors="replace")
        print(*(json.dumps(str(word), ensure_ascii=False) for word in words), file=self._process.stdin, flush=True)
        status, _, answer = self._process.stdout.readline().rstrip("\n").partition(" ")
        if not status:
            code, self._process = self._process.wait(), None
            raise Crash(f"onnx_runner ended with status {code}")
        if status != "ok":
            raise WeftError(answer)
        return float(answer)

    def load(self, model):
        self.compiles = 0
        self._ask("load", model)

    def run(self, inputs):
        """The outputs of the model that was loaded last, by name."""
        write_safetensors(self._inputs, inputs)
        self.compiles += int(self._ask("run", self._inputs, self._outputs))
        return read_safetensors(self._outputs)

    def time(self):
        """The seconds that the last run takes once more."""
        return self._ask("time", self._inputs)
