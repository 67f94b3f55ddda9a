import re
import sys

import numpy as np
import pytest

from robomdp.errors import UserCodeError
from robomdp.user_code import NamedArrays, UserFunction

STATE = NamedArrays(["angle"], np.array([[1.0], [-1.0]]))


def reward(folder, code):
    (folder / "mine.py").write_text(code)
    return UserFunction(f"{folder}/mine.py:f").per_row(2, STATE, None, STATE)


@pytest.fixture(autouse=True)
def search_path(monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())


def test_a_file_may_import_its_neighbours(tmp_path):
    (tmp_path / "my_constants.py").write_text("GAIN = 3")
    code = "from my_constants import GAIN\ndef f(s, a, n): return GAIN * s['angle']"
    assert reward(tmp_path, code).tolist() == [3, -3]


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("def f(s, a, n):\n  return s['angel']", "line 2 of mine.py, KeyError: Unknown entry"),
        ("def f(s, a, n): return 1 if s['angle'] > 0 else 0", "use np.where"),
        ("import math\ndef f(s, a, n): return math.cos(s['angle'])", "such as np.cos"),
        ("def f(s, a): return 0", "takes (state, action, next_state)"),
        ("def f(s, a, n): pass", "returned None."),
        ("def f(s, a, n): return [0, float('nan')]", "returned nan."),
        ("x = 1\ny = x / 0", "line 2 of mine.py, ZeroDivisionError"),
        ("def f(:", "(mine.py, line 1)"),
    ],
)
def test_a_common_mistake_is_explained_with_its_line(tmp_path, code, words):
    with pytest.raises(UserCodeError, match=re.escape(words)):
        reward(tmp_path, code)
