"""Runs functions that are written in JAX on weft, and saves them for C++."""

from weft._exported import UnsupportedError
from weft.jax import _any_length  # noqa: F401
from weft.jax._export import ExportedFunction, export
from weft.jax._jit import Jitted, jit
from weft.jax._traces import TracePerShapeWarning

__all__ = ["ExportedFunction", "Jitted", "TracePerShapeWarning", "UnsupportedError", "export", "jit"]
