import json
import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

import robomdp
from robomdp.cli.app import app

COMMUTE = (Path(__file__).parents[2] / "examples" / "commute.csv").read_text()
HEADER = "state,action,next_state,probability,reward\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def printed(*arguments):
    return CliRunner().invoke(app, ["solve", *arguments], catch_exceptions=False).stdout


def solved(table, *arguments):
    Path("table.csv").write_text(table)
    return json.loads(printed("table.csv", "--json", *arguments))


def column(result, name):
    return [row[name] for row in result["table"]]


def test_a_hand_written_table_gives_values_and_a_policy_file():
    result = solved(COMMUTE, "--discount", "0.9", "--start", "Work", "--out", "policy.npz")
    assert column(result, "value") == pytest.approx([24.507824, 24.351338, 27.057042])
    assert result["objective"] == pytest.approx(27.057042)
    assert robomdp.load_policy("policy.npz")("Home") == "underground"
    assert "Work   bus          27.05704" in printed("table.csv", "--discount", "0.9")


def test_every_criterion_is_taken():
    average = solved(COMMUTE, "--criterion", "average", "--method", "value-iteration")
    assert average["gain"] == pytest.approx(18 / 7)
    table = HEADER + "1,work,1,1,-1\n1,quit,end,1,-2.5\n"
    total = solved(table, "--discount", "1", "--terminal", "end")
    assert (column(total, "value"), column(total, "action")) == ([-2.5, 0], ["quit", None])
    solved(table, "--horizon", "3", "--terminal", "end", "--out", "policy.npz")
    policy = robomdp.load_policy("policy.npz")
    assert [policy("1", step) for step in range(3)] == ["quit", "work", "work"]


def test_a_gain_that_depends_on_the_start_is_shown_by_state():
    result = solved(HEADER + "a,x,a,1,1\nb,x,b,1,2\n", "--criterion", "average")
    assert (result["gain"], column(result, "gain")) == (None, [1, 2])
    assert "depends on the start" in printed("table.csv", "--criterion", "average")


@pytest.mark.slow
def test_a_table_is_read_as_people_type_it():
    typed = (
        "Dice\n\n Reward ;State;Next State;Probability;Terminated\n"
        "1,5;go;go;1/3;\n\n1,5;go;go;1/6;no\n0;go;over;50%;yes\n"
    )
    assert column(solved(typed, "--discount", "1"), "value") == pytest.approx([1.5, 0])


@pytest.mark.parametrize(
    ("table", "words"),
    [
        (COMMUTE.replace("bus,Work", "bus,Wrok"), "'Wrok', which has no rows"),
        (COMMUTE.replace("0.9", "0.8"), "state 'Home', action 'underground' sum to 0.9"),
        (COMMUTE.replace("0.9", "likely"), "row 6, column 'probability'"),
        (COMMUTE.replace("probability", "step"), "no column 'probability'"),
        (COMMUTE.replace("0.9,1", "0.9,"), "row 6, column 'reward' is empty.*or remove that row"),
        (HEADER + "a,x,a,1/2,1\na,x,a,half,1\n", "the probability 'half'"),
        (COMMUTE.replace("action", "move"), "name their column 'action'"),
        (HEADER, "no rows"),
    ],
)
def test_a_bad_table_is_refused_by_name(table, words):
    with pytest.raises(robomdp.RobomdpError, match=words):
        solved(table, "--discount", "0.9")


def test_out_never_replaces_anything_but_a_policy():
    with pytest.raises(robomdp.RobomdpError, match="is not a policy"):
        solved(COMMUTE, "--discount", "0.9", "--out", "table.csv")
    assert Path("table.csv").read_text() == COMMUTE


def test_a_policy_is_not_saved_under_the_name_of_a_table():
    with pytest.raises(robomdp.RobomdpError, match="no table.*--json lists"):
        solved(COMMUTE, "--discount", "0.9", "--out", "policy.csv")


def test_an_estimated_model_says_where_it_had_no_choice_and_can_be_cautious():
    rows = "a,lucky,b,9\n" + "a,steady,b,1\n" * 5 + "b,steady,a,0\n" * 5 + "b,steady,c,0\n"
    Path("log.csv").write_text("state,action,next_state,reward\n" + rows)
    robomdp.estimate("log.csv").save("model.npz")
    flags = ["model.npz", "--discount", "0.5", "--out", "policy.npz", "--json"]
    bold = json.loads(printed(*flags))
    assert (bold["states_without_choice"], bold["unknown_states"]) == (1, 1)
    assert robomdp.load_policy("policy.npz")("a") == "lucky"
    printed(*flags, "--min-count", "3")
    assert robomdp.load_policy("policy.npz")("a") == "steady"
    with pytest.raises(robomdp.RobomdpError, match="--unknown-value"):
        printed("model.npz", "--horizon", "2")


def test_binned_states_and_actions_are_shown_as_ranges():
    log = {"x": [0.5, 1.5, 0.5, 1.5], "action": [0.5, -0.5, 0.5, -0.5], "reward": [3, 0, 3, 0]}
    robomdp.estimate(log, bins={"x": [1.0], "action": [0.0]}).save("model.npz")
    lines = printed("model.npz", "--discount", "0.5").splitlines()
    assert " ".join(lines[-2].split()) == "(0,) action ≥ 0 4 x < 1"


@pytest.mark.slow
def test_a_small_table_is_solved_without_loading_the_compiler():
    Path("table.csv").write_text(COMMUTE)
    line = ["-X", "importtime", "-m", "robomdp", "solve", "table.csv", "--discount=0.9", "--out=p"]
    done = subprocess.run([sys.executable, *line], capture_output=True, text=True, check=True)
    assert "robomdp.estimation.policy" in done.stderr
    assert "numba" not in done.stderr


@pytest.mark.parametrize("names", [["1", "01", "001"], ["1" * 25, "2" * 25]])
def test_states_named_by_strings_of_digits_keep_their_names(names):
    table = HEADER + "".join(f"{name},stay,{name},1,1\n" for name in names)
    assert column(solved(table, "--discount", "0.5", "--start", names[1]), "state") == names


def test_control_characters_in_labels_are_spelled_out():
    Path("red.csv").write_text(HEADER + "a,\x1b[31mgo,a,1,1\n")
    assert r"\x1b[31mgo" in printed("red.csv", "--discount", "0.5")
