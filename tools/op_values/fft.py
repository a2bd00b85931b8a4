"""The cases of tests/backends/ops/families/fft.cpp."""

from typing import Any, TypeAlias

import numpy as np
from make_op_values import WIDE, mild, real, same
from numpy import fft
from numpy.typing import NDArray
from scipy import signal

Array: TypeAlias = NDArray[Any]
SHORT_SEGMENTS = {"window": "hamming", "nperseg": 6, "noverlap": 4, "nfft": 8}


def parts(z: Array) -> Array:
    return np.stack([z.real, z.imag])


def filtered_in_loop(signals: Array, gains: Array) -> Array:
    for gain in gains:
        signals = fft.irfft(fft.rfft(signals) * 0.5 * np.exp(1j * gain), signals.shape[-1])
    return signals


def there_and_back(x: Array) -> list[Array]:
    z = signal.stft(x, **SHORT_SEGMENTS)[2]
    return [parts(z), signal.istft(z.conj(), **SHORT_SEGMENTS)[1]]


CASES = [
    *[("fft", WIDE, [mild(*shape), mild(*shape, offset=1)],
       real(lambda x, y: [parts(fft.fft(x + 1j * y, norm="ortho")), parts(fft.ifft(x, axis=0))]))
      for shape in ((3, 8), (1, 67))],
    *[("rfft", WIDE, [mild(*shape)],
       real(lambda x: [parts(fft.rfft(x, norm="forward")), parts(fft.ihfft(x, 6, axis=0))]))
      for shape in ((3, 6), (7, 5))],
    ("irfft", WIDE, [mild(4, 5), mild(4, 5, offset=1)],
     real(lambda x, y: [fft.irfft(x + 1j * y), fft.hfft(y + 1j * x, 5, axis=0, norm="ortho")])),
    ("fftn", ["f32"], [mild(3, 4)],
     real(lambda x: parts(fft.ifft2(fft.fftn(x) * 2) + fft.ifftn(x) + fft.fft2(x, norm="forward")))),
    ("rfftn", ["f32"], [mild(3, 5)],
     real(lambda x: [fft.irfft2(fft.rfftn(x).conj(), x.shape), fft.irfftn(fft.rfft2(x, (3, 4), (1, 0)))])),
    ("fftshift", ["f32"], [mild(4, 5)], same(lambda x: [fft.fftshift(x), fft.ifftshift(x, -1)])),
    *[("fftfreq", WIDE, [mild(n)],
       real(lambda x: [x + fft.fftfreq(len(x), 0.1), x + fft.rfftfreq(2 * len(x), 3)[1:]])) for n in (5, 6)],
    ("fft_in_loop", ["f32"], [mild(2, 6), mild(3)], real(filtered_in_loop)),
    *[("get_window", WIDE, [mild(n)],
       real(lambda x: [x * signal.get_window("blackman", len(x)), x * np.bartlett(len(x))])) for n in (1, 7)],
    ("stft", ["f32"], [mild(2, 13)], real(there_and_back)),
    *[("fftconvolve", ["f32"], [mild(2, n), mild(2, 4)], real(lambda x, y: signal.fftconvolve(x, y / 8, "same", -1)))
      for n in (3, 9)],
]
