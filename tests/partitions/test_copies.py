import pickle

import numpy as np
from numpy.testing import assert_array_equal

from shapdist.partitions.copies import ArrayPool

COLUMN = np.arange(20_000.0)


def test_equal_arrays_become_one_and_others_stay_apart():
    changed = np.r_[COLUMN[:-1], 0.0]
    others = [changed, COLUMN.view(np.int64), COLUMN.reshape(2, -1), COLUMN[::-1]]
    pool = ArrayPool()
    assert pool.shared(COLUMN) is COLUMN
    found = pool.shared({"copies": (COLUMN.copy(), [COLUMN.copy()]), "others": others})
    assert found["copies"][0] is found["copies"][1][0] is COLUMN
    assert all(each is other for each, other in zip(found["others"], others, strict=True))


def test_a_received_array_lets_go_of_its_message():
    received = np.frombuffer(COLUMN.tobytes() * 2)[:20_000]
    kept = ArrayPool().shared(received)
    assert kept.flags.owndata
    assert_array_equal(kept, COLUMN)
    assert ArrayPool().shared(received, are_own=True) is received


def test_a_pool_travels_without_its_arrays():
    pool = ArrayPool()
    pool.shared(COLUMN)
    assert len(pickle.dumps(pool)) < 200
