"""The reference page of the Python API."""

import inspect
import itertools
from collections.abc import Iterator
from typing import Any

import robomdp
from scripts.reference.markdown import docstring_markdown, table
from scripts.reference.members import (
    environments,
    is_property,
    method_docstring,
    module_members,
    own_bases,
    parsed,
    public_methods,
    public_names,
)
from scripts.reference.signatures import class_signature, signature, type_aliases, type_text


def api_page() -> Iterator[str]:
    yield "# Python API"
    yield "The examples assume `import robomdp`."
    sections: dict[str, list[str]] = {"Functions": [], "Classes": [], "Gymnasium environments": []}
    sections["Gymnasium environments"] += [
        "`import robomdp` registers these. Their keywords are the arguments of the classes.",
        table(
            ("Id", "`gymnasium.make`", "`gymnasium.make_vec`", "Sets"),
            map(environment_row, environments()),
        ),
    ]
    for path, member in public_names().items():
        if inspect.ismodule(member):
            continue
        if path.startswith("robomdp.mdp."):
            title = "More in `robomdp.mdp`"
        elif inspect.isfunction(member):
            title = "Functions"
        else:
            is_robot = member.__name__.startswith("Hexapod")
            title = "Gymnasium environments" if is_robot else "Classes"
        sections.setdefault(title, []).extend(api_entry(path, member))
    sections["Example models"] = list(docstring_markdown(robomdp.mdp.examples.__doc__))
    for name, function in module_members(robomdp.mdp.examples).items():
        sections["Example models"] += api_entry(f"robomdp.mdp.examples.{name}", function)
    errors = {n: e for n, e in module_members(robomdp.errors).items() if inspect.isclass(e)}
    rows = [(f"`{name}`", str(e.__doc__).partition("\n\n")[0]) for name, e in errors.items()]
    sections["Errors"] = [table(("In `robomdp.errors`", "Meaning"), rows)]
    blocks = list(itertools.chain(*sections.values()))
    signatures = " ".join(block for block in blocks if block.startswith("```py\n"))
    aliases = sorted(set(type_aliases(signatures, {})))
    sections["Type aliases"] = ["```py\n" + "\n".join(aliases) + "\n```"]
    for title, blocks in sections.items():
        yield f"## {title}"
        yield from blocks


def api_entry(path: str, member: Any) -> Iterator[str]:
    yield f"### `{path.rpartition('.')[2]}`"
    declare = class_signature if inspect.isclass(member) else signature
    yield f"```py\n{declare(path, member)}\n```"
    yield from docstring_markdown(member.__doc__)
    if not inspect.isclass(member):
        return
    inherited: dict[str, Any] = {}
    for base in own_bases(member)[1:]:
        if base in public_names().values() and not inherited and public_methods(base):
            yield f"It also has the methods of [`{base.__name__}`](#{base.__name__.lower()})."
            inherited = public_methods(base)
    for name, function in public_methods(member).items():
        if inherited.get(name) is function:
            continue
        yield f"#### `{member.__name__}.{name}`"
        if is_property(member, name):
            yield f"```py\n{name}: {type_text(parsed(function).returns)}\n```"
        else:
            yield f"```py\n{signature(name, function)}\n```"
        yield from docstring_markdown(method_docstring(member, name))


def environment_row(spec: Any) -> list[str]:
    classes = [point.rpartition(":")[2] for point in (spec.entry_point, spec.vector_entry_point)]
    keywords = ", ".join(f"`{name}={value!r}`" for name, value in spec.kwargs.items())
    return [f"`{spec.id}`", *(f"[`{name}`](#{name.lower()})" for name in classes), keywords]
