"""`robomdp learn` and `robomdp demo`"""

import itertools
import shlex
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from robomdp.cli import options
from robomdp.cli.console.output import JsonFlag, remark, show, wrapped
from robomdp.display import aligned
from robomdp.errors import RobotError, ServiceError

if TYPE_CHECKING:
    from robomdp.analysis.gait import PolicyGait
    from robomdp.learning.result import LearningResult


def learn(
    out: Annotated[Path, typer.Option(help="The folder for log/, model.npz and policy.npz.")],
    steps: Annotated[int, typer.Option(help="How many steps to add to that log.")] = 500,
    prior: Annotated[
        Path | None,
        typer.Option(metavar="MODEL", help="A model to start from, such as a simulated one."),
    ] = None,
    symmetry: Annotated[
        bool, typer.Option(help="Learn from mirror images too, as far as the data agrees.")
    ] = True,
    trial_steps: Annotated[
        int | None,
        typer.Option(
            help="How long the robot then walks with the policy. With 0 it does not.",
            show_default="300; on hardware one episode of at most 50",
        ),
    ] = None,
    report: Annotated[bool, typer.Option(help="Check the result, and write report.html.")] = True,
    robot: options.Robot = None,
    config: options.Config = None,
    view: options.View = False,
    retrace: options.Retrace = False,
    brought_back: options.BroughtBack = False,
    seed: options.Seed = None,
    as_json: JsonFlag = False,
) -> None:
    """Learn a policy, and try it out. Run it again on the same folder to go on."""
    from robomdp.analysis.gait import saved_policy_gait
    from robomdp.cli.console.terminal import Terminal
    from robomdp.learning import loop
    from robomdp.learning.faults.learning import SOUND_FOLDER
    from robomdp.robots.sim.engines import ENGINES
    from robomdp.runtime.episodes import seed_or_random

    seed = seed_or_random(seed)
    policy = out / "policy.npz"
    try:
        with Terminal() as terminal:
            learned = loop.learn(
                out,
                steps,
                robot=robot,
                config=config,
                prior=prior,
                symmetry=symmetry,
                trial_steps=trial_steps,
                seed=seed,
                retrace=retrace,
                brought_back=brought_back,
                view=view,
                observer=terminal,
            )
    except (KeyboardInterrupt, RobotError, ServiceError):
        if policy.exists():
            remark(f"The steps so far and a policy are in {out}. Run this again to go on.")
        raise
    model = learned.model
    is_adapted = bool(learned.bank and learned.bank.adapting_steps)
    report = report and not is_adapted  # it has no new model to check
    checked = out / SOUND_FOLDER if learned.bank else out
    result = {"seed": seed, "predicted_return": learned.policy.predicted_return}
    if learned.trial:
        result = asdict(learned.trial)
    watch = ["robomdp", "drive" if learned.tracking else "run", "--policy", str(policy)]
    if config:
        watch += ["--config", config]
    if robot in ENGINES:
        watch += ["--robot", robot]
    gait = saved_policy_gait(model, learned.policy)
    more = {
        "transitions": model.n_transitions,
        "states": model.n_states,
        "left_out": learned.left_out,
        "walks": learned.walks,
        "baselines": {baseline.name: asdict(baseline) for baseline in learned.baselines},
        "tracking": {name: asdict(tracking) for name, tracking in learned.tracking.items()},
        "gait": gait and asdict(gait),
        "bank": asdict(learned.bank) if learned.bank else None,
        "notes": learned.notes,
        "out": str(out),
        "report": str(checked / "report.html") if report else None,
    }
    show(result | more, as_json, _text(learned, gait, seed, shlex.join([*watch, "--view"])))
    for note in learned.notes:
        remark(wrapped(note))
    if report:  # last, since it loads Matplotlib and Numba, and may take longer than learning
        from robomdp.report.learning_page import write_learning_page

        remark(f"Report: {write_learning_page(checked, learned)}")


def _text(
    learned: "LearningResult", gait: "PolicyGait | None", seed: int, watch_command: str
) -> str:
    if learned.bank and learned.bank.adapting_steps:
        trial = [f"In a trial:\n{aligned(learned.trial.overview())}"] if learned.trial else []
        return "\n".join([wrapped(learned.bank.text), *trial, f"Watch it: {watch_command}"])
    overview = learned.overview()
    if learned.trial:
        outcome = f"In a trial:\n{aligned(learned.trial.overview())}"
    else:
        outcome = f"Predicted return {overview['Predicted return']}. Seed {seed}."
    lines = [f"Learned from {overview['Learned from']}. {outcome}"]
    if learned.baselines:
        lines += [
            "",
            "Compared with gaits that need no learning:",
            aligned(learned.comparison()),
            "",
        ]
    if gait:
        lines += [gait.text(), ""]
    if learned.bank:
        lines.append(learned.bank.text)
    advice = f"{'Drive' if learned.tracking else 'Watch'} it: {watch_command}"
    lines.append("No walk was found." if learned.walks is False else advice)
    return "\n".join(lines)


def demo(
    out: Annotated[
        Path | None, typer.Option(help="A folder for the results.", show_default="runs/demo")
    ] = None,
    seed: Annotated[int, typer.Option(help="Repeats a run.")] = 0,
    as_json: JsonFlag = False,
) -> None:
    """A simulated hexapod learns its steps over gRPC, and walks a figure of eight."""
    from robomdp.cli.console.terminal import Terminal
    from robomdp.learning.demo import run_demo

    out = out or _unused_folder(Path("runs/demo"))
    with Terminal() as terminal:
        shown = run_demo(out, seed, terminal)
    learned = shown.learned
    (tripod,) = learned.baselines
    assert learned.trial
    assert tripod.trial
    eight = shown.eight
    rows = {
        "Model": f"{learned.model.n_transitions} transitions among {learned.model.n_states} states",
        **learned.comparison(),
        "Figure of eight": f"{eight.length_m:.1f} m in {eight.duration_s:.1f} s, "
        f"ending {100 * eight.gap_m:.0f} cm from its start",
        "Files": f"{out}: log/, model.npz, policy.npz, walk.gif",
        "Drive it": shlex.join(["robomdp", "drive", "--policy", str(out / "policy.npz"), "--view"]),
    }
    result = {
        "learned": asdict(learned.trial),
        "scripted": asdict(tripod.trial),
        "tracking": {name: asdict(tracking) for name, tracking in learned.tracking.items()},
        "eight": asdict(eight),
        "out": str(out),
    }
    show(result, as_json, aligned(rows))


def _unused_folder(folder: Path) -> Path:
    """The first free name, so that a second demo also starts from nothing."""
    others = (folder.with_name(f"{folder.name}-{number}") for number in itertools.count(2))
    return next(path for path in itertools.chain([folder], others) if not path.exists())
