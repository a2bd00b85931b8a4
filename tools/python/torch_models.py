"""Checks published models under torch.compile(backend="weft") against eager PyTorch.

    python tools/python/torch_models.py [--train] [--export] [--time] [MODEL...]

It needs `pip install transformers timm`, and downloads the weights. Each model is compiled with fullgraph=True and
dynamic=True, and runs at two sizes. The exit status is 1 if an error exceeds the bound, or if the second size compiled.
"""

from __future__ import annotations

import argparse
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from typing import Any

import torch
import transformers

import weft.torch
from weft import _core

# Relative to the largest magnitude in the result.
BOUND = 1e-4
GRADIENT_BOUND = 1e-2


def text(batch: int, length: int) -> dict[str, torch.Tensor]:
    mask = torch.ones(batch, length, dtype=torch.long)
    mask[0, -3:] = 0
    return {"input_ids": torch.randint(1000, 20000, (batch, length)), "attention_mask": mask}


def translation(batch: int, length: int) -> dict[str, torch.Tensor]:
    return text(batch, length) | {"decoder_input_ids": torch.randint(1000, 20000, (batch, length // 2 + 1))}


def images(name: str) -> Callable[[int, int], dict[str, torch.Tensor]]:
    return lambda batch, _: {name: torch.randn(batch, 3, 224, 224)}


def from_timm(name: str) -> torch.nn.Module:
    import timm

    return timm.create_model(name, pretrained=True)


MODELS: dict[str, tuple[str, Callable[[str], Any], Callable[[int, int], dict[str, torch.Tensor]]]] = {
    "bert": ("google-bert/bert-base-uncased", transformers.AutoModelForMaskedLM.from_pretrained, text),
    "gpt2": ("openai-community/gpt2", transformers.AutoModelForCausalLM.from_pretrained, text),
    "t5": ("google-t5/t5-small", transformers.AutoModelForSeq2SeqLM.from_pretrained, translation),
    "vit": (
        "google/vit-base-patch16-224",
        transformers.AutoModelForImageClassification.from_pretrained,
        images("pixel_values"),
    ),
    "resnet": (
        "microsoft/resnet-50",
        transformers.AutoModelForImageClassification.from_pretrained,
        images("pixel_values"),
    ),
    "timm_resnet": ("resnet50.a1_in1k", from_timm, images("x")),
}


def logits(output: Any) -> torch.Tensor:
    return getattr(output, "logits", output)


def error(ours: torch.Tensor, theirs: torch.Tensor) -> float:
    return float((ours - theirs).abs().max() / theirs.abs().max())


def gradient(model: torch.nn.Module, inputs: dict[str, torch.Tensor]) -> torch.Tensor:
    scores = logits(model(**inputs)).flatten(0, -2)
    loss = torch.nn.functional.cross_entropy(scores, torch.arange(len(scores)))
    parts = torch.autograd.grad(loss, list(model.parameters()), materialize_grads=True)
    return torch.cat([part.flatten() for part in parts])


def milliseconds(model: Any, inputs: dict[str, torch.Tensor]) -> float:
    times = []
    for _ in range(5):
        start = time.perf_counter()
        model(**inputs)
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times)


def through_file(model: torch.nn.Module, inputs: dict[str, torch.Tensor]) -> torch.Tensor:
    # torch.export cannot return a cache of keys and values.
    settings = {"use_cache": False} if "input_ids" in inputs else {}
    exported = weft.torch.export(model, kwargs=inputs | settings)
    with tempfile.TemporaryDirectory() as folder:
        exported.save(f"{folder}/model.weft")
        program = _core.Program.load(f"{folder}/model.weft")
    return torch.from_dlpack(program({name: _core.tensor(x) for name, x in inputs.items()})[exported.output_names[0]])


def check(name: str, options: Any) -> bool:
    source, load, make_inputs = MODELS[name]
    model = load(source).eval()
    torch.manual_seed(0)
    torch.compiler.reset()
    compiled = torch.compile(model, backend="weft", fullgraph=True, dynamic=True)
    first, second = make_inputs(2, 24), make_inputs(5, 37)
    with torch.no_grad():
        _core.reset_stats()
        start = time.perf_counter()
        errors = [error(logits(compiled(**first)), logits(model(**first)))]
        seconds = time.perf_counter() - start
        errors.append(error(logits(compiled(**second)), logits(model(**second))))
        traces = _core.stats().traces
        report = f"{source}: error {max(errors):.1e}, {traces} trace(s), first call {seconds:.0f} s"
        if options.time:
            report += f", {milliseconds(compiled, second):.0f} ms against {milliseconds(model, second):.0f} ms"
        if options.export:
            errors.append(error(through_file(model, first), logits(model(**first))))
            report += f", error through a file {errors[-1]:.1e}"
    gradient_error = 0.0
    if options.train:
        gradient_error = error(gradient(compiled, first), gradient(model, first))
        report += f", error of the gradient {gradient_error:.1e}"
    print(report, flush=True)
    return all(each < BOUND for each in errors) and gradient_error < GRADIENT_BOUND and traces == 1


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="*", default=list(MODELS), help=", ".join(MODELS))
    parser.add_argument("--train", action="store_true", help="also compares the gradients of all weights")
    parser.add_argument("--export", action="store_true", help="also saves each model, and runs the file")
    parser.add_argument("--time", action="store_true", help="also times a warm call, and an eager one")
    options = parser.parse_args()
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    return int(not all([check(name, options) for name in options.models]))


if __name__ == "__main__":
    sys.exit(main())
