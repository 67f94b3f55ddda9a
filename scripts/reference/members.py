"""Finding the public names, their methods, and the source text of each."""

import ast
import functools
import inspect
import re
import textwrap
from types import ModuleType
from typing import Any

import gymnasium
from gymnasium.envs.registration import load_env_creator

import robomdp


def public_names() -> dict[str, Any]:
    """What `robomdp` and `robomdp.mdp` export and the environments, each under its first name."""
    exported = vars(robomdp)["__all__"]  # made on import, so the type stub lacks it
    found = {f"robomdp.{name}": getattr(robomdp, name) for name in sorted(exported)}
    for name in sorted(set(robomdp.mdp.__all__) - set(exported)):
        found[f"robomdp.mdp.{name}"] = getattr(robomdp.mdp, name)
    for spec in environments():
        for entry_point in (str(spec.entry_point), str(spec.vector_entry_point)):
            if load_env_creator(entry_point) not in found.values():
                found[entry_point.replace(":", ".")] = load_env_creator(entry_point)
    return found


def environments() -> list[Any]:
    return [spec for spec in gymnasium.registry.values() if spec.namespace == "robomdp"]


def module_members(module: ModuleType) -> dict[str, Any]:
    members = inspect.getmembers(module, callable)
    own = [(name, m) for name, m in members if getattr(m, "__module__", "") == module.__name__]
    return {name: member for name, member in own if not name.startswith("_")}


def own_bases(cls: type) -> list[type]:
    """A class and its bases, without those of other libraries."""
    return [base for base in cls.__mro__ if base.__module__.startswith("robomdp.")]


def public_methods(cls: type) -> dict[str, Any]:
    """The functions behind the methods and properties of a class, inherited ones included."""
    found: dict[str, Any] = {}
    for base in own_bases(cls):
        for node in parsed(base).body:
            if isinstance(node, ast.FunctionDef) and re.fullmatch("[a-z].*|__call__", node.name):
                member = inspect.getattr_static(cls, node.name)
                for wrapped in ("fget", "func", "__func__"):  # properties and class methods
                    member = getattr(member, wrapped, member)
                if inspect.isfunction(member):
                    found.setdefault(node.name, member)
    return found


def is_property(cls: type, name: str) -> bool:
    return isinstance(inspect.getattr_static(cls, name), property | functools.cached_property)


def method_docstring(cls: type, name: str) -> str:
    """An override without a docstring has that of the method it overrides."""
    nodes = [node for base in own_bases(cls) for node in parsed(base).body]
    methods = [node for node in nodes if isinstance(node, ast.FunctionDef) and node.name == name]
    return next(filter(None, map(ast.get_docstring, methods)), "")


@functools.cache
def parsed(definition: Any) -> Any:
    indented = inspect.getsource(definition)
    return ast.parse(textwrap.dedent(indented)).body[0]
