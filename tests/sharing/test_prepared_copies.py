"""A resident operand that is read again unchanged keeps a copy, arranged for its kernel."""

import numpy as np
import pytest

import tilepool as tp
from tests.conformance import reference
from tests.support.basics import integers, normal
from tests.support.teams import SharedServer

PRODUCT = "y[m, n] = sum(x[m, k] * w[k, n], k)"
MIB = 1 << 20


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    teams = dict(small=dict(memory="16MiB"), large=dict(memory="64MiB"))
    server = SharedServer(tmp_path_factory.mktemp("server"), teams, ["--memory=64MiB"])
    yield server
    server.stop()


@pytest.fixture
def small(shared):
    with shared.pool_of("small") as pool:
        yield pool


def copied(server, team="small"):
    return server.figure("memory_prepared_bytes", team)


def weights():
    """Of 2 MiB."""
    return integers(1, "f32", 512, 1024)


def check(pool, w, times=3, formula=PRODUCT, **more):
    x = integers(0, "f32", 24, w.shape[0])
    for _ in range(times):
        got = pool.run(formula, dict(x=x, w=w, **more))
        np.testing.assert_array_equal(got, x @ np.asarray(w) * more.get("scale", 1))


def test_the_second_read_makes_a_copy_which_is_charged_and_freed(shared, small):
    w = small.put(weights())
    check(small, w, 1)
    assert copied(shared) == 0
    check(small, w)
    assert 2 * MIB <= copied(shared) < 3 * MIB
    assert small.status().memory_used == 2 * MIB + copied(shared)
    w.free()
    assert small.status().memory_used == 0


def test_a_write_through_any_view_drops_it(shared, small):
    w = small.put(weights())
    check(small, w)
    small.run("v[700] = 100", dict(v=w.view((512 * 1024,))))
    assert copied(shared) == 0
    check(small, w)
    x = integers(0, "f32", 24, 512)
    for _ in range(3):  # These write it, and then read it under another name.
        inputs = dict(x=x, w=w, v=w.view((512 * 1024,)))
        got = small.run(f"v[5] += 1\n{PRODUCT}", inputs)
        np.testing.assert_array_equal(got, x @ np.asarray(w))


def test_restoring_drops_it(shared, small):
    w = small.put(weights(), name="w")
    small.run("w[3, n] = 9", dict(w=w))
    check(small, w)
    assert copied(shared) > 0
    small.restore("w")
    np.testing.assert_array_equal(np.asarray(w), weights())
    check(small, w)
    w.free()


def test_views_and_scalars_do_not_share_one(small):
    w = small.put(weights())
    for offset in (0, 256 * 1024, 0):
        check(small, w.view((256, 1024), offset=offset))
    for scale in (2.0, 4.0):
        formula = "y[m, n] = sum(x[m, k] * clamp(w[k, n] * scale, -99, 99), k)"
        check(small, w, formula=formula, scale=scale)


@pytest.mark.parametrize(("team", "mebibytes"), [("small", 14), ("large", 62)])
def test_it_is_given_up_for_any_request(shared, small, team, mebibytes):
    w = small.put(weights())
    check(small, w)
    assert copied(shared) > 0
    with shared.pool_of(team) as pool:
        filler = pool.zeros((mebibytes * MIB,), "u8")
        assert copied(shared) == 0
        filler.free()


@pytest.mark.parametrize("dtype", ["f32", "bf16"])
@pytest.mark.parametrize(
    "levels",
    [[], [tp.cubes(m=8, n=96), tp.walk(k=100)], [tp.cubes(n=256).across(k=3), tp.walk(k=64)]],
)
def test_it_changes_no_bit(any_pool, dtype, levels):
    x, w = (normal(*shape).astype(reference.DTYPES[dtype]) for shape in [(40, 701), (701, 499)])
    inputs, before = dict(x=x, w=any_pool.put(w)), any_pool.status().memory_used
    options = dict(partitioning=tp.Partitioning(*levels)) if levels else {}
    first, *later = (any_pool.run(PRODUCT, inputs, **options).tobytes() for _ in range(4))
    assert later == [first] * 3
    if dtype == "f32" and not levels:
        assert any_pool.status().memory_used > before
