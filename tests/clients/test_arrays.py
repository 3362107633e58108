"""Inputs as people have them give the same results as clean ones."""

import ctypes

import dask.array as da
import ml_dtypes
import numpy as np
import pytest

from tests.conformance.compare import assert_same
from tests.conformance.reference import DTYPES
from tests.support.basics import MIB, assert_serves, invalid, normal, sample
from tilepool import _dlpack

COPY = "y[i, j] = x[i, j]"


def read_only(array):
    array.flags.writeable = False
    return array


def misaligned(array):
    buffer = bytearray(1) + array.tobytes()
    return np.frombuffer(buffer, array.dtype, offset=1).reshape(array.shape)


AWKWARD = {
    "transposed": lambda rows, columns: normal(columns, rows).T,
    "sliced": lambda rows, columns: normal(2 * rows, columns + 3)[::2, 3:],
    "reversed": lambda rows, columns: normal(rows, columns)[::-1, ::-1],
    "broadcast": lambda rows, columns: np.broadcast_to(normal(columns), (rows, columns)),
    "big-endian": lambda rows, columns: normal(columns, rows).astype(">f4").T,
    "read-only": lambda rows, columns: read_only(normal(rows, columns)),
    "misaligned": lambda rows, columns: misaligned(normal(rows, columns)),
    "float64": lambda rows, columns: normal(rows, columns, dtype="f64"),
    "long long": lambda rows, columns: sample(rows, columns, dtype="i64").astype(np.longlong),
    "packed": lambda rows, columns: sample(columns, rows, dtype="i4").T,
    "subclass": lambda rows, columns: normal(rows, columns).view(np.matrix),
}


@pytest.mark.parametrize("shape", [(5, 7), (3, MIB + 1), (0, 4)], ids=["small", "big", "empty"])
@pytest.mark.parametrize("kind", AWKWARD)
def test_awkward_arrays(pool, kind, shape):
    x = AWKWARD[kind](*shape)
    clean = np.ascontiguousarray(x, x.dtype.newbyteorder("=") if x.dtype.kind == "f" else None)
    assert_same(pool.run(COPY, dict(x=x)), clean)
    assert_same(pool.put(x).numpy(), clean)


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_dtype_crosses_the_wire(pool, dtype):
    x = sample(3, 7, dtype=dtype)
    tensor = pool.put(x)
    assert (tensor.shape, tensor.dtype, tensor.device) == (
        x.shape,
        x.dtype,
        pool.status().devices[0],
    )
    assert_same(tensor.numpy(), x)
    assert_same(pool.run(COPY, dict(x=x)), x)


def test_rank_0(pool):
    x = np.array(2.5, np.float16)
    assert_same(pool.run("y = x * 2", dict(x=x)), np.array(5, np.float16))
    assert_same(pool.put(x).numpy(), x)


def test_lists_are_arrays(pool):
    assert_same(pool.run(COPY, dict(x=[[1.5, 2]])), np.array([[1.5, 2]]))


@pytest.mark.parametrize("dtype", ["f32", "i4", "bool"])
@pytest.mark.parametrize("columns", [7, 2 * MIB])
def test_results_are_writable(pool, dtype, columns):
    x = sample(3, columns, dtype=dtype)
    assert pool.run(COPY, dict(x=x)).flags.writeable
    assert pool.put(x).numpy().flags.writeable


@pytest.mark.parametrize(
    ("number", "want"),
    [
        (3, np.int64(3)),
        (-(2**63), np.int64(-(2**63))),
        (2**64 - 1, np.int64(-1)),
        (np.uint64(2**63), np.int64(-(2**63))),
        (np.int8(-4), np.int64(-4)),
        (ml_dtypes.int4(-3), np.int64(-3)),
        (0.5, np.float32(0.5)),
        (np.float64(0.25), np.float32(0.25)),
        (np.float16(1.5), np.float32(1.5)),
        (ml_dtypes.bfloat16(1.5), np.float32(1.5)),
        (True, np.True_),
        (np.False_, np.False_),
    ],
)
def test_numbers(pool, number, want):
    assert_same(pool.run("y = s", dict(s=number)), want)


@pytest.mark.parametrize(
    ("value", "word"),
    [
        (np.zeros((1, 1), np.complex64), "complex64"),
        (np.zeros((1, 1), np.uint64), "uint64"),
        (np.zeros((1, 1), "datetime64[s]"), "datetime64"),
        (np.zeros((1, 1), ml_dtypes.float8_e4m3fnuz), "float8_e4m3fnuz"),
        (np.array([["text"]]), "U4"),
        (np.complex64(1), "complex64"),
        (1j, "complex128"),
        (None, "object"),
        ([[1], [2, 3]], "array"),
        (2**64, "64 bits"),
    ],
)
def test_unsupported_inputs_are_named(pool, value, word):
    with invalid("input x", word):
        pool.run(COPY, dict(x=value))
    assert_serves(pool)


HIDDEN = np.ma.masked_less([[3.0, -1.0], [4.0, 5.0]], 0)


class Variable:
    """As a netCDF file's, which reads as a masked array."""

    def __array__(self, dtype=None, copy=None):
        return HIDDEN


@pytest.mark.parametrize(
    "x",
    [HIDDEN, list(HIDDEN), [[1.0, np.ma.masked]], Variable(), da.from_array(HIDDEN, 1)],
    ids=["array", "rows", "constant", "variable", "dask"],
)
def test_masked_elements_are_refused_wherever_an_array_is_taken(pool, x):
    uses = [
        lambda: pool.run(COPY, dict(x=x)),
        lambda: pool.put(x),
        lambda: pool.matmul(x, np.ones(2)),
        lambda: pool.einsum("ij", x),
        lambda: pool.softmax(x),
        lambda: pool.conv(x, np.ones((1, 2, 1))),
        lambda: pool.attention(*[np.ones((1, 2, 2))] * 3, mask=x),
    ]
    for use in uses:
        with invalid("masked", "filled"):
            use()


def test_a_mask_that_hides_nothing_is_no_obstacle(pool):
    assert_same(pool.run(COPY, dict(x=HIDDEN[1:])), HIDDEN.data[1:])


class Foreign:
    """Another library's tensor, which offers nothing but DLPack."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **options):
        return _dlpack.to_capsule(self.array, **options)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


@pytest.mark.parametrize("dtype", ["f32", "i64", "bool", "bf16", "f8e4m3"])
def test_dlpack_inputs(pool, dtype):
    x = sample(7, 3, dtype=dtype).T
    assert_same(pool.run(COPY, dict(x=Foreign(x))), x)
    assert_same(pool.put(Foreign(x)), x)


def test_a_tensor_that_will_not_export_is_named(pool):
    class Elsewhere(Foreign):
        def __dlpack__(self, **options):
            raise BufferError("it is on another device")

    with invalid("input x", "another device"):
        pool.run(COPY, dict(x=Elsewhere(normal(1, 1))))


def test_a_tensor_with_no_storage_is_not_read_from_other_memory(pool):
    class Hollow(Foreign):
        def __dlpack__(self, **options):
            capsule = super().__dlpack__(**options)
            ctypes.c_void_p.from_address(_dlpack._tensor_in(capsule)).value = None
            return capsule

    with invalid("input x", "Hollow", "no storage"):
        pool.run(COPY, dict(x=Hollow(normal(2, 2))))
    assert pool.put(Hollow(normal(0, 2))).shape == (0, 2)


def test_tensors_convert_by_downloading(pool):
    x = normal(3, 7)
    tensor = pool.put(x)
    assert_same(np.from_dlpack(tensor), x)
    assert_same(np.asarray(tensor, np.float64), x.astype(np.float64))
    with pytest.raises(ValueError, match="copy"):
        tensor.__array__(copy=False)  # As NumPy 2 asks.
    with pytest.raises(BufferError, match="i4"):
        np.from_dlpack(pool.put(sample(2, dtype="i4")))
