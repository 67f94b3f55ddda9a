"""The options of `robomdp.estimate` as flags and TOML recipes, for commands that read sources."""

import functools
import inspect
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from robomdp.errors import ConfigError, unknown
from robomdp.estimation.options import OPTIONS, OptionDefinition
from robomdp.logs.importers.registry import format_names


def option(metavar: str, help: str) -> Any:
    return typer.Option(metavar=metavar, help=help, show_default=False)


def _flag(definition: OptionDefinition) -> Any:
    """The annotation from which Typer makes an option's flag. None means that it was not given."""
    name = definition.name
    help = f"{definition.option.help} {definition.option.as_flag}".strip()
    metavar = definition.option.metavar
    if definition.type is bool:
        return Annotated[bool | None, typer.Option(f"--{name}", help=help)]
    if name == "features":  # one at a time
        flag = typer.Option("--feature", metavar=metavar, help=help, show_default=False)
        return Annotated[list[str] | None, flag]
    kind: Any = str
    if definition.takes_names:
        kind = list[str]
        metavar = "NAMES"
    elif name == "bins":
        kind = list[str]
    elif name == "discretizer":
        kind = Path
    elif definition.type in (int, int | None, float, float | None):
        kind = definition.type
    return Annotated[kind | None, option(metavar, help)]


_FLAGS = {
    "recipe": Annotated[
        Path | None, option("FILE", "The options below as TOML. Flags override it.")
    ],
    **{name: _flag(definition) for name, definition in OPTIONS.items() if name != "known"},
}
_RECIPE_KEYS = [name for name in OPTIONS if name != "discretizer"]

Sources = Annotated[
    list[Path],
    typer.Argument(
        metavar="SOURCE",
        help=f"Log folders, or tables as {format_names()}.",
    ),
]
ROBOT_HELP = OPTIONS["robot"].option.help
PoolFlag = Annotated[bool | None, typer.Option("--pool", help=OPTIONS["pool"].option.help)]


def with_recipe(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the flags of `estimate`. It gets them, and the recipe, as `keywords`."""

    @functools.wraps(command)
    def with_flags(**arguments: Any) -> None:
        flags = {name: arguments.pop(name) for name in _FLAGS}
        given = {name: value for name, value in flags.items() if value is not None}
        command(keywords=_keywords(given), **arguments)

    own = inspect.signature(command).parameters
    parameters = [parameter for name, parameter in own.items() if name != "keywords"]
    parameters += [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=flag)
        for name, flag in _FLAGS.items()
    ]
    with_flags.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    with_flags.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return with_flags


def _keywords(flags: dict[str, Any]) -> dict[str, Any]:
    """Turn the flags that were given into keywords, on top of the recipe's."""
    keywords = _read_recipe(flags.pop("recipe")) if "recipe" in flags else {}
    for name, value in flags.items():
        if OPTIONS[name].takes_names:
            keywords[name] = [part.strip() for text in value for part in text.split(",") if part]
        elif name == "features":
            keywords[name] = keywords.get(name, {}) | dict(map(_parse_feature, value))
        elif name == "bins":
            from_recipe = keywords.get(name, {})
            keywords[name] = from_recipe if isinstance(from_recipe, dict) else {"*": from_recipe}
            for text in value:
                keywords[name] |= _parse_bins(text)
        elif name == "discretizer":
            from robomdp.estimation.model import load_model

            keywords[name] = load_model(value).discretizer
        else:
            keywords[name] = value
    return keywords


def _parse_feature(text: str) -> tuple[str, str]:
    name, _, function = text.partition("=")
    if not function:
        raise ConfigError(f"--feature is '{text}'. Write it as NAME=file.py:function.")
    return name, function


def _parse_bins(text: str) -> dict[str, Any]:
    """Read "auto", "x=12", "x=-1,0,1", "x=width:0.5", or several at once: "x=12,v=-1,1"."""
    parts_by_name: dict[str, list[str]] = {}
    name = "*"
    for part in text.split(","):
        if "=" in part:
            name, _, part = part.rpartition("=")
        parts_by_name.setdefault(name.strip(), []).append(part.strip())
    return {name: _parse_bin_rule(",".join(parts)) for name, parts in parts_by_name.items()}


def _parse_bin_rule(text: str) -> Any:
    """What cannot be read is passed on as it is, so that `estimate` names it in its error."""
    kind, _, value = text.rpartition(":")
    try:
        if kind in ("width", "quantiles", "count"):
            return {kind: float(value)}
        if text.isdecimal():
            return int(text)
        return [float(edge) for edge in text.removeprefix("edges:").strip("[]").split(",") if edge]
    except ValueError:
        return text


def _read_recipe(path: Path) -> dict[str, Any]:
    try:
        recipe = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError, RecursionError) as error:
        raise ConfigError(f"The recipe {path} cannot be read as TOML in UTF-8: {error}.") from error
    for key in recipe:
        if key not in _RECIPE_KEYS:
            raise ConfigError(
                f"{path}: {unknown('key', key, _RECIPE_KEYS)} Give other options as flags."
            )
    features = recipe.get("features", {})
    if not isinstance(features, dict):
        raise ConfigError(f'{path}: features is {features!r}. Write {{name = "file.py:function"}}.')
    # The paths of functions are relative to the recipe.
    if ".py:" in str(recipe.get("reward")):
        recipe["reward"] = str(path.parent / str(recipe["reward"]))
    if features:
        recipe["features"] = {name: str(path.parent / str(code)) for name, code in features.items()}
    return recipe
