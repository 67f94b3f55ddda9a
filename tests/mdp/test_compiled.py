"""Compiling where Numba's cache can and cannot be written."""

import os
import subprocess
import sys

import pytest

LOOPS = """
import numba
from robomdp.mdp.solvers.compiled import CompiledLoop, jit

@jit
def double(x):
    return 2 * x

@CompiledLoop
def triple(x):
    return 3 * x

print(double(2), triple(0, 2), len(double.signatures))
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
