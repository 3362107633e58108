"""A request's writes to resident tensors happen wholly or not at all."""

import numpy as np
import pytest

from tests.conformance.compare import assert_same
from tests.support.basics import ENDLESS_SUM, fails, normal, sample

BAD = dict(ids=np.int32([2, 0, 77, 1]), table=np.ones(5, "f"))


@pytest.mark.parametrize(
    "formula",
    [
        "c[t] = table[ids[t]]",
        "c[ids[t]] = 5",
        "c[ids[t]] += 1",
        "c[t] = c[t] + 1; c[3 - t] = 2 * c[t]; y[t] = table[ids[t]]",
        "at[t] = 3 - at[t]; c[at[t] // 2] = 9; at[t] = 0; y[t] = table[ids[t]]",
    ],
)
def test_a_bad_index_leaves_nothing_written(each_pool, formula):
    before = dict(c=normal(4), at=np.int32([0, 1, 1, 3]))
    resident = {name: each_pool.put(value) for name, value in before.items()}
    with fails("OUT_OF_RANGE"):
        each_pool.run(formula, BAD | resident)
    for name, value in before.items():
        assert_same(resident[name].numpy(), value)


@pytest.mark.parametrize("dtype", ["f8e5m2", "i4", "f64"])
def test_undoing_keeps_every_bit(pool, dtype):
    before = sample(3, 5, dtype=dtype)
    before[1, 1] = 0 if dtype == "i4" else np.inf
    c = pool.put(before)
    with fails("OUT_OF_RANGE"):
        pool.run("c[i, j] = 1; y[t] = table[ids[t]]", BAD | dict(c=c[1:]))
    assert c.numpy().tobytes() == before.tobytes()


def test_a_deadline_leaves_nothing_written(pool):
    c = pool.put(normal(1000))
    pool.compile(f"c[i] += 1; {ENDLESS_SUM}", dict(c=c))
    with fails("DEADLINE_EXCEEDED"):
        pool.run(f"c[i] += 1; {ENDLESS_SUM}", dict(c=c), timeout=0.2)
    assert_same(c.numpy(), normal(1000))


def test_a_scatter_saves_only_its_elements(pool):
    inputs = dict(cache=pool.zeros((4096, 256)), k=normal(256), at=7)
    plan = pool.explain(f"cache[at, d] = k[d]; {ENDLESS_SUM}", inputs)
    assert plan.workspace_bytes < 1 << 20


def test_with_no_room_to_undo_a_tensor_is_damaged_until_it_is_overwritten(start_server):
    pool = start_server("--memory=8MiB").connect()
    c = pool.zeros(1_500_000)
    inputs = BAD | dict(c=c)
    step = "c[i] += 1; y[t] = table[ids[t]]"
    pool.run(step, inputs | dict(ids=np.int32([0, 1])))
    assert (c.numpy() == 1).all()

    with fails("OUT_OF_RANGE"):
        pool.run(step, inputs)
    for read in c.numpy, c[:3].numpy, lambda: pool.run("y = c[0]", inputs):
        with fails("DATA_LOSS", "damaged"):
            read()
    with fails("DATA_LOSS"):
        pool.run("c[i] = 4", dict(c=c[1:]))
    pool.run("c[i] = 4", inputs)
    assert (c.numpy() == 4).all()
