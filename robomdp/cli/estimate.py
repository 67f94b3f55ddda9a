"""`robomdp estimate`: from logs and tables to a model file."""

import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from robomdp.cli.options import require_archive_name
from robomdp.cli.output import JsonFlag, counted, show, wrapped
from robomdp.cli.recipe import Sources, option, with_recipe
from robomdp.display import aligned
from robomdp.errors import ConfigError, short_list

if TYPE_CHECKING:
    from robomdp.estimation.model import EstimatedModel


@with_recipe
def estimate(
    keywords: dict[str, Any],
    sources: Sources,
    out: Annotated[Path, option("MODEL", "The model file to write, such as model.npz.")],
    update: Annotated[
        Path | None, option("MODEL", "Add what is new in the sources to this model, in its bins.")
    ] = None,
    ray: Annotated[str | None, option("ADDRESS", "Count on this Ray cluster.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Estimate transition probabilities and rewards from logs or tables."""
    from robomdp.estimation.estimate import estimate
    from robomdp.estimation.model import FORMAT_VERSION, load_model
    from robomdp.estimation.provenance import NO_IDS
    from robomdp.files import require_replaceable

    require_replaceable(out, "model", FORMAT_VERSION)
    require_archive_name(out, "`robomdp export` turns it into a table.")
    if update and ray is not None:
        raise ConfigError("--update counts on this machine. Leave out --ray, or estimate anew.")
    if update:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", NO_IDS)  # it is printed among the notes
            model = load_model(update).updated(sources, **keywords)
    elif ray is not None:
        from robomdp.workers.counting import estimate_on_ray

        model = estimate_on_ray(sources, ray, **keywords)
    else:
        model = estimate(sources, **keywords)
    model.save(out)
    result = _summary(model) | {"model": str(out)}
    show(result, as_json, "\n".join([_text(result), *map(wrapped, model.notes)]))


def _summary(model: "EstimatedModel") -> dict[str, Any]:
    from robomdp.estimation.discretize.grid import Grid
    from robomdp.logs.identity import group_by_robot

    states, actions = model.discretizer.states, model.discretizer.actions
    edges = (states.edges if isinstance(states, Grid) else {}) | actions.edges
    return {
        "transitions": model.n_transitions,
        "episodes": int(model.transition_counts.start_count.sum()),
        "states": model.n_states,
        "actions": model.n_actions,
        "pairs_tried": int((model.visits > 0).sum()),
        "unknown_states": int(model.unknown.sum()),
        "has_reward": model.R is not None,
        "period": model.meaning.period_s,
        "state": list(states.feature_names),
        "action": list(actions.feature_names),
        "edges": {name: inner.tolist() for name, inner in edges.items() if inner is not None},
        "left_out": model.left_out,
        "robots": [robot.name for robot, *_ in group_by_robot(model.provenance.robots)],
        "notes": list(model.notes),
    }


def _text(result: dict[str, Any]) -> str:
    def made_of(role: str) -> str:
        bins = {name: counted(len(inner) + 1, "bin") for name, inner in result["edges"].items()}
        names = [f"{name} ({bins[name]})" if name in bins else name for name in result[role]]
        return f"{result[f'{role}s']:,}" + f" from {short_list(names, 8)}" * (names != [role])

    episodes = f" in {counted(result['episodes'], 'episode')}" if result["episodes"] else ""
    pairs = result["states"] * result["actions"]
    left_out = "; ".join(f"{cause}: {count:,}" for cause, count in result["left_out"].items())
    return aligned(
        {
            "Transitions": f"{result['transitions']:,}{episodes}",
            "Robot": short_list(result["robots"], 8) or None,
            "Left out": left_out or None,
            "Period": result["period"],
            "States": made_of("state"),
            "Never left": result["unknown_states"] or None,
            "Actions": made_of("action") if result["action"] else "none, so this is a Markov chain",
            "Pairs tried": f"{result['pairs_tried']:,} of {pairs:,}",
            "Rewards": None if result["has_reward"] else "none; add some with --reward",
            "Saved": result["model"],
        }
    )
