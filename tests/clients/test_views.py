"""Views and tiled layouts."""

import numpy as np
import pytest

from tests.conformance.compare import assert_close, assert_same
from tests.conformance.reference import DTYPES
from tests.support.basics import MATMUL, assert_serves, invalid, normal, sample

COPY = "y[i, j] = x[i, j]"


def assert_reads(pool, view, want):
    """Both by a download and by a kernel."""
    assert_same(view.numpy(), want)
    assert_same(pool.run(COPY, dict(x=view)), want)


def test_z_order(pool):
    view = pool.arange((64,), "f32").view((8, 8), tiles=[(4, 4), (2, 2)])
    assert view.numpy()[0].tolist() == [0, 1, 4, 5, 16, 17, 20, 21]
    order = np.arange(64, dtype=np.float32).reshape([2] * 6).transpose(0, 2, 4, 1, 3, 5)
    assert_reads(pool, view, order.reshape(8, 8))


@pytest.mark.parametrize(
    ("shape", "strides", "offset", "select"),
    [
        ((10, 6), None, 0, lambda x: x.reshape(10, 6)),
        ((10, 6), (1, 10), 0, lambda x: x.T),
        ((3, 4), (20, 2), 11, lambda x: x[1::2, 1:9:2]),
        ((6, 10), (-10, -1), 59, lambda x: x[::-1, ::-1]),
        ((4, 10), (0, 1), 20, lambda x: np.broadcast_to(x[2], (4, 10))),
        ((0, 10), None, 0, lambda x: x[:0]),
    ],
    ids=["reshaped", "transposed", "sliced", "reversed", "broadcast", "empty"],
)
def test_strided_views(pool, shape, strides, offset, select):
    x = normal(6, 10)
    assert_reads(pool, pool.put(x).view(shape, strides=strides, offset=offset), select(x))


def test_a_view_of_a_view_counts_from_its_first_element(pool):
    x = normal(20)
    assert_same(pool.put(x).view(10, offset=5).view(3, offset=2), x[7:10])


def test_a_view_may_change_the_dtype(pool):
    x = normal(4, 4)
    assert_reads(pool, pool.put(x).view((4, 8), dtype=np.uint16), x.view(np.uint16))


def test_any_byte_but_0_is_true(pool):
    view = pool.put(np.uint8([[0, 1, 2, 255]])).view((1, 4), dtype="bool")
    assert view.numpy().view(np.uint8).tolist() == [[0, 1, 1, 1]]
    assert pool.run("y = sum(x[i, j], i, j)", dict(x=view)) == 3


@pytest.mark.parametrize(("dtype", "bits"), [("u4", 4), ("u2", 2)])
def test_sub_byte_offsets_and_strides(pool, dtype, bits):
    raw = sample(40, dtype="u8")
    codes = (raw[:, None] >> np.arange(0, 8, bits) & 2**bits - 1).ravel().astype(DTYPES[dtype])
    view = pool.put(raw).view((5, 7), dtype=dtype, strides=(9, 1), offset=3)
    assert_reads(pool, view, codes[3:48].reshape(5, 9)[:, :7])


def test_quantised_blocks_read_in_place(pool):
    scales, codes = normal(6, dtype="f16"), sample(6, 32, dtype="i8")
    blocks = pool.put(np.hstack([scales.view(np.int8).reshape(6, 2), codes]))
    inputs = dict(
        s=blocks.view((6,), dtype="f16", strides=(17,)),
        q=blocks.view((6, 32), strides=(34, 1), offset=2),
    )
    got = pool.run("w[b, k]: f32 = q[b, k] * s[b]", inputs)
    assert_close(got, codes * scales.astype(np.float32)[:, None])


def test_a_view_keeps_its_bytes_alive(pool):
    x = normal(8)
    tensor = pool.put(x)
    view = tensor.view(4, offset=4)
    tensor.free()
    assert_same(view, x[4:])


def test_a_write_through_a_view_changes_only_its_elements(pool):
    x = sample(15, dtype="u4")
    tensor = pool.put(x)
    pool.run("v[i] = 9", dict(v=tensor.view(4, strides=(3,), offset=1)))
    x[1:11:3] = 9
    assert_same(tensor, x)


def test_a_write_reads_an_aliased_view_as_it_was(pool):
    x = normal(1001)
    tensor = pool.put(x)
    pool.run("to[i] = source[i]", dict(to=tensor.view(1000, offset=1), source=tensor.view(1000)))
    assert_same(tensor, np.concatenate([x[:1], x[:-1]]))


@pytest.mark.parametrize("strides", [(0, 1), (2, 1)])
def test_a_view_that_overlaps_itself_is_read_only(pool, strides):
    x = normal(16)
    tensor = pool.put(x)
    with invalid("window"):
        pool.run("window[i, j] = 1.0", dict(window=tensor.view((3, 4), strides=strides)))
    assert_same(tensor, x)


@pytest.mark.parametrize(
    ("shape", "options"),
    [
        ((17,), {}),
        ((16,), dict(offset=1)),
        ((1,), dict(offset=-1)),
        ((2,), dict(strides=(-1,))),
        ((9,), dict(strides=(2,))),
        ((9,), dict(dtype="f64")),
        ((129,), dict(dtype="u4")),
        ((-1,), {}),
        ((1,) * 17, {}),
        ((2**62, 2**62), {}),
        ((5,), dict(strides=(2**62,))),
        ((2,), dict(offset=2**63 - 1)),
        ((2,), dict(offset=2**63)),
        ((2.5,), {}),
        ((4, 4), dict(strides=(4,))),
        ((4,), dict(strides=())),
        ((4,), dict(dtype="f33")),
        ((4, 4), dict(strides=(4, 1), tiles=[(2, 2)])),
        ((8, 4), dict(tiles=[(2, 2)])),
    ],
    ids=str,
)
def test_bad_views(pool, shape, options):
    with invalid():
        pool.put(normal(16)).view(shape, **options)
    assert_serves(pool)


@pytest.mark.parametrize("dtype", ["f32", "i4"])
@pytest.mark.parametrize("tiles", [[(8, 4)], [(16, 12), (2, 3)]], ids=str)
def test_tiled_tensors_read_at_logical_coordinates(pool, dtype, tiles):
    x = sample(32, 24, dtype=dtype)
    assert_reads(pool, pool.put(x, tiles=tiles), x)


def test_tiles_may_overhang(pool):
    x = normal(13, 7)
    assert_reads(pool, pool.put(x, tiles=[(8, 4), (2, 2)]), x)


def test_tiles_are_stored_one_after_another(pool):
    x = normal(4, 6)
    stored = pool.put(x, tiles=[(2, 3)]).view(24)
    assert_same(stored, x.reshape(2, 2, 2, 3).transpose(0, 2, 1, 3).ravel())


def test_put_copies_and_retiles_a_tensor(pool):
    x = normal(32, 24)
    first = pool.put(x, tiles=[(8, 4)])
    copies = [pool.put(first), pool.put(first, tiles=[(16, 12), (2, 3)])]
    pool.run("x[i, j] += 1", dict(x=first))
    assert_same(first, x + 1)
    for copy in copies:
        assert_same(copy, x)


def test_a_product_of_tiled_tensors(pool):
    a, b = normal(32, 48), normal(48, 40)
    inputs = dict(a=pool.put(a, tiles=[(16, 8), (4, 4)]), b=pool.put(b, tiles=[(6, 20)]))
    assert_close(pool.run(MATMUL, inputs), a @ b)


@pytest.mark.parametrize(
    "tiles", [[(4,)], [(0, 4)], [(-2, 2)], [(4, 4), (3, 2)], [(2, 2), (4, 4)], (4, 4)], ids=str
)
def test_bad_tiles(pool, tiles):
    with invalid("tile"):
        pool.put(normal(8, 8), tiles=tiles)
    assert_serves(pool)


INDICES = [
    *(1, -1, np.int64(2), (), ..., None, (0, -2, 4), np.s_[1:], np.s_[::-1], np.s_[9:], np.s_[:-9]),
    *(np.s_[:, 1], np.s_[..., ::-2], np.s_[None, 1, ..., None, -3:9:2], np.s_[2:0:-1, 3:1, 4]),
    np.s_[:: 10**30, ..., -1 :: -(10**30)],
]


@pytest.mark.parametrize("dtype", ["f32", "i4"])
def test_basic_indexing_and_transposing_are_numpys(pool, dtype):
    x = sample(3, 5, 5, dtype=dtype)
    tensor = pool.put(x)
    for view, want in (tensor, x), (tensor[::-1, 1:].T[::-1], x[::-1, 1:].T[::-1]):
        for index in INDICES:
            try:
                part = np.asarray(want[index])
            except IndexError:
                with pytest.raises(IndexError):
                    view[index]
            else:
                assert_same(view[index].numpy(), part)
                assert_same(view[index].T.numpy(), part.T)


def test_an_indexed_view_shares_its_bytes(pool):
    x = np.zeros((3, 4), np.float32)
    tensor = pool.put(x)
    pool.run("v[i, j] = 1 + i", dict(v=tensor.T[::-3, None, 1]))
    x.T[::-3, 1] = 1, 2
    assert [row.numpy().tolist() for row in tensor] == x.tolist()


@pytest.mark.parametrize(
    ("index", "cause"),
    [
        (2, "outside dimension 0"),
        ((0, -4), "outside dimension 1"),
        ((0, 0, 0), "too many"),
        ((..., ...), "only one"),
        (np.s_[::0], "zero"),
        (np.s_[0.5:], "integers"),
        ([0, 1], "gather"),
        (np.array([0]), "gather"),
        (True, "gather"),
    ],
    ids=str,
)
def test_other_indices_are_refused(pool, index, cause):
    with invalid(cause) as caught:
        pool.zeros((2, 3))[index]
    assert isinstance(caught.value, IndexError)


def test_a_tiled_tensor_is_not_indexed_as_if_it_were_row_major(pool):
    pool.put(normal(4, 4), tiles=[(2, 2)], name="tiled")
    tensor = pool.get("tiled")
    for view in lambda: tensor[1], lambda: tensor.T:
        with invalid("tiled", "pool.put"):
            view()
    tensor.free()
