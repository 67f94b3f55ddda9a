import statistics
from collections import defaultdict

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from robomdp import Policy, estimate, solve
from robomdp.estimation.counting import counter, hash_counter
from robomdp.estimation.counting.group_statistics import GroupStatistics
from robomdp.estimation.discretize.grid import bin_indices
from robomdp.estimation.grouping import group_rows
from tests.estimation.logs import HEADER, cart

KEY = st.sampled_from([-(2**63), -(2**31), -1, 0, 1, 200, 2**30, 2**40, 2**63 - 1])
ROWS = st.lists(st.tuples(st.tuples(*[KEY] * 4), st.floats(-9, 9)), min_size=2, max_size=40)
SMALL_ROWS = st.lists(
    st.tuples(st.tuples(*[st.integers(-1, 2)] * 4), st.floats(-9, 9)), min_size=1, max_size=40
)


@settings(max_examples=60)
@given(ROWS)
def test_merged_counts_match_a_dictionary_for_keys_of_any_size(rows):
    expected = defaultdict(list)
    for key, value in sorted(rows):
        expected[key].append(value)
    keys = np.array([key for key, _ in rows]).T
    values = np.array([value for _, value in rows])
    counts = GroupStatistics.merge(
        [GroupStatistics.of([*keys[:, i::2]], values[i::2]) for i in (0, 1)]
    )
    assert list(zip(*counts.keys, strict=True)) == list(expected)
    assert counts.count.tolist() == [len(group) for group in expected.values()]
    assert counts.total == pytest.approx([sum(group) for group in expected.values()], abs=1e-9)
    variances = [statistics.pvariance(group) for group in expected.values()]
    assert counts.spread / counts.count == pytest.approx(variances, abs=1e-9)


@pytest.mark.slow
@settings(max_examples=60)
@given(st.lists(st.one_of(ROWS, SMALL_ROWS), min_size=1, max_size=4))
def test_a_hash_counter_that_fills_up_or_meets_new_ranges_loses_no_row(batches):
    def columns(rows):
        return [*np.array([key for key, _ in rows]).T], np.array([value for _, value in rows])

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(hash_counter, "CAPACITY", 8)
        table = hash_counter.HashCounter()
    parts = [part for rows in batches for part in table.add(*columns(rows))] + table.flush()
    found = GroupStatistics.merge(parts)
    expected = GroupStatistics.merge(
        [GroupStatistics.of(*columns([row for rows in batches for row in rows]))]
    )
    np.testing.assert_equal([*found.keys, found.count], [*expected.keys, expected.count])
    np.testing.assert_allclose(
        [found.total, found.spread], [expected.total, expected.spread], atol=1e-9
    )


@pytest.mark.slow
def test_hash_counters_give_the_same_model(monkeypatch):
    logs = [(HEADER, cart(rows)) for rows in (300, 200, 100)]
    plain = estimate(logs, bins=9)
    monkeypatch.setattr(counter, "HASH_COUNTER_ROWS", 150)
    counted = estimate(logs, bins=9)
    assert list(counted.states) == list(plain.states)
    assert (counted.N != plain.N).nnz == 0
    np.testing.assert_allclose(counted.R_variance, plain.R_variance, atol=1e-12)


@pytest.mark.parametrize("n_columns", [1, 2, 3, 9])
@pytest.mark.parametrize(
    ("dtype", "low", "high"),
    [
        (bool, 0, 2),
        (np.uint8, 0, 256),
        (np.uint8, 250, 256),
        (np.int8, -128, 128),
        (np.int32, -70_000, -69_990),
        (np.int64, -(2**30), 2**30),
        (np.uint64, 2**63, 2**63 + 300),
        (np.int64, -(2**63), 2**63 - 1),
    ],
)
def test_rows_are_grouped_as_numpy_groups_them(dtype, low, high, n_columns):
    random = np.random.default_rng(0)
    rows = random.integers(low, high, (2000, n_columns), dtype)[random.integers(2000, size=3000)]
    _, first_rows, groups = np.unique(rows, axis=0, return_index=True, return_inverse=True)
    np.testing.assert_equal(group_rows([*rows.T]), (first_rows, groups.ravel()))


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int64])
def test_long_columns_get_the_bins_that_a_binary_search_gives(dtype):
    edges = np.array([-1e300, -2.0, -0.3, 0.1, 0.7, 3.0, 1e300])
    on_edges = edges[1:-1].astype(dtype)
    beside_edges = [np.nextafter(on_edges, side).astype(dtype) for side in (-np.inf, np.inf)]
    values = np.tile(np.concatenate([on_edges, *beside_edges]), 5000)
    np.testing.assert_array_equal(bin_indices(values, edges), edges.searchsorted(values, "right"))


def test_cells_that_outgrow_64_bits_never_collide():
    corners = np.vstack([np.eye(150), np.zeros(150), 2 * np.ones(150)]).astype(int)
    model = estimate({"state": corners, "next_state": corners[::-1]})
    assert sorted(model.states) == sorted(map(tuple, corners.tolist()))
    assert model.N.nnz == 152


def test_a_large_mean_does_not_swamp_the_variance():
    table = {"state": [0] * 3, "next_state": [0] * 3, "reward": [1e9, 1e9 + 1, 1e9 + 2]}
    assert estimate([table, dict(table)]).reward_variance(0) == pytest.approx(0.8)


@pytest.mark.parametrize("highest", [2, 9, 10**6])
def test_a_batch_of_unknown_states_acts_as_each_does_alone(highest):
    random = np.random.default_rng(0)
    states, queries = random.integers(highest, size=(2, 200, 12))
    table = {"state": states, "next_state": states, "action": np.arange(200), "reward": [1] * 200}
    model = estimate(table)
    policy = Policy.from_solution(model, solve(model, discount=0.5))
    actions, _ = policy.act(queries)
    assert list(actions) == [policy(query) for query in queries]
    chosen = ((queries - states[actions]) ** 2).sum(axis=1)
    np.testing.assert_equal(chosen, ((queries[:, None] - states) ** 2).sum(axis=2).min(axis=1))
