#!/usr/bin/env python3
"""Writes tests/data/vit: a tiny ViT with random weights, drawn images, and what transformers makes of them.

Needs transformers 5, PyTorch and Pillow. The files are checked in, so the tests need none of them.
expected.safetensors holds, for each image:

    NAME pixels          u8[3,16,16], the image as the processor resizes it
    NAME at HEIGHTxWIDTH the logits, computed in f64; for the lossless images only
"""

import pathlib
import shutil

import numpy as np
import torch
from PIL import ExifTags, Image
from safetensors.torch import save_file
from transformers import ViTConfig, ViTForImageClassification, ViTImageProcessorPil
from transformers.image_utils import load_image

DATA = pathlib.Path(__file__).resolve().parent.parent / "tests" / "data" / "vit"
SIDE = 16
RESOLUTIONS = [(4, 4), (SIDE, SIDE), (20, 28), (32, 32), (23, 9)]
LABELS = ["ash", "beech", "cedar, true cedar", "elm", "fir"]

random = np.random.default_rng(0)


def make_model():
    config = ViTConfig(image_size=SIDE, patch_size=4, hidden_size=12, intermediate_size=20, num_hidden_layers=2,
                       num_attention_heads=3, layer_norm_eps=1e-2, id2label=dict(enumerate(LABELS)))  # fmt: skip
    model = ViTForImageClassification(config).eval().requires_grad_(False)
    # The usual start has biases of 0 and gains of 1, which would hide one that was left out.
    for parameter in model.parameters():
        parameter += torch.from_numpy(random.normal(0, 0.25, parameter.shape))
    return model


def picture(height, width, mode):
    """Blotches of colour, which no flip or turn leaves alike."""
    corners = Image.fromarray(random.integers(0, 256, (3, 3, 4), dtype=np.uint8))
    return corners.resize((width, height)).convert(mode)


def oriented(code):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = code
    return exif


def draw_images(folder):
    folder.mkdir()
    picture(21, 30, "RGB").save(folder / "rgb.png")
    picture(12, 9, "RGBA").save(folder / "rgb_alpha.png")
    picture(SIDE, SIDE, "L").save(folder / "grey.png")
    picture(7, 19, "LA").save(folder / "grey_alpha.png")
    picture(18, 17, "RGB").quantize(16).save(folder / "palette.png")
    picture(61, 83, "1").save(folder / "bilevel.png")
    picture(1, 1, "RGB").save(folder / "dot.png")
    picture(2, 150, "RGB").save(folder / "strip.png")
    picture(40, 33, "RGB").save(folder / "rgb.jpg", optimize=True)
    picture(24, 40, "RGB").save(folder / "progressive.jpg", progressive=True)
    picture(20, 20, "L").save(folder / "grey.jpg", optimize=True)
    picture(16, 24, "CMYK").save(folder / "cmyk.jpg", optimize=True)
    picture(32, 20, "RGB").save(folder / "turned_6.jpg", optimize=True, exif=oriented(6))
    for code in range(2, 9):
        picture(3, 5, "RGB").save(folder / f"turned_{code}.png", exif=oriented(code))


def main():
    torch.manual_seed(0)
    shutil.rmtree(DATA, ignore_errors=True)
    model = make_model()
    processor = ViTImageProcessorPil(size=SIDE, image_mean=[0.4, 0.5, 0.6], image_std=[0.2, 0.25, 0.3])
    model.save_pretrained(DATA / "model")
    processor.save_pretrained(DATA / "model")
    draw_images(DATA / "images")

    model.double()
    expected = {}
    for path in sorted((DATA / "images").iterdir()):
        image = load_image(str(path))
        plain = processor(image, do_rescale=False, do_normalize=False, return_tensors="pt")
        expected[f"{path.name} pixels"] = plain.pixel_values[0].to(torch.uint8).contiguous()
        if path.suffix == ".jpg" or path.name.startswith("turned"):
            continue
        for height, width in RESOLUTIONS:
            pixels = processor(image, size={"height": height, "width": width}, return_tensors="pt").pixel_values
            logits = model(pixels.double(), interpolate_pos_encoding=True).logits
            expected[f"{path.name} at {height}x{width}"] = logits[0].float()
    save_file(expected, DATA / "expected.safetensors")


if __name__ == "__main__":
    main()
