"""Tables, and docstrings as Markdown."""

import inspect
import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence


def escaped(text: str) -> str:
    """Keep Markdown from reading formulas as markup. Code in backticks stays as it is."""
    replacements = {"<": "&lt;", "*": r"\*"}
    return re.sub(r"`[^`]*`|<(?=\S)|\*", lambda found: replacements.get(found[0], found[0]), text)


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    def line(cells: Iterable[str]) -> str:
        texts = [re.sub(r"[ \n]+", " ", cell).strip().replace("|", r"\|") for cell in cells]
        return f"| {' | '.join(texts)} |"

    return "\n".join([line(header), "|---" * len(header) + "|", *map(line, rows)])


def prose(text: str) -> Iterator[str]:
    """Paragraphs. Doctests and indented paragraphs become code blocks."""
    for paragraph in filter(str.strip, text.strip("\n").split("\n\n")):
        if paragraph.lstrip().startswith(">>>"):
            code = re.sub(r" *# doctest:.*|<BLANKLINE>", "", textwrap.dedent(paragraph))
            yield f"```pycon\n{code}\n```"
        elif paragraph.startswith("  "):
            yield f"```text\n{textwrap.dedent(paragraph)}\n```"
        else:
            yield escaped(paragraph)


def docstring_markdown(docstring: str | None) -> Iterator[str]:
    """A Google-style docstring, with a table for each section that lists names."""
    columns = {"Args": "Argument", "Attributes": "Attribute", "Raises": "Raises"}
    section = r"^([A-Z]\w+(?: \w+)?):\n((?: {4}.*\n)(?: {4}.*\n|\n)*)"
    text = inspect.cleandoc(docstring or "") + "\n"
    position = 0
    for found in re.finditer(section, text, re.M):
        yield from prose(text[position : found.start()])
        position = found.end()
        title = found[1]
        body = textwrap.dedent(found[2]).strip()
        if title in columns:
            entries = [entry.partition(":") for entry in re.split(r"\n(?=\S)", body)]
            rows = [(f"`{name}`", escaped(meaning)) for name, _, meaning in entries]
            yield table((columns[title], "Meaning"), rows)
        elif ">>>" in body:
            yield from prose(body)
        else:
            yield f"**{title}:** {escaped(' '.join(body.split()))}"
    yield from prose(text[position:])
