import statistics
from collections import defaultdict

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from robomdp import estimate
from robomdp.estimation import grouping
from robomdp.estimation.counting import hash_counter, transition_counts
from robomdp.estimation.counting.group_statistics import GroupStatistics
from tests.estimation.logs import HEADER, cart

KEY = st.sampled_from([-(2**63), -(2**31), -1, 0, 1, 200, 2**30, 2**40, 2**63 - 1])
ROWS = st.lists(st.tuples(st.tuples(*[KEY] * 4), st.floats(-9, 9)), min_size=2, max_size=40)
SMALL_ROWS = st.lists(
    st.tuples(st.tuples(*[st.integers(-1, 2)] * 4), st.floats(-9, 9)), min_size=1, max_size=40
)


def use_numba(patch):
    patch.setattr(grouping, "SMALL_BATCH", 1)
    patch.setattr(grouping, "ROWS_WORTH_COMPILING", 0)


@pytest.mark.parametrize("compiled", [False, True])
@settings(max_examples=60)
@given(ROWS)
def test_merged_counts_match_a_dictionary_for_keys_of_any_size(compiled, rows):
    expected = defaultdict(list)
    for key, value in sorted(rows):
        expected[key].append(value)
    keys, values = np.array([key for key, _ in rows]).T, np.array([value for _, value in rows])
    with pytest.MonkeyPatch.context() as patch:
        if compiled:
            use_numba(patch)
        counts = GroupStatistics.merge(
            [GroupStatistics.of([*keys[:, i::2]], values[i::2]) for i in (0, 1)]
        )
    assert list(zip(*counts.keys, strict=True)) == list(expected)
    assert counts.count.tolist() == [len(group) for group in expected.values()]
    assert counts.total == pytest.approx([sum(group) for group in expected.values()], abs=1e-9)
    variances = [statistics.pvariance(group) for group in expected.values()]
    assert counts.spread / counts.count == pytest.approx(variances, abs=1e-9)


@settings(max_examples=60)
@given(st.lists(st.one_of(ROWS, SMALL_ROWS), min_size=1, max_size=4))
def test_a_ledger_that_fills_up_or_meets_new_ranges_loses_no_row(batches):
    def columns(rows):
        return [*np.array([key for key, _ in rows]).T], np.array([value for _, value in rows])

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(hash_counter, "CAPACITY", 8)
        book = hash_counter.HashCounter()
    parts = [part for rows in batches for part in book.add(*columns(rows))] + book.emptied()
    found = GroupStatistics.merge(parts)
    expected = GroupStatistics.merge(
        [GroupStatistics.of(*columns([row for rows in batches for row in rows]))]
    )
    np.testing.assert_equal([*found.keys, found.count], [*expected.keys, expected.count])
    np.testing.assert_allclose(
        [found.total, found.spread], [expected.total, expected.spread], atol=1e-9
    )


def test_ledgers_give_the_same_model(monkeypatch):
    logs = [(HEADER, cart(rows)) for rows in (300, 200, 100)]
    plain = estimate(logs, bins=9)
    monkeypatch.setattr(transition_counts, "LEDGER_ROWS", 150)
    counted = estimate(logs, bins=9)
    assert list(counted.states) == list(plain.states)
    assert (counted.N != plain.N).nnz == 0
    np.testing.assert_allclose(counted.R_variance, plain.R_variance, atol=1e-12)


def test_compiled_loops_give_the_same_model_bit_for_bit(monkeypatch):
    log = HEADER, cart(300)
    plain = estimate(log, bins=9)
    use_numba(monkeypatch)
    np.testing.assert_equal(estimate(log, bins=9).to_record(), plain.to_record())


def test_cells_that_outgrow_64_bits_never_collide():
    corners = np.vstack([np.eye(150), np.zeros(150), 2 * np.ones(150)]).astype(int)
    model = estimate({"state": corners, "next_state": corners[::-1]})
    assert sorted(model.states) == sorted(map(tuple, corners.tolist()))
    assert model.N.nnz == 152


def test_a_large_mean_does_not_swamp_the_variance():
    table = {"state": [0] * 3, "next_state": [0] * 3, "reward": [1e9, 1e9 + 1, 1e9 + 2]}
    assert estimate([table, dict(table)]).reward_variance(0) == pytest.approx(0.8)
