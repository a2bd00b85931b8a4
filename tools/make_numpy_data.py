#!/usr/bin/env python3
"""Stores what NumPy prints, writes and promotes to, for the tests under tests/lazy.

Needs NumPy 2.3 or later and PyTorch. Building and testing weft need neither.
"""

import pathlib
import zipfile

import numpy as np
import torch

DATA = pathlib.Path(__file__).resolve().parent.parent / "tests" / "data" / "numpy"
DTYPES = {
    "bool": "bool", "u8": "uint8", "i8": "int8", "i16": "int16", "i32": "int32", "u32": "uint32",
    "i64": "int64", "u64": "uint64", "f16": "float16", "bf16": "bfloat16", "f32": "float32", "f64": "float64",
}  # fmt: skip
NAMES = {full: short for short, full in DTYPES.items()}
INF, NAN = float("inf"), float("nan")


def print_cases():
    """Yields (dtype, shape, values). The values repeat until they fill the shape."""
    vectors = [
        [1, 2, 3], [0, -0.0], [0.5, -1.25, 100], [1 / 3, 2 / 3], [0.1, 0.2, 0.1 + 0.2], [0.999999999, 1],
        [1, 1000], [1, 1001], [1e-4, 2e-4], [9e-5], [1e-5, 12345.678], [0, 1e-7], [999], [1000], [999999],
        [1e6], [99999999], [1e8], [1e-100, -1.5], [5e-324, 1.7e308], [0.000123456789, 0.01], [2**-9 / 8],
        [2**-6, 2**-14, 2**-24], [NAN], [INF, -INF], [NAN, 1], [-INF, 1], [NAN, 1.2345], [INF, 1e10, -1],
    ]  # fmt: skip
    scalars = [0, -0.0, 1, -2.5, 1 / 3, 1e-4, 1.5e-5, 999, 1000, 123456, 1e6, 1e15, 1e16, 1e100, NAN, -INF]
    for dtype in ("f16", "f32", "f64"):
        yield from ((dtype, (len(values),), values) for values in vectors)
        yield from ((dtype, (), [value]) for value in scalars)
    for dtype in ("u8", "i8", "i16", "i32", "u32", "i64", "u64"):
        limits = np.iinfo(DTYPES[dtype])
        yield dtype, (3,), [limits.min, 1, limits.max]
        yield dtype, (), [limits.max]
    yield from (("bool", shape, [1, 1, 0]) for shape in [(), (2,), (2, 3), (30,), (1001,)])
    shapes = [
        (0,), (2, 0), (0, 3), (1, 1, 1), (2, 3), (2, 2, 3), (2, 1, 2, 2), (40,), (2, 40), (1, 2, 1, 40),
        (1001,), (40, 30), (6, 200), (200, 6), (7, 150), (11, 2, 50),
    ]  # fmt: skip
    for shape in shapes:
        yield "i32", shape, [0, 7, -12, 3, 45, 6, 1]
        yield "f32", shape, [0.5, -1.125, 30, 4, 1 / 3]
    yield "i32", (1000,), [1, 2, 3]
    yield "f64", (2, 9), [1e-9, -2.123456789, 3e100]
    yield "i32", (1002,), [1, 2, 3, 123456789, 5, 6]  # What is left out sets no width.


def write_printed():
    """Each case is a line "dtype rank sizes... count values...", NumPy's text, and a line "end"."""
    with open(DATA / "printed.txt", "w") as file, np.errstate(over="ignore"):
        for dtype, shape, values in print_cases():
            values = np.array(values, DTYPES[dtype])
            exact = values.astype("uint8") if dtype == "bool" else values
            print(dtype, len(shape), *shape, len(values), *exact.tolist(), file=file)
            print(np.resize(values, shape), "end", sep="\n", file=file)


def promote(a, b):
    """PyTorch's answer, but NumPy's for u32 and u64. NumPy lacks bf16, for which f16 stands in."""
    if not {a, b} & {"u32", "u64"}:
        result = torch.promote_types(getattr(torch, DTYPES[a]), getattr(torch, DTYPES[b]))
        return NAMES[str(result).removeprefix("torch.")]
    if "u64" in (a, b) and "i" in (a[0], b[0]):
        return "error"
    return NAMES[np.promote_types(*(DTYPES[name.replace("bf", "f")] for name in (a, b))).name]


def write_promotions():
    """A row for each left type and a column for each right one, in the order of weft::DType."""
    rows = (" ".join(f"{promote(a, b):5}" for b in DTYPES).rstrip() for a in DTYPES)
    (DATA / "promotions.txt").write_text("\n".join(rows) + "\n")


def write_files():
    ramp = np.arange(6).reshape(2, 3)
    cube = np.arange(24).reshape(2, 3, 4)
    arrays = {short: ramp.astype(full) for short, full in DTYPES.items() if short != "bf16"}
    arrays |= {
        "scalar": np.array(2.5),
        "vector": np.array([1, 2, 3], "f4"),
        "empty": np.zeros((0, 3), "f4"),
        "big_endian": ramp.astype(">f8"),
        "fortran_big_endian": np.asfortranarray(cube.astype(">i2")),
        "object": np.array([None]),
        "structured": np.zeros(1, [("a", "f4")]),
        "dates": np.zeros(1, "M8[s]"),
        "u16": ramp.astype("u2"),
        "c64": (ramp * (1 + 2j)).astype("c8"),
        "c128": ramp * (1 + 2j),
        "complex_big_endian": np.asfortranarray((ramp * (1 + 2j)).astype(">c8")),
    }
    for name, array in arrays.items():
        np.save(DATA / f"{name}.npy", array)
    for major in (2, 3):
        with open(DATA / f"version_{major}.npy", "wb") as file:
            np.lib.format.write_array(file, ramp.astype("f4"), version=(major, 0))


def write_archives():
    arrays = {
        "ramp": np.arange(6, dtype="f4").reshape(2, 3),
        "fortran": np.asfortranarray(np.arange(6, dtype=">i2").reshape(2, 3)),
        "scalar": np.array(2.5),
        "empty": np.zeros((0, 3), "u1"),
        "layer/größe": np.array([False, True]),
    }
    np.savez(DATA / "stored.npz", **arrays)
    np.savez_compressed(DATA / "deflated.npz", **arrays)
    np.savez(DATA / "nothing.npz")
    np.savez(DATA / "object.npz", x=np.array([None]))
    with zipfile.ZipFile(DATA / "bzip2.npz", "w") as archive:
        archive.writestr(zipfile.ZipInfo("x.npy"), (DATA / "f32.npy").read_bytes(), zipfile.ZIP_BZIP2)


if __name__ == "__main__":
    DATA.mkdir(parents=True, exist_ok=True)
    write_printed()
    write_promotions()
    write_files()
    write_archives()
