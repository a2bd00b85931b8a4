"""The cases of tests/backends/ops/families/standard.cpp."""

import numpy as np
from make_op_values import PLAIN, column, mild, same, special

CASES = [
    ("logical_xor", ["f32", "bool"], [column, special], same(np.logical_xor)),
    ("unstack", PLAIN, [mild(2, 3)], same(lambda x: [x, np.flip(x)])),
    ("broadcast_arrays", PLAIN, [mild(2, 1), mild(3)], same(lambda x, y: list(np.broadcast_arrays(x, y)))),
    ("broadcast_shapes", ["f32"], [mild(2, 1), mild(3)], same(lambda x, y: np.broadcast_to(y, (2, 3)))),
]
