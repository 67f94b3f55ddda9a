"""The public names are documented, typed and exported, and the packages stay easy to survey."""

import ast
import doctest
import inspect
import re
from collections import Counter, defaultdict
from pathlib import Path

import pytest

import robomdp
from scripts.reference.members import (
    is_property,
    method_docstring,
    parsed,
    public_methods,
    public_names,
)
from scripts.reference.signatures import class_fields, type_aliases, type_text

ROOT = Path(__file__).parent.parent
SOURCES = sorted([*ROOT.glob("robomdp/**/*.py"), *ROOT.glob("firmware_sim/**/*.py")])
NAMES = {path: member for path, member in public_names().items() if not inspect.ismodule(member)}
each_public_name = pytest.mark.parametrize("member", NAMES.values(), ids=NAMES)


@pytest.fixture(scope="module")
def files_by_class_name():
    files = defaultdict(list)
    for source in SOURCES:
        if "_pb2" not in source.name:
            for node in ast.walk(ast.parse(source.read_text(encoding="utf-8"))):
                if isinstance(node, ast.ClassDef):
                    files[node.name].append(source.relative_to(ROOT).as_posix())
    return dict(files)


def functions_of(member):
    """A function itself, or the methods of a class with the constructor that we wrote for it."""
    if not inspect.isclass(member):
        return {member.__name__: member}
    functions = public_methods(member)
    constructor = member.__init__
    if inspect.isfunction(constructor) and Path(constructor.__code__.co_filename) in SOURCES:
        functions["__init__"] = constructor
    return functions


def parameters_of(function):
    nodes = [node for node in ast.walk(parsed(function).args) if isinstance(node, ast.arg)]
    return [node for node in nodes if node.arg not in ("self", "cls")]


def docstring_of(member, name):
    if inspect.isclass(member) and name != "__init__":
        return method_docstring(member, name)
    return member.__doc__ or ""


def described_in(docstring):
    """The names before the colons in the sections of a Google-style docstring."""
    entries = re.findall(r"^ +([\w*, ]+):(?: |$)", docstring, re.M)
    return set(re.findall(r"\w+", " ".join(entries)))


def undescribed_arguments(function, described):
    """Typed `**keywords` may be described together, or one by one."""
    written = {parameter.arg for parameter in parameters_of(function)}
    one_by_one = set(inspect.signature(function).parameters) - {"self", "cls"}
    return [] if one_by_one <= described else sorted(written - described)


@pytest.mark.slow
@each_public_name
def test_the_docstrings_describe_every_argument_and_field(member):
    missing = []
    for name, function in functions_of(member).items():
        docstring = docstring_of(member, name)
        if not docstring:
            missing.append(name)
        is_method = inspect.isclass(member) and name != "__init__"
        # A method may name its arguments in a sentence. A public name lists them in a section.
        described = set(re.findall(r"\w+", docstring)) if is_method else described_in(docstring)
        missing += [f"{name}({each})" for each in undescribed_arguments(function, described)]
    if inspect.isclass(member) and "__init__" not in functions_of(member):
        # An inherited field may be described in the public class that declares it.
        classes = [base for base in member.__mro__ if base in NAMES.values()]
        described = described_in("\n".join(base.__doc__ or "" for base in classes))
        missing += sorted(set(class_fields(member)) - described)
    assert not missing, f"Not described: {', '.join(missing)}"


@pytest.mark.slow
@each_public_name
def test_there_is_an_example_and_it_runs_in_an_empty_folder(member, tmp_path_factory, monkeypatch):
    assert ">>>" in (member.__doc__ or ""), "The docstring has no example."
    docstrings = [member.__doc__, *(docstring_of(member, name) for name in functions_of(member))]
    for docstring in dict.fromkeys(text for text in docstrings if ">>>" in text):
        monkeypatch.chdir(tmp_path_factory.mktemp("example"))
        names = {"robomdp": robomdp}
        example = doctest.DocTestParser().get_doctest(docstring, names, member.__name__, None, 0)
        report = []
        result = doctest.DocTestRunner(verbose=False).run(example, out=report.append)
        assert result.attempted, "Every line of the example is skipped."
        assert not result.failed, "".join(report)


def is_dictated_by_a_library(member, name):
    """Whether a method overrides one of Gymnasium's, say, and so cannot take narrower types."""
    bases = [base for base in getattr(member, "__mro__", ()) if base is not object]
    libraries = [base for base in bases if not base.__module__.startswith("robomdp.")]
    return name != "__init__" and any(name in vars(base) for base in libraries)


@each_public_name
def test_every_parameter_has_a_real_type(member):
    untyped = []
    for name, function in functions_of(member).items():
        if is_dictated_by_a_library(member, name):
            continue
        for parameter in parameters_of(function):
            written = type_text(parameter.annotation) if parameter.annotation else "Any"
            is_keywords = parameter is parsed(function).args.kwarg
            if "Any" in written.split(" | ") or (is_keywords and written == "object"):
                untyped.append(f"{name}({parameter.arg})")
    assert not untyped, f"No real type: {', '.join(untyped)}"


@pytest.mark.slow
@each_public_name
def test_the_types_that_it_returns_are_exported_at_the_top_level(member, files_by_class_name):
    hidden = []
    for name, function in functions_of(member).items():
        if inspect.isclass(member) and is_property(member, name):
            continue
        returned = type_text(parsed(function).returns)
        expanded = " ".join([returned, *type_aliases(returned, {})])
        ours = set(re.findall(r"(?<![.\w])\w+", expanded)) & set(files_by_class_name)
        hidden += [f"{name} -> {each}" for each in sorted(ours - set(robomdp.__all__))]
    assert not hidden, f"Not in robomdp/__init__.pyi: {', '.join(hidden)}"


def test_no_class_name_is_defined_twice(files_by_class_name):
    assert {name: files for name, files in files_by_class_name.items() if len(files) > 1} == {}


def test_every_folder_holds_fewer_than_20_modules():
    sizes = Counter(source.parent.relative_to(ROOT).as_posix() for source in SOURCES)
    assert {folder: size for folder, size in sizes.items() if size >= 20} == {}
