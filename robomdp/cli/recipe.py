"""The keywords of `robomdp.estimate` as flags, for every command that reads sources."""

import functools
import inspect
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from robomdp.errors import ConfigError, unknown


def option(metavar: str, help: str) -> Any:
    return typer.Option(metavar=metavar, help=help, show_default=False)


Sources = Annotated[
    list[Path],
    typer.Argument(
        metavar="SOURCE",
        help="Log folders; CSV, TSV, JSON Lines, Parquet or D4RL npz files; Minari data sets.",
    ),
]
ROBOT_HELP = "Where logs come from several robots, the one to use."
PoolFlag = Annotated[
    bool | None, typer.Option("--pool", help="Use different robots' logs together.")
]
_FLAGS = {
    "recipe": Annotated[
        Path | None, option("FILE", "The options below as TOML. Flags override it.")
    ],
    "robot": Annotated[list[str] | None, option("NAME", ROBOT_HELP)],
    "pool": PoolFlag,
    "state": Annotated[list[str] | None, option("NAMES", "The state's columns: a,b or a pattern.")],
    "action": Annotated[list[str] | None, option("NAMES", "The action's columns; '' for a chain.")],
    "next_state": Annotated[
        list[str] | None, option("NAMES", "The next state's. With none, rows are a time series.")
    ],
    "reward": Annotated[str | None, option("NAME", "A column, or file.py:function.")],
    "episode": Annotated[str | None, option("NAME", "The column that tells episodes apart.")],
    "terminated": Annotated[str | None, option("NAME", "The column that marks real endings.")],
    "truncated": Annotated[str | None, option("NAME", "The column that marks cut-offs.")],
    "done": Annotated[str | None, option("terminated|truncated", "What a lone done column means.")],
    "reward_row": Annotated[str | None, option("same|next", "Which row holds an action's reward.")],
    "labels": Annotated[list[str] | None, option("NAMES", "Columns to read as text.")],
    "time": Annotated[str | None, option("NAME", "The column of times. Gaps split a series.")],
    "count": Annotated[str | None, option("NAME", "The column of counts in a table of counts.")],
    "period": Annotated[
        float | None,
        option("LENGTH", "Resample a time series to this step, in the unit of its time column."),
    ],
    "bins": Annotated[
        list[str] | None,
        option(
            "[NAME=]BINS",
            "A count (12), inner edges (-1,0,1), width:0.5, quantiles:8 or auto. Repeat it for "
            "each column; with no name it covers the other continuous ones.",
        ),
    ],
    "wrap": Annotated[list[str] | None, option("NAMES", "Columns that are angles in radians.")],
    "clusters": Annotated[int | None, option("N", "Fit N cells to the data, in place of a grid.")],
    "discretizer": Annotated[Path | None, option("MODEL", "Use the cells of this model.")],
    "history": Annotated[
        int | None, option("K", "Add the last K states and actions to the state.")
    ],
    "feature": Annotated[list[str] | None, option("NAME=file.py:function", "Add a state entry.")],
    "prior": Annotated[float | None, option("COUNT", "A pseudo-count for every successor.")],
    "seed": Annotated[int | None, option("N", "For all that is drawn at random. 0 by default.")],
}
_KEYS = [
    *(key for key in _FLAGS if key not in ("recipe", "discretizer", "feature")),
    "features",
    "known",
]
_LISTS = ("robot", "state", "action", "next_state", "labels", "wrap")


def with_recipe(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command these flags. It gets them, merged with the recipe, as `keywords`."""

    @functools.wraps(command)
    def flagged(**arguments: Any) -> None:
        given = {name: arguments.pop(name) for name in _FLAGS}
        command(keywords=_keywords({k: v for k, v in given.items() if v is not None}), **arguments)

    own = [p for p in inspect.signature(command).parameters.values() if p.name != "keywords"]
    added = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=kind)
        for name, kind in _FLAGS.items()
    ]
    flagged.__signature__ = inspect.Signature([*own, *added])  # type: ignore[attr-defined]
    flagged.__annotations__ = {p.name: p.annotation for p in [*own, *added]}
    return flagged


def _keywords(given: dict[str, Any]) -> dict[str, Any]:
    keywords = _read_recipe(given["recipe"]) if "recipe" in given else {}
    keywords |= {name: given[name] for name in given.keys() - {"recipe", "feature", "bins"}}
    for name in given.keys() & _LISTS:
        keywords[name] = [part.strip() for text in given[name] for part in text.split(",") if part]
    for text in given.get("feature", ()):
        name, _, function = text.partition("=")
        if not function:
            raise ConfigError(f"--feature is '{text}'. Write it as NAME=file.py:function.")
        keywords["features"] = {**keywords.get("features", {}), name: function}
    if "discretizer" in given:
        from robomdp.estimation.model import load_model

        keywords["discretizer"] = load_model(given["discretizer"]).discretizer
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
    if strange := [key for key in recipe if key not in _KEYS]:
        raise ConfigError(
            f"{path}: {unknown('key', strange[0], _KEYS)} Give other options as flags."
        )
    if not isinstance(features := recipe.get("features", {}), dict):
        raise ConfigError(f'{path}: features is {features!r}. Write {{name = "file.py:function"}}.')
    # Code is found beside the recipe that names it.
    if ".py:" in str(recipe.get("reward")):
        recipe["reward"] = str(path.parent / str(recipe["reward"]))
    if features:
        recipe["features"] = {name: str(path.parent / str(code)) for name, code in features.items()}
    return recipe
