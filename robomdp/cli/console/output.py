"""Results go to stdout, as text or JSON. Progress and other messages go to stderr."""

import json
import re
import shutil
import sys
import textwrap
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Annotated, Any

import typer

WIDTH = 100
_MIN_TEXT_WIDTH = 30
_HIDDEN_SPACE = "\0"
JsonFlag = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]


def show(result: Mapping[str, Any], as_json: bool, text: str) -> None:
    """Print a command's result: `result` with --json, and otherwise `text`."""
    print(json.dumps(result, allow_nan=False) if as_json else text)


def remark(text: str) -> None:
    """Print a message that is not part of the result."""
    print(text, file=sys.stderr)


def wrapped(text: str, lead: str = "") -> str:
    """Wrap a paragraph to the terminal's width. It follows `lead`, and is indented as far."""
    terminal_width = min(WIDTH, shutil.get_terminal_size((WIDTH, 0)).columns)
    wrapper = textwrap.TextWrapper(
        width=max(terminal_width, len(lead) + _MIN_TEXT_WIDTH),
        initial_indent=lead,
        subsequent_indent=" " * len(lead),
    )
    # Keep a comparison such as "angle ≥ 0.5" on one line, by hiding its spaces from the wrapper.
    text = re.sub(" ([<≤≥=]) ", rf"{_HIDDEN_SPACE}\1{_HIDDEN_SPACE}", text)
    return wrapper.fill(text).replace(_HIDDEN_SPACE, " ")


def counted(count: int, noun: str) -> str:
    """A number with its noun, such as "1 step" or "2,000 steps"."""
    ending = "" if count == 1 else "s"
    return f"{count:,} {noun}{ending}"


@contextmanager
def progress_bar(label: str, total: int | None) -> Iterator[Callable[..., None]]:
    """Yield a function that advances the bar, and may put a note after its label."""
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True, markup=False), redirect_stdout=False) as progress:
        bar = progress.add_task(label, total=total)

        def advance(amount: float, note: str | None = None) -> None:
            progress.update(bar, advance=amount, description=note and f"{label} {note}")

        yield advance
