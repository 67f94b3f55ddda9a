"""The demo: a simulated hexapod, served over gRPC, learns to walk from its own logs."""

from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from robomdp.learning.baselines import GEOMETRY, TRIPOD
from robomdp.learning.loop import learn
from robomdp.learning.result import LearningResult
from robomdp.running import run
from robomdp.runtime.observers import RunObserver
from robomdp.runtime.results import Summary
from robomdp.service.server.server import Server
from robomdp.service.server.worlds import ServedWorlds

VIDEO_STEPS = 24
FAST_CONFIG = "fast-tripod"


@dataclass(frozen=True)
class Demo:
    learned: LearningResult
    geometry: Summary
    scripted: Summary
    fast_tripod: Summary  # with other actions than the learner had
    random: Summary


def run_demo(out: Path, seed: int, observer: RunObserver) -> Demo:
    # The client keeps the log, so the server needs none.
    with closing(ServedWorlds()) as worlds, Server(worlds, "127.0.0.1:0", log=None) as server:
        learned = learn(out, robot=server.url, seed=seed, observer=observer)
        random = run("random", robot=server.url, episodes=2, seed=seed, observer=observer)
    fast_tripod = run("tripod", config=FAST_CONFIG, seed=seed, observer=observer)
    run(learned.policy, steps=VIDEO_STEPS, seed=seed, video=out / "walk.gif", observer=observer)
    measured = {baseline.name: baseline.trial for baseline in learned.baselines if baseline.trial}
    return Demo(learned, measured[GEOMETRY], measured[TRIPOD], fast_tripod, random)
