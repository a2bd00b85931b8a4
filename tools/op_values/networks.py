"""What PyTorch gives for tests/backends/ops/families/networks.cpp."""

from typing import Any

import torch
from make_op_values import PLAIN, WIDE, by_torch, by_torch_exactly, mild
from torch.nn import functional


def points_from(y: torch.Tensor, axes: int) -> torch.Tensor:
    return torch.stack([y * 0.375, 0.125 - y * 0.25, y * 0.5 + 0.0625][:axes], -1)


def pool1d(dtype: str, x: Any) -> list[Any]:
    maxima = by_torch_exactly(lambda x: functional.max_pool1d(x, 2, padding=1, dilation=2))
    return [*maxima(dtype, x), *by_torch(lambda x: functional.avg_pool1d(x, 3, 2, 1))(dtype, x)]


def pool3d(x: torch.Tensor) -> list[torch.Tensor]:
    return [functional.max_pool3d(x, (3, 1, 2), padding=(1, 0, 1)),
            functional.avg_pool3d(x, 3, 2, 1, ceil_mode=True, count_include_pad=False)]


def samples(x: torch.Tensor, y: torch.Tensor) -> list[torch.Tensor]:
    return [functional.grid_sample(x, points_from(y, 2), align_corners=False),
            functional.grid_sample(x, points_from(y, 2), "nearest", "border", True)]


CASES: list[Any] = [
    ("conv3d", ["f32"], [mild(2, 4, 3, 2, 3), mild(4, 2, 3, 1, 2)],
     by_torch(lambda x, y: functional.conv3d(x, y, None, (2, 1, 2), (2, 0, 1), groups=2))),
    *[("conv_transpose1d", ["f32", "i32", "bf16"], [mild(2, 3), mild(2, 2, window)],
       by_torch_exactly(lambda x, y: functional.conv_transpose1d(x, y, None, 3, 1, 2, dilation=2)))
      for window in (2, 3, 5)],
    ("conv_transpose2d", ["f32"], [mild(2, 4, 3, 2), mild(4, 2, 1, 1)],
     by_torch(lambda x, y: functional.conv_transpose2d(x, torch.cat([y, -y, y * 2], 2), None, 2, (1, 0), 1, 2))),
    ("conv_transpose3d", ["f32"], [mild(2, 3, 1, 2), mild(2, 2, 1, 1, 1)],
     by_torch(lambda x, y: functional.conv_transpose3d(x, torch.cat([y, -y], 2), None, (2, 1, 3)))),
    ("pool1d", PLAIN, [mild(2, 6)], pool1d),
    ("pool3d", ["f32"], [mild(2, 4, 3, 4)], by_torch(pool3d)),
    ("grid_sample", ["f64"], [mild(2, 2, 3, 4), mild(2, 3, 4)], by_torch(samples)),
    ("grid_sample_cubic", ["f64"], [mild(1, 1, 3, 4), mild(1, 1, 23)],
     by_torch(lambda x, y: functional.grid_sample(x, points_from(y, 2), "bicubic", "reflection", False))),
    ("grid_sample_3d", WIDE, [mild(1, 1, 2, 3, 4), mild(1, 1, 1, 23)],
     by_torch(lambda x, y: functional.grid_sample(x, points_from(y, 3), "bilinear", "reflection", True))),
]
