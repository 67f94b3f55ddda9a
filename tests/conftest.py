import signal
import subprocess
import sys
from contextlib import ExitStack, closing

import pytest
from hypothesis import settings

from robomdp.service.server.server import Server
from robomdp.service.server.worlds import ServedWorlds

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
# A shell starts background jobs deaf to Ctrl-C, and the commands that tests interrupt inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def _own_home_and_folder(tmp_path_factory, monkeypatch):
    """Hardware makes keys in the home folder, and logs in the current one."""
    monkeypatch.setenv("HOME", str(tmp_path_factory.mktemp("home")))
    monkeypatch.chdir(tmp_path_factory.mktemp("cwd"))


@pytest.fixture
def serve():
    """Start real servers on free loopback ports, for as long as the test lasts."""
    with ExitStack() as stack:

        def start(robot=None, config=None, log=None):
            worlds = stack.enter_context(closing(ServedWorlds(robot, config)))
            return stack.enter_context(Server(worlds, "127.0.0.1:0", log))

        yield start


@pytest.fixture
def command(tmp_path):
    """Run `robomdp` in a process of its own, in the test's folder."""

    def run(*arguments, **keywords):
        line = [sys.executable, "-m", "robomdp", *map(str, arguments)]
        return subprocess.run(line, cwd=tmp_path, capture_output=True, text=True, **keywords)

    return run
