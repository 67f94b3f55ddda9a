"""Tables as people save them."""

import gc
import gzip

import pyarrow as pa
import pytest

from robomdp import check, estimate, solve
from robomdp.errors import ConfigError, DataError, FileError, MismatchError
from robomdp.estimation.data import prepare_data
from tests.estimation.logs import assert_same, outcomes

CLEAN = """\
episode,state,action,reward,next_state,terminated
0,home,1,0.5,work,false
0,work,2,-1.25,home,true
1,home,1,1.5,home,false
"""


@pytest.fixture
def saved(tmp_path):
    def save(text, name="log.csv"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / name

    return save


VARIANTS = {
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", " "),
    "aligned with spaces": "# a title\n#" + CLEAN.replace(",", "   ").replace("\n", " \n  "),
    "old Mac": CLEAN.replace("\n", "\r"),
    "Windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "header case": CLEAN.replace("next_state", "Next State").replace("reward", "REWARD"),
    "stray spaces": CLEAN.replace(",", " , "),
    "quotes": "".join('"' + line.replace(",", '", "') + '"\n' for line in CLEAN.split()),
    "empty rows": CLEAN.replace("\n", "\n\n,,,,,\n"),
    "lines of spaces and comments": CLEAN.replace("\n", "\n  \n# note\n"),
    "a title": "Commute, week 3\nreward,in euros\n\n" + CLEAN,
    "a header as a comment": "# " + CLEAN,
    "trailing separators": CLEAN.replace("false\n", "false,\n"),
    "other flags": CLEAN.replace("false", "").replace("true", "YES"),
    "floats for integers": CLEAN.replace(",1,", ",1.0,").replace("true", "1.0"),
    "an unnamed index": "".join(f"{i or ''},{line}\n" for i, line in enumerate(CLEAN.split())),
}


@pytest.fixture(params=["a small file", "a long file"])
def any_length(request, monkeypatch):
    """A long file is parsed in blocks, straight into numbers."""
    if request.param == "a long file":
        monkeypatch.setattr("robomdp.logs.tables.reader.batch_rows", lambda columns: 1)


@pytest.mark.usefixtures("any_length")
@pytest.mark.parametrize("variant", VARIANTS)
def test_an_untidy_file_gives_the_clean_result(saved, variant):
    clean = estimate(saved(CLEAN, "clean.csv"))
    assert (clean.reward("home", 1), clean.successors("work", 2)) == (1, {"home": 1})
    assert_same(estimate(saved(VARIANTS[variant])), clean)


def test_a_compressed_file_is_read(saved):
    assert estimate(saved(gzip.compress(CLEAN.encode()), "log.CSV.gz")).n_transitions == 3


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("-1.25", "oops", "row 5, column 'reward' is 'oops', not a number"),
        ("-1.25", "NaN", "row 5, column 'reward' is empty or NaN"),
        ("-1.25", "inf", "row 5, column 'reward' is infinite"),
        ("-1.25", '"1,250"', "row 5, column 'reward'.*thousands"),
        (",2,", ",two,", "row 5, column 'action' is 'two'.*labels="),
        ("0,work", "0,", "row 5, column 'state' is empty"),
        ("true", "2", "row 5, column 'terminated' is '2'"),
        ("true", "true,7", "row 5: it has 7 cells"),
        ("home,false", ",false", "row 6, column 'next_state' is empty"),
        ("1,home", CLEAN.split()[0] + "\n1,home", "row 6 repeats the header"),
    ],
)
@pytest.mark.usefixtures("any_length")
def test_a_bad_cell_is_refused_by_file_row_and_column(saved, old, new, message):
    with pytest.raises(DataError, match=f"log.csv, {message}"):
        estimate(saved("Title\n\n" + CLEAN.replace(old, new)))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("x,0.5", "row 30002, column 'state' is 'x'"),
        ("1,", "row 30002, column 'reward' is empty"),
        ("1,inf", "row 30002, column 'reward' is infinite"),
        ("state,reward", "row 30002 repeats the header"),
    ],
)
def test_a_bad_line_below_the_rows_that_set_the_types_is_refused(saved, line, message):
    with pytest.raises(DataError, match=message):
        estimate(saved("state,reward\r\n" + "1,0.25\r\n" * 30_000 + f"{line}\r\n1,0\r\n"))


def test_a_column_that_begins_with_whole_numbers_may_go_on_with_fractions(saved):
    model = estimate(saved("state,reward\n" + "1,0\n" * 49_999 + "1,0.5\n1,0\n"))
    assert model.reward(1) == pytest.approx(0.5 / 50_000)


def test_spaces_do_not_split_one_column_of_labels_nor_hide_a_missing_cell(saved):
    assert estimate(saved("state\nNew York\nSan Jose\n")).states == ["New York", "San Jose"]
    assert estimate(saved("my city\nNew York\nSan Jose\n"), state="my city").n_transitions == 1
    with pytest.raises(DataError, match="row 3: it has 2 cells, and the header 3"):
        estimate(saved("state  action  reward\n1  0  1\n1     1\n" + "1  0  1\n" * 9))


def test_a_table_too_large_to_keep_between_passes_gives_the_same_model(saved, monkeypatch):
    path = saved("x,action\n" + "".join(f"{row % 7 / 3},{'ab'[row % 2]}\n" for row in range(50)))
    kept = estimate(path, state="x", bins=3)
    monkeypatch.setattr("robomdp.logs.tables.dataset.MAX_KEPT_BYTES", 0)
    parsed_twice = estimate(path, state="x", bins=3)
    assert_same(kept, parsed_twice)
    assert kept.left_out == parsed_twice.left_out == {"rows without a successor": 1}


def test_a_bad_cell_far_down_is_found_on_its_line(saved, monkeypatch):
    monkeypatch.setattr("robomdp.logs.tables.reader.batch_rows", lambda columns: 10)
    with pytest.raises(DataError, match="row 1002, column 'state'"):
        estimate(saved("state,reward\n" + "1,0\n\n" * 500 + "x,0\n1,0\n"))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no rows"),
        ("state,action\n", "no rows"),
        ("1,2\n3,4\n", "no header"),
        ("state\n1\n", "no transition"),
        ("state,State\n1,2\n".replace("state", "STATE"), "2 columns 'state'"),
        (CLEAN.encode("utf-16"), "UTF-8"),
    ],
)
def test_a_file_without_usable_rows_says_why(saved, content, message):
    with pytest.raises((DataError, FileError), match=message):
        estimate(saved(content))


def test_numbers_and_words_mix_in_a_column_of_labels(saved):
    assert estimate(saved("state\n1\n02\ngoal\n"), labels="state").states == ["02", "1", "goal"]


def test_a_label_in_two_spellings_is_refused_unless_they_are_said_to_differ(saved):
    path = saved(CLEAN.replace("1,home", "1,Home"))
    with pytest.raises(DataError, match="'state' holds both 'home' and 'Home'.*--labels state"):
        estimate(path)
    assert estimate(path, labels="state").states == ["Home", "home", "work"]


def test_a_lone_done_column_must_be_explained(saved):
    path = saved(CLEAN.replace("terminated", "Done"))
    with pytest.raises(DataError, match="done='terminated'.*done='truncated'"):
        estimate(path)
    assert estimate(path, done="terminated").ending.sum() == 1
    assert estimate(path, terminated="done").ending.sum() == 1
    assert estimate(path, done="truncated").ending.sum() == 0


def test_done_and_one_flag_imply_the_other_flag():
    table = {"state": [0, 1], "next_state": [1, 0], "done": [1, 1], "truncated": [0, 1]}
    assert estimate(table).ending.toarray().tolist() == [[0, 1], [0, 0]]


def test_a_terminated_step_needs_no_next_state_but_a_truncated_one_does():
    table = {"state": [0, 1], "next_state": [None, None], "terminated": [1, 0], "truncated": [0, 1]}
    model = estimate(table)
    assert outcomes(model) == {(0, 0, "<end>"): 1}
    assert model.left_out == {"rows without a successor": 1}


def test_shuffled_transitions_keep_their_starts_through_a_step_column():
    table = {"step": [1, 0, 1, 0], "state": [5, 0, 5, 1], "next_state": [6, 5, 6, 5]}
    assert estimate(table).start.tolist() == [0.5, 0.5, 0, 0]


def test_columns_are_chosen_by_name_and_odd_names_stay_text(saved):
    path = saved("\"x'); DROP--\",u [N],next x'); DROP--\n1,0,2\n", "it's [1]*.csv")
    assert outcomes(estimate(path, state="x'); DROP--", action="u [N]")) == {(1, 0, 2): 1}
    with pytest.raises(ConfigError, match=r"Did you mean 'u \[N\]'"):
        estimate(path, state="u [n")


def test_a_next_state_column_is_never_silently_ignored():
    with pytest.raises(ConfigError, match="none for 'v'"):
        estimate({"x": [0], "v": [0], "next_x": [1]}, state=["x", "v"])
    with pytest.raises(ConfigError, match="'next_state' that matches no state column"):
        estimate({"s": [0, 1], "next_state": [1, 0]}, state="s")


def test_a_reward_function_overrides_the_column_and_sees_labels(saved):
    path = saved(CLEAN.replace("0.5", "oops"))
    model = estimate(path, reward=lambda state, action, after: (after["state"] == "home") * action)
    assert (model.reward("home", 1), model.reward("work", 2)) == (0.5, 2)


def test_a_feature_joins_the_state_of_a_table():
    model = estimate({"state": [1, 2, 3]}, features={"odd": lambda state: state["state"] % 2})
    assert model.states == [(1, 1), (2, 0), (3, 1)]


def test_files_with_different_columns_are_not_pooled():
    with pytest.raises(MismatchError, match="column 'reward'"):
        estimate([{"state": [0, 1]}, {"state": [0, 1], "reward": [1, 1]}])


def test_a_table_of_outcomes_is_not_counted_as_steps():
    table = {"state": [0, 0], "next_state": [0, 1], "probability": [0.9, 0.1]}
    with pytest.raises(DataError, match="robomdp solve"):
        estimate(table)
    assert estimate(table, state="state").n_transitions == 2


COUNTS = """\
state,action,next_state,count,reward
ok,run,ok,90,1
ok,run,broken,10,0
ok,run,lost,0,-9
broken,fix,ok,30,-1
broken,fix,broken,70,-1
"""


def test_a_row_counts_as_often_as_its_count_says(saved, monkeypatch):
    monkeypatch.setattr("robomdp.logs.tables.transitions.batch_rows", lambda columns: 7)
    model = estimate(saved(COUNTS))
    assert model.successors("ok", "run") == {"ok": 0.9, "broken": 0.1}
    assert (model.count("ok", "run"), model.reward("ok", "run")) == (100, 0.9)
    assert model.reward_variance("ok", "run") == pytest.approx(9 / 99)
    assert (model.states, model.start.tolist()) == (["broken", "ok"], [0.5, 0.5])
    assert estimate(saved(COUNTS), count="").n_transitions == 5


@pytest.mark.parametrize("count", ["-1", "0.5", "", "1e30", "9.000"])
def test_a_count_must_be_a_whole_number(saved, count):
    with pytest.raises(DataError, match="row 3, column 'count'"):
        estimate(saved(COUNTS.replace("10", count)))


@pytest.mark.parametrize(
    ("name", "beside"), [("n", {}), ("cnt", {}), ("size", {}), ("count", {"episode": [0, 0]})]
)
def test_a_column_that_may_hold_counts_is_asked_about(name, beside):
    table = {"state": [0, 0], "next_state": [0, 1], name: [3, 1]} | beside
    with pytest.raises(DataError, match=f"count='{name}'.*count=''"):
        estimate(table)
    assert estimate(table, count=name).successors(0) == {0: 0.75, 1: 0.25}


def test_a_table_of_counts_cannot_be_checked(saved):
    with pytest.raises(DataError, match="holds counts"):
        check(saved(COUNTS))
    with pytest.raises(ConfigError, match="is a time series"):
        estimate({"state": [0, 1], "count": [3, 1]}, count="count")


@pytest.mark.parametrize("beside", [{}, {"done": [False] * 6}])
def test_the_done_of_the_next_row_is_a_done_column(beside):
    table = {"state": [0, 1, 2] * 2, "next.reward": [0, 0, 1] * 2, "next.done": [0, 0, 1] * 2}
    with pytest.raises(DataError, match="does 'next.done' mean"):
        estimate(table | beside, reward="next.reward")
    model = estimate(table | beside, reward="next.reward", done="terminated")
    assert solve(model, discount=0.9).value(0) == pytest.approx(0.81)


@pytest.mark.parametrize(
    ("text", "state"),
    [
        ("state_0,state_1,status\n0,1,ok\n1,0,done\n0,0,ok\n", None),
        ("state,note,remark\nhome,a,b\nlate,done,time\nwork,a,b\n", None),
        ("q0,q1,status\n0,1,ok\n1,0,done\n0,0,ok\n", "q"),
        ("hip_angle,status\n0,ok\n1,timeout\n0,ok\n", "*_angle"),
    ],
)
def test_a_data_row_with_a_usual_column_name_is_not_taken_for_the_header(saved, text, state):
    assert estimate(saved(text), state=state).n_transitions == 2


def test_the_memory_for_many_small_files_does_not_grow_with_their_rows(tmp_path, monkeypatch):
    monkeypatch.setattr("robomdp.logs.tables.dataset.MAX_KEPT_HEADS", 2)
    for number in range(40):
        rows = "".join(f"{row},{(row + number) % 50}\n" for row in range(2000))
        (tmp_path / f"{number}.csv").write_text(f"time,state\n{rows}")
    gc.collect()
    before = pa.total_allocated_bytes()
    data = prepare_data(tmp_path, {})
    assert pa.total_allocated_bytes() - before < 400_000  # a file's rows take about 60 kB
    assert data.count()[0].count.sum() == 40 * 1999
