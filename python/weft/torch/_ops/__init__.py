"""The rows of the table, by family."""

from weft.torch._ops import (  # noqa: F401
    control,
    creation,
    elementwise,
    indexing,
    linalg,
    movement,
    networks,
    random,
    recurrent,
    reductions,
    windows,
)
