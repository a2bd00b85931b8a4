"""Memory that goes to and from NumPy, and other libraries by the same protocols."""

import weakref
from typing import Any

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from weft import _core as c

DTYPES = {
    c.bool_: np.bool_, c.u8: np.uint8, c.u16: np.uint16, c.u32: np.uint32, c.u64: np.uint64,
    c.i8: np.int8, c.i16: np.int16, c.i32: np.int32, c.i64: np.int64,
    c.f16: np.float16, c.bf16: ml_dtypes.bfloat16, c.f32: np.float32, c.f64: np.float64,
    c.c64: np.complex64, c.c128: np.complex128,
}  # fmt: skip


class OnlyDLPack:
    """An array of a library that has no buffer, and predates DLPack 1.0."""

    def __init__(self, capsule: object) -> None:
        self.capsule = capsule

    def __dlpack__(self, stream: None = None) -> object:
        return self.capsule

    def __dlpack_device__(self) -> tuple[int, int]:
        return 1, 0


def address(array: Any) -> int:
    return int(array.ctypes.data)


@pytest.mark.parametrize("dtype", c.DType)
def test_every_type_comes_back_in_every_layout(dtype: c.DType) -> None:
    whole = np.arange(24).reshape(4, 6).astype(DTYPES[dtype])
    for array in (whole, whole.T, whole[::-2, 1::2], whole[:0], whole[1, 2], np.broadcast_to(whole[0], (2, 6))):
        for x in (c.tensor(array), c.from_dlpack(array), c.from_dlpack(c.tensor(array).__dlpack__())):
            assert x.dtype == dtype
            assert_array_equal(x.numpy(), array, strict=True)


def test_another_byte_order_and_the_field_of_a_record_are_read() -> None:
    records = np.array([(1, 2.5), (3, 4.5)], dtype=[("count", "u1"), ("mean", "<f8")])
    assert c.from_dlpack(records["mean"]).numpy().tolist() == [2.5, 4.5]
    assert c.tensor(np.array([1, 256], ">i4")).numpy().tolist() == [1, 256]


@pytest.mark.parametrize("array", [np.ones(2, np.longdouble), np.array([None]), np.ones(2, ml_dtypes.int4), object()])
def test_what_has_no_tensor_is_refused(array: object) -> None:
    with pytest.raises(TypeError, match="test_core_arrays.py"):
        c.from_dlpack(array)


def test_nothing_is_copied_on_the_way_in_or_out() -> None:
    array = np.arange(4.0)
    assert address(c.from_dlpack(array).numpy()) == address(array)
    assert address(c.from_dlpack(OnlyDLPack(array.__dlpack__())).numpy()) == address(array)
    x = c.tensor(array)
    assert address(np.from_dlpack(x)) == address(np.asarray(x)) == address(x.numpy()) != address(array)
    assert not np.from_dlpack(x).flags.writeable
    assert not x.numpy().flags.writeable
    np.from_dlpack(x, copy=True)[0] = 9
    np.array(x)[0] = 9
    assert x.numpy()[0] == 0


def test_a_pending_op_does_not_see_a_later_change() -> None:
    array = np.zeros(3)
    borrowed, copied = c.from_dlpack(array), c.tensor(array)
    early = borrowed + 1
    array[:] = 5
    assert [x.numpy()[0] for x in (early, borrowed + 1, copied + 1)] == [1, 6, 1]


def test_a_borrowed_array_lives_as_long_as_it_is_needed() -> None:
    array = np.ones(3)
    alive = weakref.ref(array)
    total = c.sum(c.unchanging(c.from_dlpack(array)))
    del array
    c.stats()
    assert alive() is not None
    assert total.item() == 3
    del total
    c.stats()
    assert alive() is None


def test_capsules_share_memory_with_nothing() -> None:
    constant = c.tensor(np.arange(100.0))

    def aliases(inputs: dict[str, c.Tensor]) -> dict[str, c.Tensor]:
        twice = inputs["x"] * 2
        return {"input": inputs["x"], "constant": constant, "a": twice, "b": twice}

    run = c.Program.trace(aliases, {"x": constant + 0}).flat(["x"], ["input", "constant", "a", "b"])
    for given in (np.ones(100), c.tensor(np.ones(100))):
        arrays = [np.from_dlpack(OnlyDLPack(capsule)) for capsule in run.capsules([given]) + run.capsules([given])]
        assert [array[99] for array in arrays] == [1, 99, 2, 2] * 2
        assert len({address(array) for array in [*arrays, np.asarray(given), constant.numpy()]}) == 10
