"""Kills a server at random moments of puts, writes, saves and frees, and checks what comes back."""

import random
import threading

import numpy as np
import pytest

import tilepool as tp

SIZE = 150_000
BUMP_ONE, BUMP_BOTH = "a[i] += 1", "a[i] += 1; b[i] += 1"


class Ledger:
    """What a client knows of some names, which all have one value and are saved together.

    A state is `(value, stored value)`, or None while there is no such name.
    """

    def __init__(self, pool, names, seed):
        self.pool, self.names, self.random = pool, names, random.Random(seed)
        self.acknowledged = self.under_way = None
        self.counter = 0

    def step(self, state, call):
        self.under_way = state
        call()
        self.acknowledged = state

    def put(self):
        value = self.counter = self.counter + 1000
        array = np.full(SIZE, value, np.int32)
        self.step((value, value), lambda: [self.pool.put(array, name=name) for name in self.names])

    def write(self):
        value, stored = self.acknowledged
        inputs = dict(zip("ab", map(self.pool.get, self.names), strict=False))
        formula = BUMP_BOTH if len(inputs) == 2 else BUMP_ONE
        self.step((value + 1, stored), lambda: self.pool.run(formula, inputs))

    def save(self):
        value, _ = self.acknowledged
        self.step((value, value), lambda: self.pool.save(*self.names))

    def free(self):
        self.step(None, self.pool.get(self.names[0]).free)

    def work(self, errors):
        """Until the server goes. Only a lone name is put or freed: two would take two steps."""
        actions = [self.write, self.save] + [self.put, self.put, self.free] * (len(self.names) == 1)
        try:
            while True:
                (self.random.choice(actions) if self.acknowledged else self.put)()
        except Exception as error:
            errors.append(error)

    def check(self):
        """Returns whether a name had to be restored."""
        allowed = {self.acknowledged, self.under_way}
        if not set(self.names) <= set(self.pool.names()):
            assert None in allowed
            self.acknowledged = self.under_way = None
            return False
        values, was_lost = set(), False
        for name in self.names:
            try:
                values.update(np.unique(self.pool.get(name).numpy()).tolist())
            except tp.Error as error:
                if error.code != "DATA_LOSS":
                    raise
                values.update(np.unique(self.pool.restore(name).numpy()).tolist())
                was_lost = True
        assert len(values) == 1, f"{self.names} are torn, or apart"
        (value,) = values
        states = [state for state in allowed if state]
        if was_lost:
            assert value in {stored for current, stored in states if current != stored}
        else:
            assert value in {current for current, _ in states}
        self.acknowledged = self.under_way = value, value
        return was_lost


@pytest.mark.parametrize("kills", [12, pytest.param(200, marks=pytest.mark.long)])
def test_each_name_comes_back_whole(start_server, kills):
    server, chance = start_server(), random.Random(kills)
    pool = server.connect()
    groups = [["one"], ["two"], ["left", "right"]]
    ledgers = [Ledger(pool, names, chance.random()) for names in groups]
    for ledger in ledgers:
        ledger.put()
        ledger.write()
    restored = 0
    for _ in range(kills):
        errors = []
        threads = [threading.Thread(target=ledger.work, args=[errors]) for ledger in ledgers]
        for thread in threads:
            thread.start()
        threading.Event().wait(chance.uniform(0, 0.1))
        server.kill()
        for thread in threads:
            thread.join()
        assert {getattr(error, "code", error) for error in errors} == {"UNAVAILABLE"}
        server.start()
        restored += sum(ledger.check() for ledger in ledgers)
        assert len(server.stored_files()) == len(pool.names())
    assert restored > 0
