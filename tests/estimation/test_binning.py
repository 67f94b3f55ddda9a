import numpy as np
import pytest

from robomdp import estimate
from robomdp.errors import ConfigError, DataError
from robomdp.estimation.binning import data_summary
from tests.estimation.logs import outcomes


def edges(values, bins, **keywords):
    model = estimate({"x": values, "next_x": values}, state="x", bins={"x": bins}, **keywords)
    return model.discretizer.states.edges["x"].tolist()


def test_a_count_a_width_and_quantiles_place_their_edges():
    assert edges([0.0, 0.5, 8.0], 4) == [2, 4, 6]
    assert edges([-0.15, 0.3], {"width": 0.1}) == [-0.1, 0, 0.1, 0.2, 0.3]
    assert edges(np.arange(101.0) ** 2, {"quantiles": 4}) == [625, 2500, 5625]
    assert edges([2.5, 2.5], 4) == []


def test_quantiles_of_a_large_source_come_from_a_fair_sample(monkeypatch):
    monkeypatch.setattr(data_summary, "SAMPLE_ROWS", 2000)
    monkeypatch.setattr("robomdp.logs.tables.reader.batch_rows", lambda columns: 3000)
    assert edges(np.linspace(0, 1, 20_000), {"quantiles": 4}) == pytest.approx(
        [0.25, 0.5, 0.75], abs=0.03
    )


def test_a_value_on_an_edge_falls_into_the_bin_above_and_maps_back():
    model = estimate({"x": [-5.0, 0.0, 0.5, 1.0]}, bins={"x": [0, 1]})
    assert outcomes(model) == {((0,), 0, (1,)): 1, ((1,), 0, (1,)): 1, ((1,), 0, (2,)): 1}
    assert [model.ranges(state)["x"] for state in model.states] == [
        (-np.inf, 0),
        (0, 1),
        (1, np.inf),
    ]


def test_angles_a_turn_apart_share_a_cell():
    angles = 0.3 + 2 * np.pi * np.array([0, 1, -3, 40])
    assert edges(angles, 4, wrap="x") == pytest.approx([-np.pi / 2, 0, np.pi / 2])
    assert estimate({"x": angles}, wrap="x", bins={"x": 4}).states == [(2,)]


def test_a_continuous_column_asks_for_bins_and_whole_numbers_do_not():
    with pytest.raises(DataError, match="'state' holds 0.5.*needs bins"):
        estimate({"state": [0.0, 0.5, 1.0]})
    assert estimate({"state": [0.0, 7.0]}).states == [0, 7]


def test_one_count_for_all_leaves_flags_and_texts_alone():
    table = {"x": [0.1, 0.9, 0.2], "touch": [0.0, 1.0, 1.0], "gait": ["walk", "trot", "walk"]}
    model = estimate(table, state=["x", "touch", "gait"], bins=5)
    assert model.states == [(0, 0, "walk"), (0, 1, "walk"), (4, 1, "trot")]


def test_clusters_find_blobs_whatever_the_units_and_across_the_wrap():
    random = np.random.default_rng(0)
    blob = np.arange(600) % 3
    table = {
        "angle": np.array([np.pi, 0, 0])[blob] + random.normal(0, 0.1, 600),
        "mm": np.array([0, 0, 5000])[blob] + random.normal(0, 100, 600),
    }
    model = estimate(table, state=["angle", "mm"], wrap="angle", clusters=3)
    assert model.P.data.tolist() == [1, 1, 1]
    centres = sorted(abs(model.ranges(state)["angle"]) for state in model.states)
    assert centres == pytest.approx([0, 0, np.pi], abs=0.05)


def test_history_makes_a_pattern_predictable():
    model = estimate({"state": [0, 0, 1, 1] * 50}, history=1)
    assert set(model.P.data) == {1}
    assert model.successors((0, None)) == {(0, 0): 1}
    assert model.successors((1, 0)) == {(1, 1): 1}


def test_history_reaches_across_neither_episodes_nor_gaps():
    table = {
        "episode": [0, 0, 0, 0, 0, 0, 0, 1, 1],
        "time": [0, 1, 2, 3, 9, 10, 11, 0, 1],
        "state": [0, 1, 2, 3, 4, 5, 6, 7, 8],
        "action": list("abcdefghi"),
    }
    model = estimate(table, history=1)
    assert [state for state, _, _ in outcomes(model)] == [
        (0, None, None),
        (1, 0, "a"),
        (2, 1, "b"),
        (5, 4, "e"),
        (7, None, None),
    ]
    assert model.left_out["steps whose history falls into a gap"] == 1


def test_auto_bins_only_predictive_features_and_more_finely_with_more_data():
    def chosen(rows):
        random = np.random.default_rng(0)
        x, noise = random.random((2, rows))
        table = {
            "episode": np.arange(rows) // 20,
            "x": x,
            "noise": noise,
            "next_x": np.sin(6 * x) / 2.5 + 0.5 + random.normal(0, 0.01, rows),
            "next_noise": random.random(rows),
            "reward": np.sin(20 * x),
        }
        grid = estimate(table, state=["x", "noise"], bins="auto").discretizer.states
        return {name: len(inner) + 1 for name, inner in grid.edges.items()}

    few = chosen(60)
    many = chosen(5000)
    assert many["noise"] == 1
    assert 1 < few["x"] < many["x"]


def test_a_vector_column_is_binned_by_its_name():
    model = estimate({"state": np.array([[0.5, -0.5], [-0.5, 0.5]])}, bins={"state": [0]})
    assert outcomes(model) == {((1, 0), 0, (0, 1)): 1}


def test_a_commonest_lowest_value_gets_a_quantile_bin_of_its_own():
    model = estimate({"force": [0] * 20 + [0.5, 0.7, 0.9]}, bins={"force": {"quantiles": 3}})
    assert model.discretizer.states.edges["force"].tolist() == [0.5]


def test_edges_that_a_wrapped_angle_never_reaches_are_refused():
    with pytest.raises(ConfigError, match="reach outside"):
        estimate({"x": [0.5, 3.5, 5.0]}, wrap="x", bins={"x": [2, 4, 6]})


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("bins", [10, {"width": 0.1}])
@pytest.mark.parametrize("first", [0, -3, -7, 11, 1234])
def test_decimal_values_on_fitted_edges_fall_into_the_bin_above(first, bins, dtype):
    tenths = (np.arange(first, first + 11) / 10).astype(dtype)
    model = estimate({"x": tenths}, bins={"x": bins})
    assert [state for state, _, _ in outcomes(model)] == [(place,) for place in range(10)]


def joints(states, actions, rows=2000):
    random = np.random.default_rng(0)
    return {"state": random.random((rows, states)), "action": random.random((rows, actions))}


def test_auto_refuses_more_actions_than_the_data_can_repeat():
    with pytest.raises(DataError, match="26 columns make 1,999 different actions.*--action"):
        estimate(joints(26, 26), bins="auto")


def test_auto_refuses_to_give_one_state():
    with pytest.raises(DataError, match="would have one state.*--clusters"):
        estimate(joints(3, 8), bins="auto")
