"""The page in headless Chromium: its first picture, seeks, live delay, and its cost to a run.

The browser is running before each command starts, as a user's is. Without a GPU it draws the 3D
scene on the CPU, and that time is in every figure.
"""

import argparse
import json
import signal
import tempfile
import time
import timeit
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil

import robomdp
from robomdp.envs.opening import open_world
from robomdp.logs.reader import open_log
from robomdp.logs.recorder import Recorder
from robomdp.logs.transitions import Transitions
from robomdp.service.client.connection import Connection
from robomdp.service.client.watching import watch
from robomdp.service.server.server import Server
from robomdp.service.server.watchers import WatchedWorld, Watchers
from robomdp.service.server.worlds import ServedWorlds
from tests.browser import chromium, command_with_page, wait_until_shown

PARTS = ("log", "live", "stalled", "cost")
_WINDOW = {"width": 1280, "height": 720}
_BATCH_ROWS = 10_000
# The middle of the 3D picture has the torso's orange.
_HAS_PICTURE = """() => {
  const canvas = document.getElementById("scene").contentWindow.__viserMutable?.canvas;
  if (!canvas || !document.body.dataset.shown) return false;
  const pen = new OffscreenCanvas(32, 32).getContext("2d");
  pen.drawImage(canvas, 0, 0, 32, 32);
  const pixels = pen.getImageData(0, 0, 32, 32).data;
  return pixels.some((red, index) => index % 4 === 0 && red - pixels[index + 2] > 100);
}"""
# Notes the time of each frame in which the robot has a new position.
_WATCH_ROBOT = """() => {
  const nodes = document.getElementById("scene").contentWindow.__viserMutable.nodeRefFromName;
  window.moves = [];
  const look = () => {
    const x = nodes["/world/robot"].position.x;
    if (x !== moves.at(-1)?.x) moves.push({ x, at_s: Date.now() / 1000 });
    requestAnimationFrame(look);
  };
  look();
}"""
_SEEK = """([episode, step]) => {
  for (const [id, value, type] of [["episode", episode, "change"], ["seek", step, "input"]]) {
    document.getElementById(id).value = value;
    document.getElementById(id).dispatchEvent(new Event(type));
  }
  return Date.now() / 1000;
}"""
_ARRIVAL = "(x) => moves.findLast((move) => Math.abs(move.x - x) < 1e-6)?.at_s"


def spread_ms(times_s: list[float]) -> str:
    median, slow = np.percentile(times_s, [50, 95]) * 1000
    return f"median {median:.0f} ms, 95th percentile {slow:.0f} ms"


def long_log(folder: Path, steps: int) -> Transitions:
    """Copies of 10,000 simulated steps, each copy with episodes of its own. Returns those steps."""
    size = min(steps, _BATCH_ROWS)
    source = folder.with_name(f"{folder.name}-source")
    robomdp.run("tripod", epsilon=0.2, robot="mujoco", steps=size, seed=0, log=source)
    (file,) = open_log(source)
    rows = Transitions.join(list(file))
    with Recorder(folder, file.header) as recorder:
        for copy in range(steps // size):
            recorder.record(replace(rows, episode=rows.episode ^ copy))
            recorder.flush()
    return rows


def arrival_s(tab, x_m: float) -> float:
    return tab.wait_for_function(_ARRIVAL, arg=x_m, polling=100).json_value()


def measure_log(browser, folder: Path, steps: int, tries: int) -> None:
    rows = long_log(folder / f"log-{steps}", steps)
    starts = np.flatnonzero(rows.step == 0)
    episodes = len(starts) * (steps // len(rows))
    with browser.new_page(viewport=_WINDOW) as tab:
        start_s = time.time()
        with command_with_page("view", folder / f"log-{steps}", "--port", 0) as (process, url):
            address_s = time.time() - start_s
            tab.goto(url, wait_until="commit")
            tab.wait_for_function(f"() => document.body && ({_HAS_PICTURE})()", polling=20)
            picture_s = time.time() - start_s
            tab.get_by_text(f"{steps:,} steps.").wait_for(timeout=600_000)
            read_s = time.time() - start_s
            tab.get_by_text("searching").wait_for(state="detached", timeout=600_000)
            ranked_s = time.time() - start_s
            tab.evaluate(_WATCH_ROBOT)
            random = np.random.default_rng(0)
            seeks_s = []
            for step in random.permutation(50)[:tries].tolist():
                tab.wait_for_timeout(500)
                episode = int(random.integers(episodes))
                asked_s = tab.evaluate(_SEEK, [episode + 1, step])
                x_m = rows.channels["pose"][starts[episode % len(starts)] + step, 0]
                seeks_s.append(arrival_s(tab, x_m) - asked_s)
            memory_mb = psutil.Process(process.pid).memory_info().rss >> 20
    print(
        f"Log of {steps:,} steps: address after {address_s:.2f} s, first picture "
        f"{picture_s:.2f} s, all read {read_s:.1f} s, least likely steps {ranked_s:.1f} s, "
        f"{memory_mb} MB\n  Seek: {spread_ms(seeks_s)}"
    )


def measure_live(browser, steps: int) -> None:
    """From the return of `step` in a server's client, to the frame that shows its last pose."""
    with (
        closing(ServedWorlds("mujoco")) as worlds,
        Server(worlds, "127.0.0.1:0", None) as server,
        browser.new_page(viewport=_WINDOW) as tab,
        command_with_page("view", server.url, "--port", 0) as (_, url),
        open_world(server.url) as world,
    ):
        tab.goto(url)
        wait_until_shown(tab)
        tab.evaluate(_WATCH_ROBOT)
        world.has_time_limit = False
        world.reset([0])
        cycle = world.description.gaits["tripod"]
        taken = []
        for step in range(steps):
            x_m = world.step([cycle[step % len(cycle)]]).channels["pose"][0, 0]
            taken.append((time.time(), x_m))
            time.sleep(world.description.step_s)
        arrival_s(tab, x_m)
        arrivals = [(tab.evaluate(_ARRIVAL, x_m), at_s) for at_s, x_m in taken]
    delays_s = [shown_s - at_s for shown_s, at_s in arrivals if shown_s]
    print(f"Live pose to page: {spread_ms(delays_s)}; {len(delays_s)} of {steps} steps were drawn")


def measure_stalled(browser, folder: Path, steps: int) -> None:
    """Virtual hardware keeps real time, so a step that is held up is late."""
    config = {"extends": "servo2040", "hardware": {"max_distance_m": 1000}}
    summary = robomdp.run("tripod", robot="virtual", config=config, steps=steps, log=False)
    print(f"No page: {summary.late_steps} of {steps} steps late")
    path = folder / "virtual.toml"
    path.write_text('extends = "servo2040"\nhardware.max_distance_m = 1000')
    line = ["run", "--policy", "tripod", "--robot", "virtual", "--config", path, "--no-log"]
    for case in ("open", "closed", "stopped", "killed"):
        with (
            browser.new_page(viewport=_WINDOW) as tab,
            command_with_page(*line, "--steps", steps, "--view", "--json") as (process, url),
        ):
            tab.goto(url)
            wait_until_shown(tab)
            command = psutil.Process(process.pid)
            (page,) = (each for each in command.children() if "robomdp.viewer" in each.cmdline())
            if case != "open":
                tab.close()
            if case in ("stopped", "killed"):
                page.send_signal(signal.SIGSTOP if case == "stopped" else signal.SIGKILL)
            sizes = []
            while process.poll() is None:
                sizes.append(command.memory_info().rss)
                time.sleep(1)
            late = json.loads(process.stdout.read())["late_steps"]
        sizes = list(filter(None, sizes))[:-2]  # not while it closes
        growth_kb = (sizes[-1] - sizes[len(sizes) // 2]) >> 10
        print(f"Page {case}: {late} of {steps} steps late, {growth_kb} kB more in the second half")


def measure_cost(steps: int) -> None:
    """A local world with no page has no observer for it. A served one has one, with no watchers."""
    with closing(ServedWorlds("mujoco")) as worlds, Server(worlds, "127.0.0.1:0", None) as server:
        with open_world(server.url) as world:
            world.has_time_limit = False
            world.reset([0])
            row = world.step([0])
            step_s = min(timeit.repeat(lambda: world.step([0]), number=steps, repeat=3)) / steps
            with closing(Connection(server.url)) as connection:
                unread = watch(connection)
                next(unread)
                times_s = timeit.repeat(lambda: world.step([0]), number=steps, repeat=3)
        observer = WatchedWorld(1, "", world.description, Watchers())
        idle_s = timeit.timeit(lambda: observer.on_step(row), number=100_000) / 100_000
    print(
        f"A served step takes {step_s * 1e6:.0f} µs, of which the hook for watchers takes "
        f"{idle_s * 1e6:.2f}. With a watcher that never reads: {min(times_s) / steps * 1e6:.0f} µs"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="tiny sizes, to see that it runs")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as name, chromium() as browser:
        folder = Path(name)
        if "log" in given.parts:
            for steps in (500,) if given.quick else (500, 1_000_000):
                measure_log(browser, folder, steps, tries=3 if given.quick else 20)
        if "live" in given.parts:
            measure_live(browser, 10 if given.quick else 100)
        if "stalled" in given.parts:
            measure_stalled(browser, folder, 25 if given.quick else 150)
    if "cost" in given.parts:
        measure_cost(100 if given.quick else 2000)


if __name__ == "__main__":
    main()
