"""Headless Chromium, and `robomdp` commands whose page it opens. The benchmark uses them too."""

import os
import re
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager

_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--disable-sync",
    "--enable-unsafe-swiftshader",  # WebGL with no GPU
]
# Where a node of the 3D scene is, in the frame of the floor.
_POSITION = """(name) => {
  const nodes = document.getElementById("scene").contentWindow.__viserMutable.nodeRefFromName;
  const node = nodes[name];
  return nodes["/world"].worldToLocal(node.getWorldPosition(node.position.clone())).toArray();
}"""


def find_chromium():
    names = ("chromium", "chromium-browser", "google-chrome")
    return next(filter(None, map(shutil.which, names)), None)


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=find_chromium(), args=_FLAGS)
        try:
            yield browser
        finally:
            browser.close()


def wait_until_shown(tab):
    tab.wait_for_selector("body[data-shown=robot]", timeout=60_000)


def position_of(tab, node):
    return tab.evaluate(_POSITION, node)


@contextmanager
def command_with_page(*arguments, cwd=None):
    """Yield the process of a `robomdp` command, and the address that it printed."""
    screenless = {"DISPLAY": "", "WAYLAND_DISPLAY": "", "BROWSER": ""}
    with subprocess.Popen(
        [sys.executable, "-m", "robomdp", *map(str, arguments)],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        cwd=cwd,
        env=os.environ | screenless,
    ) as process:
        try:
            printed = ""
            while not (address := re.search(r"http://\S+", printed)):
                line = process.stderr.readline()
                assert line, printed
                printed += line
            yield process, address.group()
        finally:
            process.send_signal(signal.SIGINT)
            try:
                process.wait(20)
            finally:
                process.kill()
