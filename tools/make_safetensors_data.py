#!/usr/bin/env python3
"""Stores files as the safetensors library writes them, for tests/lazy/io/safetensors_test.cpp.

Needs safetensors, huggingface_hub and PyTorch. Building and testing weft need none of them.
"""

import pathlib

import torch
from huggingface_hub import save_torch_state_dict
from safetensors.torch import save_file

DATA = pathlib.Path(__file__).resolve().parent.parent / "tests" / "data" / "safetensors"
DTYPES = {
    "bool": torch.bool, "u8": torch.uint8, "i8": torch.int8, "i16": torch.int16, "i32": torch.int32,
    "u32": torch.uint32, "i64": torch.int64, "u64": torch.uint64, "f16": torch.float16,
    "bf16": torch.bfloat16, "f32": torch.float32, "f64": torch.float64,
}  # fmt: skip
NAMES = ["", "a.b/c", 'say "x"', "back\\slash", "line\nfeed\x01", "nul\0", "größe", "重み😀"]


def main():
    DATA.mkdir(exist_ok=True)
    ramp = torch.arange(6).reshape(2, 3)
    files = {
        "dtypes": {name: ramp.to(dtype) for name, dtype in DTYPES.items()},
        "shapes": {"empty": torch.zeros(0, 3), "scalar": torch.tensor(2.5), "vector": torch.arange(1.0, 4.0)},
        "names": {name: torch.tensor(i, dtype=torch.int32) for i, name in enumerate(NAMES)},
        "nothing": {},
        "float8": {"scale": ramp.to(torch.float8_e4m3fn)},
    }
    for name, tensors in files.items():
        save_file(tensors, DATA / f"{name}.safetensors")
    save_file({"x": ramp}, DATA / "metadata.safetensors", metadata={"format": "pt"})

    model = {"embed.weight": ramp.float(), "layers.0.weight": ramp.bfloat16(), "layers.0.bias": ramp.half()}
    (DATA / "sharded").mkdir(exist_ok=True)
    save_torch_state_dict(model, DATA / "sharded", max_shard_size=24)


if __name__ == "__main__":
    main()
