"""The standard's linear algebra extension. A matrix is the last two axes, and the axes before them are a batch.

A singular matrix raises nothing: where there is no answer, the result holds NaN or an infinity.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, NamedTuple

from weft import _core
from weft._array import Array, ArrayLike, Axes, operand, tensor_of
from weft._options import choice
from weft._statistics import accumulated


class Eigenpairs(NamedTuple):
    eigenvalues: Array
    eigenvectors: Array


class Qr(NamedTuple):
    Q: Array
    R: Array


class Slogdet(NamedTuple):
    sign: Array
    logabsdet: Array


class Svd(NamedTuple):
    U: Array
    S: Array
    Vh: Array


def matmul(x1: Array, x2: Array, /) -> Array:
    """The matrix product. A vector acts as a row on the left and as a column on the right."""
    return Array(_core.matmul(tensor_of(x1), tensor_of(x2)))


def matrix_transpose(x: Array, /) -> Array:
    """Swaps the last two axes."""
    return Array(_core.matrix_transpose(tensor_of(x)))


def tensordot(x1: Array, x2: Array, /, *, axes: int | tuple[Sequence[int], Sequence[int]] = 2) -> Array:
    """The sum of products over the last `axes` axes of `x1` and the first of `x2`, or over two lists of axes."""
    if isinstance(axes, Sequence):
        return Array(_core.tensordot(tensor_of(x1), tensor_of(x2), axes[0], axes[1]))
    return Array(_core.tensordot(tensor_of(x1), tensor_of(x2), axes))


def vecdot(x1: Array, x2: Array, /, *, axis: int = -1) -> Array:
    """The sum of conj(x1) * x2 along `axis`."""
    return Array(_core.vecdot(tensor_of(x1), tensor_of(x2), axis))


def cross(x1: Array, x2: Array, /, *, axis: int = -1) -> Array:
    """The cross product of the vectors of length 3 along `axis`."""
    return Array(_core.cross(tensor_of(x1), tensor_of(x2), axis))


def outer(x1: Array, x2: Array, /) -> Array:
    """Each element of one vector times each of the other."""
    return Array(_core.outer(tensor_of(x1), tensor_of(x2)))


def diagonal(x: Array, /, *, offset: int = 0) -> Array:
    """The diagonal that lies `offset` above the main one."""
    return Array(_core.diagonal(tensor_of(x), offset, -2, -1))


def trace(x: Array, /, *, offset: int = 0, dtype: _core.DType | None = None) -> Array:
    """The sum of a diagonal, in the type that sum() gives."""
    return Array(accumulated(lambda tensor: _core.trace(tensor, offset), x, dtype))


def matrix_power(x: Array, n: int, /) -> Array:
    """The product of `n` copies. A negative count takes the inverse."""
    return Array(_core.matrix_power(tensor_of(x), n))


def solve(x1: Array, x2: Array, /) -> Array:
    """The x for which `x1 @ x` is `x2`, which is a vector only if its rank is 1."""
    return Array(_core.solve(tensor_of(x1), tensor_of(x2)))


def inv(x: Array, /) -> Array:
    """The inverse."""
    return Array(_core.inv(tensor_of(x)))


def det(x: Array, /) -> Array:
    """The determinant."""
    return Array(_core.det(tensor_of(x)))


def slogdet(x: Array, /) -> Slogdet:
    """The sign of the determinant and the logarithm of its magnitude."""
    return Slogdet(*map(Array, _core.slogdet(tensor_of(x))))


def cholesky(x: Array, /, *, upper: bool = False) -> Array:
    """The triangular factor of a positive definite matrix."""
    return Array(_core.cholesky(tensor_of(x), upper=upper))


def qr(x: Array, /, *, mode: Literal["reduced", "complete"] = "reduced") -> Qr:
    """The factors with orthonormal columns and with an upper triangle."""
    return Qr(*map(Array, _core.qr(tensor_of(x), choice(_core.QrMode, mode, "mode"))))


def eigh(x: Array, /) -> Eigenpairs:
    """The ascending eigenvalues of a Hermitian matrix, with its vectors as columns. It reads the lower triangle."""
    return Eigenpairs(*map(Array, _core.eigh(tensor_of(x))))


def eigvalsh(x: Array, /) -> Array:
    """The eigenvalues that eigh() gives."""
    return Array(_core.eigvalsh(tensor_of(x)))


def eig(x: Array, /) -> Eigenpairs:
    """The complex eigenvalues of any square matrix, with its right vectors as columns."""
    return Eigenpairs(*map(Array, _core.eig(tensor_of(x))))


def eigvals(x: Array, /) -> Array:
    """The eigenvalues that eig() gives."""
    return Array(_core.eigvals(tensor_of(x)))


def svd(x: Array, /, *, full_matrices: bool = True) -> Svd:
    """The singular value decomposition."""
    return Svd(*map(Array, _core.svd(tensor_of(x), full_matrices=full_matrices)))


def svdvals(x: Array, /) -> Array:
    """The singular values, descending."""
    return Array(_core.svdvals(tensor_of(x)))


def matrix_rank(x: Array, /, *, rtol: ArrayLike | None = None) -> Array:
    """The number of singular values above `rtol` times the greatest, by default the level of rounding errors."""
    return Array(_core.matrix_rank(tensor_of(x), rtol=None if rtol is None else operand(rtol)))


def pinv(x: Array, /, *, rtol: ArrayLike | None = None) -> Array:
    """The pseudo-inverse, from the singular values that matrix_rank() counts."""
    return Array(_core.pinv(tensor_of(x), rtol=None if rtol is None else operand(rtol)))


def vector_norm(x: Array, /, *, axis: Axes = None, keepdims: bool = False, ord: float = 2) -> Array:
    """The norm of order `ord` over any axes, by default all."""
    return Array(_core.vector_norm(tensor_of(x), ord=ord, axis=axis, keepdims=keepdims))


def matrix_norm(x: Array, /, *, keepdims: bool = False, ord: float | Literal["fro", "nuc"] = "fro") -> Array:
    """The norm "fro" or "nuc", or that of order 1, 2, infinity or their negations."""
    return Array(_core.matrix_norm(tensor_of(x), ord=ord, keepdims=keepdims))
