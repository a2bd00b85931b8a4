"""What is raced: a case at some sizes and in some variant, with its inputs and its float64 result."""

import inspect
import math
import os
from dataclasses import dataclass

import numpy as np

from cases import CASES, NO_F64, SIZES
from peer import read, write
from results import SIZED, VARIANTS


def variants_of(name):
    return [v for v in VARIANTS if (v not in SIZED or name in SIZES) and (v != "f64" or name not in NO_F64)]


@dataclass
class Trial:
    spec: str
    name: str
    sizes: dict
    variant: str

    @classmethod
    def parse(cls, spec):
        """Reads NAME[:size=N,size=N][@VARIANT]. A fault is a ValueError that says what is allowed."""
        sized, _, variant = spec.partition("@")
        name, _, settings = sized.partition(":")
        if name not in CASES:
            raise ValueError(f"no such case; the cases are {', '.join(CASES)}")
        if variant and variant not in variants_of(name):
            raise ValueError(f"its variants are {', '.join(variants_of(name))}")
        if variant in SIZED:
            settings = f"{SIZES[name][SIZED.index(variant)]},{settings}"
        sizes = {key: p.default for key, p in list(inspect.signature(CASES[name]).parameters.items())[1:]}
        for key, _, value in (setting.partition("=") for setting in settings.split(",") if setting):
            if key not in sizes or not value.isdecimal():
                raise ValueError(f"its sizes are {','.join(f'{size}=N' for size in sizes)}")
            sizes[key] = int(value)
        return cls(spec, name, sizes, variant)

    @property
    def tolerance(self):
        """The most that `error` may be. In f64 it is too small for any step to have been in f32."""
        return 1e-10 if self.variant == "f64" else 1e-4

    def key(self, seed):
        """Trials with one key have the same numbers for inputs, and so the same float64 result."""
        return "-".join([self.name, *(f"{key}={size}" for key, size in self.sizes.items()), f"seed={seed}"])

    def prepare(self, root, seed):
        """Returns the folders of the inputs and of the float64 result, and makes those that `root` lacks."""
        folder = root / self.key(seed)
        inputs = _made(folder / "inputs", lambda to: _draw(to, self, seed))
        exact = _made(folder / "exact", lambda to: _solve(to, self.name, inputs))
        return _made(folder / "f64", lambda to: _widen(to, inputs)) if self.variant == "f64" else inputs, exact


def _made(folder, fill):
    """A folder gets its name only once it is whole, so an interrupted race leaves none half made."""
    if not folder.exists():
        draft = folder.with_suffix(".draft")
        (draft / "again").mkdir(parents=True, exist_ok=True)
        fill(draft)
        draft.rename(folder)
    return folder


def _draw(folder, trial, seed):
    """Writes a case's arrays, and under again/ another draw of the first one."""
    def draw(seed):
        return CASES[trial.name](np.random.default_rng(seed), **trial.sizes).items()

    for key, array in draw(seed):
        np.save(folder / f"{key}.npy", array)
    key, array = next(iter(draw(seed + 1)))
    np.save(folder / "again" / f"{key}.npy", array)


def _wide(array):
    return array.astype(np.result_type(array, np.float64)) if array.dtype in (np.float32, np.complex64) else array


def _widen(folder, inputs):
    for path in inputs.rglob("*.npy"):
        np.save(folder / path.relative_to(inputs), _wide(np.load(path)))


def _solve(folder, name, inputs):
    """Runs the plain JAX form in float64, always on the CPU."""
    os.environ["JAX_PLATFORMS"] = "cpu"
    import jax

    import on_jax

    jax.config.update("jax_enable_x64", True)
    form, values = jax.jit(getattr(on_jax, name)), {}
    for part in (".", "again"):
        values |= {key: jax.device_put(_wide(array)) for key, array in read(inputs / part).items()}
        if name == "length_sweep":  # A mask saves a compile for each length.
            at = np.arange(values["x"].shape[1])
            write(folder / part, (np.asarray(form(values, at <= last)[0])[:, :last + 1] for last in at))
        else:
            write(folder / part, form(values))


def error(outputs, exact):
    """The worst output's relative distance from the float64 result; infinite if any element is off by 1e-3."""
    worst = 0.0
    for path in exact.rglob("*.npy"):
        theirs = outputs / path.relative_to(exact)
        if not theirs.exists():
            return math.inf
        got, want = np.load(theirs, mmap_mode="r"), np.load(path, mmap_mode="r")
        if got.shape != want.shape:
            return math.inf
        norm, miss = np.linalg.norm(want), abs(got - want)
        if not np.all(miss <= 1e-3 * (abs(want) + min(1, norm / math.sqrt(want.size)))):
            return math.inf
        worst = max(worst, float(np.linalg.norm(miss) / (norm or 1)))
    return worst
