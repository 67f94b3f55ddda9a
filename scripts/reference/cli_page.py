"""The reference page of the command line."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from typer.main import get_command

from robomdp.cli.app import app
from scripts.reference.markdown import docstring_markdown, escaped, table


def cli_page() -> Iterator[str]:
    yield "# Command line"
    yield "`--help` after any command prints what this page says about it."
    yield from cli_entry("robomdp", get_command(app))


def cli_entry(path: str, command: Any) -> Iterator[str]:
    subcommands = getattr(command, "commands", {})
    parameters = [parameter for parameter in command.params if not parameter.hidden]
    usage = [path, *(parameter_usage(p) for p in parameters if p.required or is_argument(p))]
    usage.append("COMMAND" if subcommands else "[OPTIONS]")
    yield f"{'###' if path.count(' ') > 1 else '##'} `{path}`"
    yield f"```text\n{' '.join(usage)}\n```"
    yield from docstring_markdown(command.help)
    if parameters:
        yield table(("Option", "Meaning", "Default"), map(parameter_row, parameters))
    for name, subcommand in subcommands.items():
        yield from cli_entry(f"{path} {name}", subcommand)


def is_argument(parameter: Any) -> bool:
    return parameter.param_type_name == "argument"


def parameter_usage(parameter: Any) -> str:
    placeholder = parameter.metavar or parameter.opts[0].lstrip("-").replace("-", "_").upper()
    if is_argument(parameter):
        return placeholder + ("..." if parameter.nargs == -1 else "")
    flags = ", ".join(parameter.opts + parameter.secondary_opts)
    return flags if parameter.is_flag else f"{flags} {placeholder}"


def parameter_row(parameter: Any) -> list[str]:
    if parameter.required:
        default = "required"
    elif isinstance(parameter.show_default, str):
        default = escaped(parameter.show_default)
    elif parameter.default is None or parameter.default is False:
        default = ""
    else:
        value = parameter.default
        default = f"`{value.as_posix() if isinstance(value, Path) else value}`"
    meaning = re.sub(r"(?<![`\w])--[a-z-]+", r"`\g<0>`", parameter.help or "")
    return [f"`{parameter_usage(parameter)}`", escaped(meaning), default]
