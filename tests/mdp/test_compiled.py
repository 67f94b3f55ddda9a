"""When loops are compiled, and where Numba's cache can and cannot be written."""

import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.slow

LOOPS = """
from robomdp.mdp.solvers.compiled import INTERPRETED_WORK, CompiledLoop, jit

@jit
def double(x):
    return 2 * x

@CompiledLoop
def triple(x):
    return 3 * x

print(double(2), triple(INTERPRETED_WORK + 1, 2), len(double.signatures))
"""


@pytest.mark.parametrize("is_writable", [True, False])
def test_loops_compile_whether_or_not_a_cache_can_be_written(tmp_path, is_writable):
    (tmp_path / "loops.py").write_text(LOOPS)
    home = tmp_path / "home"
    if not is_writable:  # files in place of the folders stop root too
        home.touch()
        (tmp_path / "__pycache__").touch()
    folders = {"HOME": str(home), "XDG_CACHE_HOME": str(home), "NUMBA_CACHE_DIR": ""}
    command = [sys.executable, tmp_path / "loops.py"]
    assert subprocess.check_output(command, env=os.environ | folders, text=True) == "4 6 1\n"
    assert len(list(tmp_path.rglob("*.nbi"))) == (2 if is_writable else 0)


CALLS = """
import numba
from robomdp.mdp.solvers.compiled import INTERPRETED_WORK, CompiledLoop, stop_interpreting

@CompiledLoop
def overflow(x):
    return x * x

{before}
# Python's integers do not overflow, and compiled ones do.
print([overflow(INTERPRETED_WORK // 2, 2**32) == 0 for _ in range(3)])
"""


@pytest.mark.parametrize(
    ("before", "is_compiled"), [("", [False, False, True]), ("stop_interpreting()", [True] * 3)]
)
def test_the_work_done_decides_when_to_compile_even_if_numba_is_imported(
    tmp_path, before, is_compiled
):
    (tmp_path / "calls.py").write_text(CALLS.format(before=before))
    printed = subprocess.check_output([sys.executable, tmp_path / "calls.py"], text=True)
    assert printed == f"{is_compiled}\n"
