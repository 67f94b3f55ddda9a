"""Signatures and type aliases, as they are written in the source."""

import ast
import functools
import inspect
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import robomdp
from robomdp.estimation.signatures import EstimateKeywords
from scripts.reference import ROOT
from scripts.reference.members import own_bases, parsed

LINE_WIDTH = 88


def type_text(annotation: ast.expr) -> str:
    is_quoted = isinstance(annotation, ast.Constant) and isinstance(annotation.value, str)
    text = ast.unparse(annotation)
    return text if "Literal[" in text and not is_quoted else re.sub("['\"]", "", text)


def signature(name: str, function: Any) -> str:
    """As in the source, but with the values of defaults that are named constants."""
    node = parsed(function)
    arguments = {a.arg: a for a in ast.walk(node.args) if isinstance(a, ast.arg)}
    written_defaults = [*node.args.defaults, *filter(None, node.args.kw_defaults)]
    parts: list[str] = []
    for parameter in inspect.signature(function).parameters.values():
        if parameter.name in ("self", "cls"):
            continue
        if parameter.kind is parameter.KEYWORD_ONLY and not any(p[0] == "*" for p in parts):
            parts.append("*")
        if parameter.name not in arguments:  # an option of `estimate`, in place of **keywords
            option_type = class_fields(EstimateKeywords)[parameter.name]
            parts.append(f"{parameter.name}: {option_type} = {parameter.default!r}")
            continue
        stars = {"VAR_POSITIONAL": "*", "VAR_KEYWORD": "**"}.get(parameter.kind.name, "")
        part = stars + parameter.name
        annotation = arguments[parameter.name].annotation
        if annotation:
            part += f": {type_text(annotation)}"
        if parameter.default is not parameter.empty:
            written = ast.unparse(written_defaults.pop(0))
            is_plain = type(parameter.default) in (str, int, float)
            part += f" = {repr(parameter.default) if is_plain else written}"
        parts.append(part)
    returns = "" if node.name == "__init__" else f" -> {type_text(node.returns)}"
    text = f"{name}({', '.join(parts)}){returns}"
    if len(text) > LINE_WIDTH:
        text = f"{name}(\n" + "".join(f"    {part},\n" for part in parts) + f"){returns}"
    return text


def class_fields(cls: type) -> dict[str, str]:
    """The public attributes that a class declares, with their types."""
    nodes = [node for base in reversed(own_bases(cls)) for node in parsed(base).body]
    declared = [node for node in nodes if isinstance(node, ast.AnnAssign)]
    types = {ast.unparse(node.target): type_text(node.annotation) for node in declared}
    return {name: kind for name, kind in types.items() if not name.startswith("_")}


def class_signature(name: str, cls: type) -> str:
    """Its constructor if it has one in the source, and otherwise its fields."""
    nodes = [node for base in own_bases(cls) for node in parsed(base).body]
    if any(isinstance(node, ast.FunctionDef) and node.name == "__init__" for node in nodes):
        return signature(f"class {name}", inspect.getattr_static(cls, "__init__"))
    fields = [f"    {field}: {kind}" for field, kind in class_fields(cls).items()]
    return "\n".join([f"class {name}" + (":" if fields else ""), *fields])


@functools.cache
def aliases_by_file() -> dict[Path, dict[str, str]]:
    """Our type aliases: the constants with CamelCase names, outside the command line."""
    found: dict[Path, dict[str, str]] = {}
    for file in sorted(set(ROOT.glob("robomdp/**/*.py")) - set(ROOT.glob("robomdp/cli/*.py"))):
        for node in ast.parse(file.read_text(encoding="utf-8")).body:
            if isinstance(node, ast.Assign | ast.AnnAssign):
                name = ast.unparse(node.targets[0] if isinstance(node, ast.Assign) else node.target)
                is_camel_case = re.fullmatch("[A-Z]+[a-z][A-Za-z]*", name)
                if is_camel_case and node.value and not isinstance(node.value, ast.Call):
                    found.setdefault(file, {})[name] = type_text(node.value)
    return found


def type_aliases(text: str, local: dict[str, str]) -> Iterator[str]:
    """The definitions of the aliases in a text, and in those. `local` ones are preferred."""
    for name in set(re.findall(r"(?<![.\w])[A-Z]\w+", text)) - set(dir(robomdp)):
        files = [aliases for aliases in (local, *aliases_by_file().values()) if name in aliases]
        if files:
            definition = files[0][name]
            yield f"{name} = {definition}"
            yield from type_aliases(re.sub(rf"\b{name}\b", "", definition), files[0])
