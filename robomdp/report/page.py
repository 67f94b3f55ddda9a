"""Rendering a report as one HTML file that needs no script, font or network."""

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
    """One section of a page. HTML in its text is escaped.

    Attributes:
        title: The heading.
        sentence: The paragraph below it.
        figure: A Matplotlib figure. Make it inside `robomdp.report.figures.style()`.
        verdict: A badge beside the heading. "pass", "qualified" and "fail" are coloured.
        listings: Tables of two columns.
        is_folded: Show only the heading, until the reader opens it.
    """

    title: str
    sentence: str
    figure: Figure | None = None
    verdict: str | None = None
    listings: Sequence[Listing] = ()
    is_folded: bool = False


def render_page(
    title: str, lead: Section, notes: Sequence[str], sections: Sequence[Section]
) -> str:
    """The page's HTML. `lead` is highlighted at the top, with the `notes` below it."""
    template = Template(files(__package__).joinpath("page.html").read_text(encoding="utf-8"))
    return template.substitute(
        title=escape(title),
        verdict=escape(lead.verdict or ""),
        heading=escape(lead.title),
        summary=escape(lead.sentence),
        notes="".join(f"<li>{escape(note)}</li>" for note in notes),
        sections="\n".join(map(_section_html, sections)),
    )


def _section_html(section: Section) -> str:
    verdict = escape(section.verdict or "")
    badge = f' <span class="badge {verdict}">{verdict}</span>' if verdict else ""
    heading = f"<h2>{escape(section.title)}{badge}</h2>"
    parts = [f"<p>{escape(section.sentence)}</p>"]
    for listing in section.listings:
        rows = "".join(
            f"<tr><th>{escape(label)}</th><td>{escape(text)}</td></tr>"
            for label, text in listing.rows
        )
        caption = f"<caption>{escape(listing.caption)}</caption>" if listing.caption else ""
        parts.append(f"<table>{caption}{rows}</table>")
    if section.figure:
        parts.append(f'<img alt="{escape(section.title)}" src="{_data_url(section.figure)}">')
    if section.is_folded:
        return f"<details><summary>{heading}</summary>{''.join(parts)}</details>"
    return f"<section>{heading}{''.join(parts)}</section>"


def _data_url(figure: Figure) -> str:
    """The figure as SVG. Labels stay text, so the browser can draw characters Matplotlib lacks."""
    file = io.BytesIO()
    settings: Any = {"svg.fonttype": "none", "svg.hashsalt": "robomdp"}
    with matplotlib.rc_context(settings), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure.savefig(file, format="svg", metadata={"Date": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(file.getvalue()).decode()}"
