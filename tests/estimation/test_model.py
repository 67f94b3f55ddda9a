import numpy as np
import pytest
from scipy import stats

from robomdp import EstimatedModel, estimate, load_model, solve
from robomdp.errors import ConfigError, FileError, ModelError
from robomdp.estimation.counting.weighted_outcomes import WeightedOutcomes
from robomdp.estimation.intervals import clopper_pearson
from tests.estimation.logs import assert_same


def table(*rows):
    names = ("state", "action", "reward", "next_state", "terminated")
    return dict(zip(names, zip(*rows, strict=True), strict=False))


COMMUTE = table(
    ("home", "bus", -1, "late"),
    ("home", "bus", -4, "late"),
    ("home", "bus", -4, "late"),
    ("home", "bus", 5, "work"),
    ("home", "taxi", 9, "work"),
    ("late", "walk", 0, "work"),
    ("work", "bus", 5, "home"),
)


def test_estimates_are_proportions_means_and_sample_variances():
    model = estimate(COMMUTE)
    assert (model.states, model.actions) == (["home", "late", "work"], ["bus", "taxi", "walk"])
    assert model.successors("home", "bus") == {"late": 0.75, "work": 0.25}
    assert (model.count("home", "bus"), model.count("home", "bus", "late")) == (4, 3)
    assert (model.reward("home", "bus"), model.reward("home", "bus", "late")) == (-1, -3)
    assert model.reward_variance("home", "bus") == pytest.approx(np.var([-1, -4, -4, 5], ddof=1))
    assert np.isnan(model.reward_variance("home", "taxi"))


def test_a_pair_never_tried_has_no_successor_and_no_reward():
    model = estimate(COMMUTE)
    assert (model.count("late", "bus"), model.successors("late", "bus")) == (0, {})
    assert model.interval("late", "bus", "home") == (0, 1)
    with pytest.raises(ModelError, match="never tried"):
        model.reward("late", "bus")


def test_one_step_to_a_terminal_state_is_worth_its_reward():
    model = estimate(table((0, 0, 5, 1, True)))
    assert (model.n_transitions, model.terminal.tolist()) == (1, [False, True])
    assert solve(model, discount=0.9).values == pytest.approx([5, 0])


def test_a_state_that_was_never_left_is_unknown():
    model = estimate(table((0, 0, -2, 1)))
    assert model.unknown.tolist() == [False, True]
    assert solve(model, discount=0.9).values == pytest.approx([-20, -20])


def test_without_actions_it_is_a_chain_and_without_rewards_only_probabilities():
    model = estimate({"state": [0, 5, 9, 5, 9]})
    assert (model.states, model.successors(5), model.R) == ([0, 5, 9], {9: 1}, None)
    with pytest.raises(ModelError, match="State 3 was not visited"):
        model.successors(3)
    with pytest.raises(ModelError, match="no rewards"):
        solve(model, discount=0.9)


def test_intervals_are_clopper_pearson():
    model = estimate(COMMUTE)
    for state, hits in [("home", 0), ("late", 3), ("work", 1)]:
        expected = stats.binomtest(hits, 4).proportion_ci(0.9)
        assert model.interval("home", "bus", state, level=0.9) == pytest.approx(tuple(expected))
    low, high = model.intervals(0.9)
    assert (low[0, 1], high[0, 1]) == model.interval("home", "bus", "late", level=0.9)


@pytest.mark.parametrize("trials", [1, 7, 100])
def test_intervals_cover_every_probability_as_often_as_they_claim(trials):
    hits = np.arange(trials + 1)
    truth = np.linspace(0.001, 0.999, 200)[:, None]
    low, high = clopper_pearson(hits / trials, np.full(trials + 1, trials), 0.95)
    covered = stats.binom.pmf(hits, trials, truth) * ((low <= truth) & (truth <= high))
    assert covered.sum(axis=1).min() >= 0.95


def test_a_prior_smooths_tried_pairs_and_leaves_the_counts_alone():
    model = estimate(COMMUTE, prior=1)
    assert model.successors("home", "bus") == {"home": 1 / 7, "late": 4 / 7, "work": 2 / 7}
    assert (model.count("home", "bus"), model.reward("home", "bus")) == (4, -1)
    assert model.successors("late", "bus") == {}


def test_known_rows_replace_the_data_and_may_add_labels(tmp_path):
    known = [
        {"state": "home", "action": "bus", "next_state": "late", "probability": 0.8},
        {"state": "home", "action": "bus", "next_state": "work", "probability": 0.2},
        {
            "state": "work",
            "action": "quit",
            "next_state": "beach",
            "reward": 99,
            "terminated": True,
        },
    ]
    estimate(COMMUTE, known=known).save(tmp_path / "model.npz")
    model = load_model(tmp_path / "model.npz").updated(COMMUTE)
    assert model.successors("home", "bus") == {"late": 0.8, "work": 0.2}
    assert model.interval("home", "bus", "late") == (0.8, 0.8)
    assert (model.count("home", "bus"), model.reward("home", "bus")) == (8, pytest.approx(-1))
    assert solve(model, discount=0.5).value("work") == pytest.approx(99)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"action": "bus", "next_state": "late", "probability": 0.5}, "add up to 0.5"),
        ({"action": "walk", "next_state": "late"}, "name no reward"),
        ({"action": "bus", "next_state": (1, 2)}, "not of this model's form"),
        ({"action": "bus"}, "next_state"),
    ],
)
def test_faulty_known_rows_are_refused(row, message):
    with pytest.raises(ConfigError, match=message):
        estimate(COMMUTE, known=[{"state": "home", **row}])


def test_new_labels_in_an_update_take_their_place_in_order():
    more = table(("cafe", "amble", 2, "work"), ("work", "bus", 1, "cafe"))
    assert_same(estimate(COMMUTE).updated(more), estimate([COMMUTE, more]))


def test_a_cautious_model_passes_over_a_lucky_rare_action():
    model = estimate(COMMUTE)
    cautious = model.cautious(min_count=3)
    assert solve(model, discount=0.9).action("home") == "taxi"
    assert solve(cautious, discount=0.9).action("home") == "bus"
    assert (model.n_states_without_choice, cautious.n_states_without_choice) == (2, 3)


def test_a_model_prints_what_it_was_made_from():
    model = estimate({"x": [0.5, 1.5, 0.2], "action": ["a", "b", "a"]}, bins={"x": [1.0]})
    lines = [" ".join(line.split()) for line in repr(model).splitlines()]
    assert lines[:2] == ["EstimatedModel", "Transitions 2 in 1 episode"]
    assert {"States 2 from x (2 bins)", "Actions 2", "Pairs tried 2 of 4"} <= set(lines)
    assert "2 from x (2 bins)" in model._repr_html_()


def test_a_data_frame_has_a_row_for_each_transition():
    frame = estimate(COMMUTE).to_pandas().set_index(["state", "action", "next_state"])
    assert (len(frame), frame["count"].sum()) == (5, 7)
    assert frame.loc["home", "bus", "late"].to_dict() == {
        "probability": 0.75,
        "count": 3,
        "terminated": False,
        "reward": -3,
    }
    assert estimate({"state": [0, 1]}).to_polars()["reward"].to_list() == [None]


def test_a_transition_that_sometimes_terminates_has_two_rows():
    model = estimate(table((0, 0, 1, 0, False), (0, 0, 1, 0, False), (0, 0, 1, 0, True)))
    columns = model.to_arrow().to_pydict()
    assert (columns["terminated"], columns["count"]) == ([False, True], [2, 1])


@pytest.mark.parametrize("pseudo_counts", ["none", "prior", "guesses"])
def test_a_data_frames_rewards_average_to_the_models(pseudo_counts):
    model = estimate(COMMUTE, prior=float(pseudo_counts == "prior"))
    if pseudo_counts == "guesses":  # from home by bus to home, which was never seen
        guess = WeightedOutcomes(*np.array([[0], [0]]), np.array([False]), *np.ones((4, 1)))
        model = EstimatedModel(
            model.transition_counts, model.discretizer, model.provenance, guesses=guess
        )
    rows = model.to_pandas().query("state == 'home' and action == 'bus'")
    assert rows["probability"] @ rows["reward"] == pytest.approx(model.reward("home", "bus"))


def test_a_damaged_model_file_is_refused(tmp_path):
    path = tmp_path / "model.npz"
    estimate(COMMUTE).save(path)
    path.write_bytes(path.read_bytes()[:-200])
    with pytest.raises(FileError, match="damaged"):
        load_model(path)


def test_a_model_and_its_discretizer_print_their_bins_and_history():
    model = estimate({"x": [-2.0, 0.5, 3.0]}, state="x", bins={"x": [0.0]}, history=2)
    assert model.overview()["History"] == "2 steps"
    assert repr(model.discretizer).splitlines() == [
        "Discretizer",
        "State            x (2 bins)",
        "History (steps)  2",
    ]
