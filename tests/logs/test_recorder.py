import signal
import subprocess
import sys
import time
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest

from robomdp.errors import FileError, MismatchError
from robomdp.logs.header import Header, Meaning
from robomdp.logs.reader import open_log
from robomdp.logs.recorder import Recorder
from robomdp.logs.transitions import Transitions

MEANING = Meaning(
    state_names=("x", "v"), state_units=("m", "m/s"), action_names=("a", "b"), finite_actions=True
)
HEADER = Header(meaning=MEANING, robot="cart")


def rows(first, count):
    step = np.arange(first, first + count, dtype=np.int32)
    state = np.column_stack([step, -step]).astype(np.float32)
    return Transitions(
        episode=np.full(count, 7),
        step=step,
        seed=np.full(count, 3),
        state=state,
        action=step % 2,
        action_probability=np.full(count, np.nan),
        reward=step / 2,
        next_state=state + 1,
        terminated=step == 5,
        truncated=step == 6,
        duration_s=np.full(count, 0.2),
        late=step == 1,
        channels={"contacts": np.arange(count * 6).reshape(count, 2, 3) % 3 == 0},
    )


def write(folder, *batches, header=HEADER):
    with Recorder(folder, header) as recorder:
        for batch in batches:
            recorder.record(batch)
            recorder.flush()
    return recorder.path


def read(folder):
    return Transitions.join([batch for file in open_log(folder) for batch in file])


def test_every_column_comes_back(tmp_path):
    write(tmp_path, rows(0, 3), rows(3, 5))
    np.testing.assert_equal(read(tmp_path).columns(), rows(0, 8).columns())
    assert open_log(tmp_path)[0].header == HEADER


def test_pyarrow_opens_a_log_with_no_help(tmp_path):
    table = pa.ipc.open_stream(write(tmp_path, rows(0, 2))).read_all()
    assert table["next_state"].to_pylist() == [[1, 1], [2, 0]]


def test_a_second_run_adds_to_the_log(tmp_path):
    write(tmp_path, rows(0, 3))
    write(tmp_path, rows(3, 2))
    assert read(tmp_path).step.tolist() == [0, 1, 2, 3, 4]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"meaning": MEANING.model_copy(update={"period_s": 0.1})}, "seconds per step"),
        ({"meaning": MEANING.model_copy(update={"action_names": ("a", "c")})}, "'b' against 'c'"),
        ({"reward": "speed"}, "reward"),
    ],
)
def test_a_log_folder_refuses_a_run_with_another_meaning(tmp_path, change, cause):
    write(tmp_path, rows(0, 1))
    with pytest.raises(MismatchError, match=cause):
        Recorder(tmp_path, HEADER.model_copy(update=change))


def test_a_cut_file_gives_its_whole_batches_and_counts_the_rest(tmp_path):
    path = write(tmp_path, rows(0, 3), rows(3, 5))
    path.write_bytes(path.read_bytes()[:-30])
    (file,) = open_log(tmp_path)
    assert [len(batch) for batch in file] == [3]
    assert file.left_out["bytes that a stopped writer left unfinished"] > 100


def test_a_file_that_was_not_closed_is_reported_even_if_it_ends_between_batches(tmp_path):
    path = write(tmp_path, rows(0, 3))
    path.write_bytes(path.read_bytes()[:-8])
    (file,) = open_log(tmp_path)
    assert [len(batch) for batch in file] == [3]
    assert file.left_out == {"ends of files that are cut short or still being written": 1}


def test_a_reader_sees_the_file_as_it_was_when_it_began(tmp_path):
    with Recorder(tmp_path, HEADER) as recorder:
        recorder.record(rows(0, 3))
        recorder.flush()
        (file,) = open_log(tmp_path)
        assert len(next(batches := iter(file))) == 3
        recorder.record(rows(3, 5))
    assert (list(batches), list(file.left_out.values())) == ([], [1])


def test_a_file_that_vanishes_under_its_writer_is_not_made_again_without_a_header(tmp_path):
    recorder = Recorder(tmp_path, HEADER)
    recorder.record(rows(0, 3))
    recorder.flush()
    recorder.path.unlink()
    with pytest.raises(FileError, match="No such file"):
        recorder.close()
    assert not list(tmp_path.iterdir())


def test_a_length_field_that_reaches_into_the_last_batch_is_reported_as_damage(tmp_path):
    path = write(tmp_path, rows(0, 3), rows(3, 3))
    messages = list(pa.ipc.MessageReader.open_stream(data := path.read_bytes()))
    body, last = messages[1].body.size, messages[2].serialize().size
    path.write_bytes(
        data.replace(body.to_bytes(8, "little"), (body + last).to_bytes(8, "little"), 1)
    )
    with pytest.raises(FileError, match="nothing can be read"):
        read(tmp_path)


def test_a_newer_format_says_so(tmp_path, monkeypatch):
    monkeypatch.setattr("robomdp.logs.recorder.FORMAT_VERSION", 99)
    write(tmp_path, rows(0, 1))
    with pytest.raises(FileError, match=r"version 99.*Upgrade"):
        open_log(tmp_path)


def test_a_folder_that_cannot_be_made_is_refused_at_once(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(FileError, match="Cannot write"):
        Recorder(tmp_path / "file" / "log", HEADER)


WRITER = """
import sys, threading
from tests.logs.test_recorder import HEADER, Recorder, rows
recorder = Recorder(sys.argv[1], HEADER)
recorder.record(rows(0, 4))
print(flush=True)
threading.Event().wait(60)
"""


@pytest.mark.slow
@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGKILL])
def test_rows_survive_when_their_writer_is_interrupted_or_killed(tmp_path, signal_number):
    """Ctrl-C loses nothing, even with no `close`. A kill loses nothing that the timer wrote."""
    with subprocess.Popen(
        [sys.executable, "-c", WRITER, tmp_path], stdout=subprocess.PIPE
    ) as child:
        child.stdout.readline()
        while signal_number == signal.SIGKILL and not list(tmp_path.glob("[!.]*")):
            assert child.poll() is None
            time.sleep(0.01)
        child.send_signal(signal_number)
    assert read(tmp_path).step.tolist() == [0, 1, 2, 3]


IMPATIENT_WRITER = """
import os, signal, sys, time
from tests.logs.test_recorder import HEADER, Recorder, rows
def slow_disk(_):
    os.kill(os.getpid(), signal.SIGINT)
    os.fsync = lambda _: None
    time.sleep(1)  # the disk stays slow until well after the interrupt
signal.signal(signal.SIGINT, signal.default_int_handler)
os.fsync = slow_disk
with Recorder(sys.argv[1], HEADER) as recorder:
    recorder.record(rows(0, 4))
"""


@pytest.mark.slow
def test_ctrl_c_while_the_tail_is_written_loses_nothing(tmp_path):
    child = subprocess.run([sys.executable, "-c", IMPATIENT_WRITER, tmp_path], capture_output=True)
    assert b"KeyboardInterrupt" in child.stderr
    assert read(tmp_path).step.tolist() == [0, 1, 2, 3]


def test_rows_that_cannot_be_encoded_are_not_dropped_in_silence(tmp_path):
    recorder = Recorder(tmp_path, HEADER)
    recorder.record(rows(0, 1))
    recorder.record(replace(rows(1, 1), state=np.zeros((1, 3), np.float32)))
    with pytest.raises(FileError, match="failed"):
        recorder.close()
