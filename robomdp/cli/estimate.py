"""`robomdp estimate`: from logs and tables to a model file."""

import tomllib
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from robomdp.cli.output import JsonFlag, aligned, show
from robomdp.errors import ConfigError

if TYPE_CHECKING:
    from robomdp.estimation.model import EstimatedModel


def _option(metavar: str, help: str) -> Any:
    return typer.Option(metavar=metavar, help=help, show_default=False)


# Any command that reads sources declares these options and hands its context to `keywords_of`.
Sources = Annotated[
    list[Path],
    typer.Argument(
        metavar="SOURCE...",
        help="Log folders; CSV, TSV, JSON Lines, Parquet or D4RL npz files; Minari data sets.",
    ),
]
RecipeFile = Annotated[Path | None, _option("FILE", "These options as TOML. Flags override it.")]
State = Annotated[list[str] | None, _option("NAMES", "The state's columns: a,b or a pattern.")]
Action = Annotated[list[str] | None, _option("NAMES", "The action's columns; '' for a chain.")]
NextState = Annotated[list[str] | None, _option("NAMES", "Without any, rows are a time series.")]
Reward = Annotated[str | None, _option("NAME", "A column, or file.py:function.")]
Episode = Annotated[str | None, _option("NAME", "The column that tells episodes apart.")]
Terminated = Annotated[str | None, _option("NAME", "The column that marks real endings.")]
Truncated = Annotated[str | None, _option("NAME", "The column that marks cut-offs.")]
Done = Annotated[str | None, _option("terminated|truncated", "What a lone done column means.")]
RewardRow = Annotated[str | None, _option("same|next", "Which row holds an action's reward.")]
Labels = Annotated[list[str] | None, _option("NAMES", "Columns to read as text.")]
Time = Annotated[str | None, _option("NAME", "The column of times. Gaps split a series.")]
Period = Annotated[float | None, _option("SECONDS", "Resample a time series to this step.")]
Bins = Annotated[
    list[str] | None,
    _option(
        "[NAME=]BINS",
        "A count (12), inner edges (-1,0,1), width:0.5, quantiles:8 or auto. Repeat it for each "
        "column; with no name it covers the other continuous ones.",
    ),
]
Wrap = Annotated[list[str] | None, _option("NAMES", "Columns that are angles in radians.")]
Clusters = Annotated[int | None, _option("N", "Fit N cells to the data, in place of a grid.")]
History = Annotated[int | None, _option("K", "Add the last K states and actions to the state.")]
Feature = Annotated[list[str] | None, _option("NAME=file.py:function", "Add a state entry.")]
Prior = Annotated[float | None, _option("COUNT", "A pseudo-count for every successor.")]
Seed = Annotated[int | None, _option("N", "For clusters, and for sampling a large source.")]

_LISTS = ("state", "action", "next_state", "labels", "wrap")
_SINGLES = (
    *("reward", "episode", "terminated", "truncated", "done", "reward_row", "time", "period"),
    *("clusters", "history", "prior", "seed"),
)


def estimate(
    context: typer.Context,
    sources: Sources,
    out: Annotated[Path, _option("MODEL", "The model file to write, such as model.npz.")],
    recipe: RecipeFile = None,
    state: State = None,
    action: Action = None,
    next_state: NextState = None,
    reward: Reward = None,
    episode: Episode = None,
    terminated: Terminated = None,
    truncated: Truncated = None,
    done: Done = None,
    reward_row: RewardRow = None,
    labels: Labels = None,
    time: Time = None,
    period: Period = None,
    bins: Bins = None,
    wrap: Wrap = None,
    clusters: Clusters = None,
    history: History = None,
    feature: Feature = None,
    prior: Prior = None,
    seed: Seed = None,
    update: Annotated[
        Path | None, _option("MODEL", "Add the sources to this model, binned as it was.")
    ] = None,
    ray: Annotated[str | None, _option("ADDRESS", "Count on this Ray cluster.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Estimate transition probabilities and rewards from logs or tables."""
    from robomdp.estimation.estimate import estimate
    from robomdp.estimation.model import FORMAT_VERSION, load_model
    from robomdp.files import require_replaceable

    require_replaceable(out, "model", FORMAT_VERSION)
    keywords = keywords_of(context)
    if update and ray is not None:
        raise ConfigError("--update counts on this machine. Leave out --ray, or estimate anew.")
    if update:
        model = load_model(update).updated(sources, **keywords)
    elif ray is not None:
        from robomdp.workers.counting import estimate_on_ray

        model = estimate_on_ray(sources, ray, **keywords)
    else:
        model = estimate(sources, **keywords)
    model.save(out)
    result = _summary(model) | {"model": str(out)}
    show(result, as_json, _text(result))


def keywords_of(context: typer.Context) -> dict[str, Any]:
    """Turn a command's recipe and flags into the keywords of `robomdp.estimate`."""
    given = {name: value for name, value in context.params.items() if value not in (None, (), [])}
    keywords = _read_recipe(Path(given["recipe"])) if "recipe" in given else {}
    keywords |= {name: given[name] for name in _SINGLES if name in given}
    for name in given.keys() & _LISTS:
        keywords[name] = [part.strip() for text in given[name] for part in text.split(",") if part]
    for text in given.get("feature", ()):
        name, _, function = text.partition("=")
        if not function:
            raise ConfigError(f"--feature is '{text}'. Write it as NAME=file.py:function.")
        keywords["features"] = {**keywords.get("features", {}), name: function}
    if "bins" in given:
        earlier = keywords.get("bins", {})
        keywords["bins"] = earlier if isinstance(earlier, dict) else {"*": earlier}
        for text in given["bins"]:
            keywords["bins"] |= _parse_bins(text)
    return keywords


def _parse_bins(text: str) -> dict[str, Any]:
    """Read "auto", "x=12", "x=-1,0,1", "x=width:0.5", or several at once: "x=12,v=-1,1"."""
    specs: dict[str, list[str]] = {}
    name = "*"
    for part in text.split(","):
        if "=" in part:
            name, _, part = part.rpartition("=")
        specs.setdefault(name.strip(), []).append(part.strip())
    return {name: _binning(",".join(parts)) for name, parts in specs.items()}


def _binning(spec: str) -> Any:
    """What cannot be read is passed on as it is, for `estimate` to refuse by name."""
    kind, _, value = spec.rpartition(":")
    try:
        if kind in ("width", "quantiles", "count"):
            return {kind: float(value)}
        if spec.isdecimal():
            return int(spec)
        return [float(edge) for edge in spec.removeprefix("edges:").strip("[]").split(",") if edge]
    except ValueError:
        return spec


def _read_recipe(path: Path) -> dict[str, Any]:
    try:
        recipe = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError, RecursionError) as error:
        raise ConfigError(f"The recipe {path} cannot be read as TOML in UTF-8: {error}.") from error
    # Code is found beside the recipe that names it.
    if ".py:" in str(recipe.get("reward")):
        recipe["reward"] = str(path.parent / str(recipe["reward"]))
    if isinstance(features := recipe.get("features"), dict):
        recipe["features"] = {name: str(path.parent / str(code)) for name, code in features.items()}
    return recipe


def _summary(model: "EstimatedModel") -> dict[str, Any]:
    from robomdp.estimation.grid import Grid

    states, actions = model.discretizer.states, model.discretizer.actions
    edges = (states.edges if isinstance(states, Grid) else {}) | actions.edges
    return {
        "transitions": model.n_transitions,
        "episodes": int(model.tally.start_count.sum()),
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
    }


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _text(result: dict[str, Any]) -> str:
    def columns(names: list[str]) -> str:
        bins = {name: _counted(len(inner) + 1, "bin") for name, inner in result["edges"].items()}
        shown = [f"{name} ({bins[name]})" if name in bins else name for name in names[:8]]
        return ", ".join(shown) + (f" and {len(names) - 8} more" if len(names) > 8 else "")

    episodes = _counted(result["episodes"], "episode")
    pairs = result["states"] * result["actions"]
    left_out = "; ".join(f"{cause}: {count:,}" for cause, count in result["left_out"].items())
    actions = f"{result['actions']:,} from {columns(result['action'])}"
    return aligned(
        {
            "Transitions": f"{result['transitions']:,} in {episodes}",
            "Left out": left_out or None,
            "Period": result["period"],
            "States": f"{result['states']:,} from {columns(result['state'])}",
            "Never left": result["unknown_states"] or None,
            "Actions": actions if result["action"] else "none, so this is a Markov chain",
            "Pairs tried": f"{result['pairs_tried']:,} of {pairs:,}",
            "Rewards": None if result["has_reward"] else "none; add some with --reward",
            "Saved": result["model"],
        }
    )
