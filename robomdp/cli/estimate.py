"""`robomdp estimate`: from logs and tables to a model file."""

import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from robomdp.cli.console.output import JsonFlag, show, wrapped
from robomdp.cli.options import require_archive_name
from robomdp.cli.recipe import Sources, option, with_recipe
from robomdp.display import aligned
from robomdp.errors import ConfigError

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
    text = aligned(model.overview() | {"Saved": out})
    result = _summary(model) | {"model": str(out)}
    show(result, as_json, "\n".join([text, *map(wrapped, model.notes)]))


def _summary(model: "EstimatedModel") -> dict[str, Any]:
    from robomdp.estimation.discretize.grid import Grid

    states = model.discretizer.states
    actions = model.discretizer.actions
    edges = (states.edges if isinstance(states, Grid) else {}) | actions.edges
    return {
        "transitions": model.n_transitions,
        "episodes": model.n_episodes,
        "states": model.n_states,
        "actions": model.n_actions,
        "pairs_tried": int((model.visits > 0).sum()),
        "unknown_states": int(model.unknown.sum()),
        "smooth": model.is_smooth,
        "has_reward": model.R is not None,
        "period": model.meaning.period_s,
        "state": list(states.feature_names),
        "action": list(actions.feature_names),
        "edges": {name: inner.tolist() for name, inner in edges.items() if inner is not None},
        "left_out": model.left_out,
        "robots": model.provenance.robot_names,
        "notes": list(model.notes),
    }
