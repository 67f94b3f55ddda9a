"""`robomdp learn` and `robomdp demo`"""

import itertools
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from robomdp.cli import options
from robomdp.cli.output import JsonFlag, aligned, show


def learn(
    out: Annotated[Path, typer.Option(help="The folder for log/, model.npz and policy.npz.")],
    steps: Annotated[int, typer.Option(help="How many steps to add to that log.")] = 3000,
    robot: options.Robot = None,
    config: options.Config = None,
    retrace: options.Retrace = False,
    seed: options.Seed = None,
    as_json: JsonFlag = False,
) -> None:
    """Learn a policy: collect, estimate and solve, round after round."""
    from robomdp.cli.terminal import Terminal, summary_text
    from robomdp.learning import loop

    with Terminal() as terminal:
        learned = loop.learn(
            out, steps, robot=robot, config=config, seed=seed, retrace=retrace, audience=terminal
        )
    model = learned.model
    result = {"transitions": model.n_transitions, "states": model.n_states, "out": str(out)}
    text = (
        f"Learned from {model.n_transitions} transitions in {model.n_states} states. In a trial:\n"
        f"{summary_text(learned.trial)}\n"
        f"Watch it: robomdp run --policy {out / 'policy.npz'} --view"
    )
    show(asdict(learned.trial) | result, as_json, text)


def demo(
    out: Annotated[
        Path | None, typer.Option(help="A folder for the results.", show_default="runs/demo")
    ] = None,
    seed: Annotated[int, typer.Option(help="Repeats a run.")] = 0,
    as_json: JsonFlag = False,
) -> None:
    """Serve a simulated hexapod over gRPC, and teach it to walk from its own logs."""
    from robomdp.cli.terminal import Terminal
    from robomdp.learning import demo as whole

    out = out or _unused(Path("runs/demo"))
    with Terminal() as terminal:
        shown = whole.demo(out, seed, terminal)
    model, trial = shown.learned.model, shown.learned.trial
    walks = {"learned": trial, "scripted": shown.scripted, "random": shown.random}
    rows = {
        "Model": f"{model.n_transitions} transitions among {model.n_states} states",
        "Learned walk": f"{trial.speed:.3f} m/s",
        "Scripted tripod": f"{shown.scripted.speed:.3f} m/s",
        "Random actions": f"{shown.random.speed:.3f} m/s",
        "Return": f"{trial.predicted_return:.2f} predicted, {trial.discounted_return:.2f} measured",
        "Files": f"{out}: log/, model.npz, policy.npz, walk.gif",
    }
    show(
        {name: asdict(walk) for name, walk in walks.items()} | {"out": str(out)},
        as_json,
        aligned(rows),
    )


def _unused(folder: Path) -> Path:
    """A second demo starts from nothing too, beside the first."""
    others = (folder.with_name(f"{folder.name}-{number}") for number in itertools.count(2))
    return next(path for path in itertools.chain([folder], others) if not path.exists())
