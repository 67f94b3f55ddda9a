import subprocess
import sys

import pytest

# Presses Ctrl-C while the named module is being imported.
PROGRAM = """
import signal, sys

class Finder:
    def find_spec(self, name, *_):
        if name == {module!r}:
            sys.meta_path.remove(self)
            {press}

def press():
    signal.raise_signal(signal.SIGINT)

def press_in_an_extension():
    try:
        press()
    except KeyboardInterrupt:
        raise ImportError("initialization failed") from None

class PressInADestructor:
    __del__ = staticmethod(press)

sys.meta_path.insert(0, Finder())
sys.argv[1:] = ["run", "--steps", "1000000"]
from robomdp_launcher import main
main()
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("module", "press"),
    [
        ("gymnasium", "press()"),
        ("typer", "press()"),
        ("pyarrow", "press_in_an_extension()"),
        ("pyarrow", "PressInADestructor()"),
    ],
)
def test_ctrl_c_during_the_imports_ends_the_command_without_a_traceback(module, press):
    program = PROGRAM.format(module=module, press=press)
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, timeout=60)
    assert done.returncode in (130, -2)  # a shell shows both as 130
    assert b"Traceback" not in done.stderr
