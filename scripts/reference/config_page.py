"""The reference page of the config keys."""

import itertools
import json
import re
import tomllib
from collections.abc import Iterator, Sequence
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import BaseModel, BeforeValidator
from pydantic.fields import FieldInfo

from robomdp.config import Config
from robomdp.terms.rewards import REWARD_TERMS
from scripts.reference import ROOT
from scripts.reference.markdown import escaped, table


def config_page() -> Iterator[str]:
    yield "# Config keys"
    yield (
        "The defaults are those of [configs/hexapod.toml](../../configs/hexapod.toml). "
        "[The task](../how-to/task.md) shows how to write a config, and how `extends` works."
    )
    defaults = tomllib.loads((ROOT / "configs" / "hexapod.toml").read_text(encoding="utf-8"))
    yield from config_section("", Config, defaults)


def config_section(path: str, section: type[BaseModel], defaults: dict[str, Any]) -> Iterator[str]:
    rows = []
    subsections: list[str] = []
    if path == "reward":
        for term in REWARD_TERMS:
            default = f"`{defaults[term.name]}`" if term.name in defaults else "not set"
            rows.append([f"`{term.name}`", "number", default, f"Term: {term.description}."])
    for key, field in section.model_fields.items():
        key_path = f"{path}.{key}".lstrip(".")
        meaning = escaped(field.description or "")
        kinds = (field.annotation, *get_args(field.annotation))
        inner = [kind for kind in kinds if isinstance(kind, type) and issubclass(kind, BaseModel)]
        is_table = get_origin(field.annotation) is dict
        if inner:
            subsections += [f"## `[{key_path}{'.NAME' if is_table else ''}]`", meaning]
            inner_defaults = {} if is_table else defaults.get(key, {})
            subsections += config_section(key_path, inner[0], inner_defaults)
        if not inner or is_table:
            values = allowed_values(field.annotation, field.metadata)
            rows.append([f"`{key}`", values, default_text(field, defaults.get(key)), meaning])
    yield table(("Key", "Values", "Default", "Meaning"), rows)
    yield from filter(None, subsections)


def default_text(field: FieldInfo, bundled: Any) -> str:
    if isinstance(bundled, dict):
        return ", ".join(f"`{name}`" for name in bundled) or "empty"
    if bundled is None and field.is_required():
        return "required"
    value = field.default if bundled is None else bundled
    return "not set" if value is None else f"`{json.dumps(value)}`"


def allowed_values(annotation: Any, constraints: Sequence[Any] = ()) -> str:
    """A type and its bounds, in the words of TOML."""
    origin = get_origin(annotation)
    arguments = get_args(annotation)
    if origin is Annotated:
        nested = [getattr(extra, "metadata", [extra]) for extra in arguments[1:]]
        return allowed_values(arguments[0], [*itertools.chain(*nested), *constraints])
    if origin in (Union, UnionType):
        choices = [choice for choice in arguments if choice is not NoneType]
        return ", or ".join(allowed_values(choice, constraints) for choice in choices)
    if origin is Literal:
        return " or ".join(f"`{json.dumps(choice)}`" for choice in arguments)
    if origin is dict:
        return f"table{sizes(constraints)}, each entry: {allowed_values(arguments[1])}"
    if origin is tuple and any(isinstance(each, BeforeValidator) for each in constraints):
        return f"`[low, high]` or one {allowed_values(arguments[0])}"
    if origin in (tuple, list):
        length = f" of {len(arguments)}" if origin is tuple and ... not in arguments else ""
        return f"list{length}{sizes(constraints)}, each: {allowed_values(arguments[0])}"
    if issubclass(annotation, BaseModel):
        return "see below"
    words = {float: "number", int: "integer", str: "text", bool: "true or false", Path: "path"}
    return words[annotation] + bounds(constraints)


def limits(constraints: Sequence[Any], kind: str) -> list[Any]:
    return [getattr(each, kind) for each in constraints if hasattr(each, kind)]


def sizes(constraints: Sequence[Any]) -> str:
    least = limits(constraints, "min_length")
    most = limits(constraints, "max_length")
    if most:
        return f" of {max(least, default=0)} to {min(most)}"
    return f" of {max(least)} or more" if least else ""


def bounds(constraints: Sequence[Any]) -> str:
    """The tightest bound on each side, since a value must meet all the constraints."""
    lower = [(limit, "≥") for limit in limits(constraints, "ge")]
    lower += [(limit, ">") for limit in limits(constraints, "gt")]
    upper = [(limit, "<") for limit in limits(constraints, "lt")]
    upper += [(limit, "≤") for limit in limits(constraints, "le")]
    tightest = sorted(lower)[-1:] + sorted(upper)[:1]
    return " and".join(f" {sign}\N{NO-BREAK SPACE}{number_text(limit)}" for limit, sign in tightest)


def number_text(number: float) -> str:
    text = str(number) if isinstance(number, int) else f"{number:g}"
    return re.sub(r"e\+?(-?)0*", r"e\1", text)
