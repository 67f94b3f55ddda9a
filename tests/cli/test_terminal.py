import io
import os
import pty
import select
from importlib.metadata import version

from robomdp.cli.console import keyboard
from robomdp.cli.console.terminal import Terminal


def test_a_line_in_a_pipe_does_not_pass_for_a_person(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO("the next line of a script\n"))
    with Terminal() as terminal:
        assert not terminal.wait_until_carried_back("The robot has fallen")


def test_an_arrow_key_is_not_the_letter_that_it_ends_in(monkeypatch):
    keys, terminal = pty.openpty()
    with os.fdopen(keys, "wb", buffering=0) as typist, os.fdopen(terminal) as stdin:
        monkeypatch.setattr("sys.stdin", stdin)
        with keyboard.single_keys():
            typist.write(b"\x1b[D\x1bOD\x1b[1;5Dx")
            select.select([stdin], [], [], 30)
            assert keyboard.pressed() == "x"


def test_the_version_is_the_packages(printed):
    assert printed("--version") == f"robomdp {version('robomdp')}\n"


def test_the_list_of_commands_cuts_no_sentence_short(printed):
    assert "..." not in printed("-h").partition("Commands:")[2]
