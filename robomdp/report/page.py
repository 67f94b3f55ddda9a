"""One HTML file that needs no script, font or network."""

import base64
import io
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from importlib.resources import files
from string import Template
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from robomdp.report.findings import Listing


@dataclass(frozen=True)
class Section:
    """All text is shown as text. Make the figure inside `robomdp.report.figures.style()`."""

    title: str
    sentence: str
    figure: Figure | None = None
    verdict: str | None = None
    listings: Sequence[Listing] = ()


def page(title: str, lead: Section, notes: Sequence[str], sections: Sequence[Section]) -> str:
    """`lead` stands out at the top, with the `notes` below it."""
    template = Template(files(__package__).joinpath("page.html").read_text(encoding="utf-8"))
    return template.substitute(
        title=escape(title),
        verdict=escape(lead.verdict or ""),
        heading=escape(lead.title),
        summary=escape(lead.sentence),
        notes="".join(f"<li>{escape(note)}</li>" for note in notes),
        sections="\n".join(map(_section, sections)),
    )


def _section(section: Section) -> str:
    verdict = escape(section.verdict or "")
    badge = f' <span class="badge {verdict}">{verdict}</span>' if verdict else ""
    parts = [f"<h2>{escape(section.title)}{badge}</h2>", f"<p>{escape(section.sentence)}</p>"]
    for listing in section.listings:
        rows = "".join(
            f"<tr><th>{escape(a)}</th><td>{escape(b)}</td></tr>" for a, b in listing.rows
        )
        caption = f"<caption>{escape(listing.caption)}</caption>" if listing.caption else ""
        parts.append(f"<table>{caption}{rows}</table>")
    if section.figure:
        parts.append(f'<img alt="{escape(section.title)}" src="{_as_address(section.figure)}">')
    return f"<section>{''.join(parts)}</section>"


def _as_address(figure: Figure) -> str:
    """Text stays text, so the browser's fonts draw the scripts that Matplotlib's lack."""
    settings: Any = {"svg.fonttype": "none", "svg.hashsalt": "robomdp"}
    with matplotlib.rc_context(settings), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure.savefig(file := io.BytesIO(), format="svg", metadata={"Date": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(file.getvalue()).decode()}"
