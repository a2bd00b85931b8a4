#!/usr/bin/env python3
"""Compares samples/vit with Hugging Face transformers, and fails unless they agree (docs/vit.md).

Needs transformers 5, PyTorch and Pillow.
"""

import argparse
import pathlib
import re
import subprocess
import sys
import tempfile
from typing import NamedTuple

import torch
from safetensors.torch import load_file
from transformers import ViTForImageClassification, ViTImageProcessorPil
from transformers.image_utils import load_image

TOLERANCE = 1e-4
BATCHES = [1, 2, 3, 8]
RESOLUTIONS = ["224x224", "288x320", "384x384"]


class Batch(NamedTuple):
    """One call of the model in the sample."""

    compiles: int
    pixels: torch.Tensor
    logits: torch.Tensor


def run_sample(program, folder, images, *options):
    """The sample's batches, and the top label that it prints for each image."""
    with tempfile.TemporaryDirectory() as scratch:
        saved = pathlib.Path(scratch) / "batches.safetensors"
        command = [program, folder, *images, "--top", "1", "--save", saved, *options]
        output = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
        tensors = load_file(saved)
    compiles = re.findall(r"^batch of .*\(compiles: (\d+),", output, re.MULTILINE)
    batches = [Batch(int(n), tensors[f"pixels.{i}"], tensors[f"logits.{i}"]) for i, n in enumerate(compiles)]
    return batches, re.findall(r"^ +[\d.]+%  (.*)$", output, re.MULTILINE)


def relative_error(got, want):
    """That of the worst image."""
    return ((got - want).norm(dim=-1) / want.norm(dim=-1)).max().item()


def compare_logits(model, batches):
    """Gives transformers the sample's own pixels. All the batches must have shared one compile."""
    print("\n| batch | resolution | compiles | relative error |\n| --- | --- | --- | --- |")
    errors = []
    for compiles, pixels, logits in batches:
        count, _, height, width = pixels.shape
        errors.append(relative_error(logits, model(pixels, interpolate_pos_encoding=True).logits))
        print(f"| {count} | {height}x{width} | {compiles} | {errors[-1]:.1e} |")
    return all(error <= TOLERANCE for error in errors) and sum(batch.compiles for batch in batches) == 1


def compare_files(model, processor, images, batches, labels):
    """Lets transformers decode and resize each file for itself."""
    print("\n| file | relative error | top label | in transformers |\n| --- | --- | --- | --- |")
    agreed = 0
    for path, logits, label in zip(images, torch.cat([batch.logits for batch in batches]), labels, strict=True):
        want = model(**processor(load_image(str(path)), return_tensors="pt")).logits[0]
        wanted_label = model.config.id2label[want.argmax().item()]
        agreed += label == wanted_label
        verdict = "the same" if label == wanted_label else wanted_label
        print(f"| {path.name} | {relative_error(logits, want):.1e} | {label} | {verdict} |")
    return agreed == len(images)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", help="the built sample")
    parser.add_argument("folder", help="the folder that samples/vit/download filled")
    parser.add_argument("images", nargs="+", type=pathlib.Path, help=f"at least {sum(BATCHES)} photographs")
    program, folder, images = vars(parser.parse_args()).values()
    if len(images) < sum(BATCHES):
        parser.error(f"batches of {BATCHES} need {sum(BATCHES)} images, but there are {len(images)}")

    batches, labels = run_sample(program, folder, images, "--batch", ",".join(map(str, BATCHES)))
    resized, _ = run_sample(program, folder, images[:3], "--batch", "1,2", "--resolution", ",".join(RESOLUTIONS))
    model = ViTForImageClassification.from_pretrained(folder).eval().requires_grad_(False)
    processor = ViTImageProcessorPil.from_pretrained(folder)
    verdicts = {
        "batches": compare_logits(model, batches),
        "resolutions": compare_logits(model, resized),
        "files": compare_files(model, processor, images, batches, labels),
    }
    if failed := [name for name, passed in verdicts.items() if not passed]:
        sys.exit(f"compare_vit: failed on {' and '.join(failed)}")


if __name__ == "__main__":
    main()
