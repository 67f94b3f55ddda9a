"""The tags to print, to scale: one page for the robot's and one for each floor tag."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure
from matplotlib.patches import PathPatch
from matplotlib.path import Path as Outline

from robomdp.config.tracker import FEWEST_FLOOR_TAGS, TrackerConfig
from robomdp.errors import ConfigError
from robomdp.files import atomic_write
from robomdp.robots.sensors.tracking.tags import CELLS, ROBOT_TAG, white_cells

PAGE_MM = (210, 279)  # as narrow as A4 and as short as Letter
_MM_PER_INCH = 25.4
_RULER_MM = 100
_GREY = "0.6"


def tag_pages(tracker: TrackerConfig | None) -> list[Figure]:
    """With no tracker in the config, four floor tags of the default size."""
    fields = TrackerConfig.model_fields
    robot_m = tracker.robot_tag_m if tracker else fields["robot_tag_m"].default
    floor_m = tracker.floor_tag_m if tracker else fields["floor_tag_m"].default
    corners_m = tracker.corners_m if tracker else ()
    advice = "Cut along the grey line. Fix it flat and level on the robot's back, arrow forward."
    pages = [_page(ROBOT_TAG, 1000 * robot_m, "Robot tag", advice)]
    for index in range(max(FEWEST_FLOOR_TAGS, len(corners_m))):
        place = f"corner {index + 1}, counting anticlockwise"
        if index < len(corners_m):
            place = "x = {:g} m, y = {:g} m".format(*corners_m[index])
        advice = f"Tape it flat, at any angle. The marks point to its centre: {place}."
        pages.append(_page(1 + index, 1000 * floor_m, f"Floor tag {1 + index}", advice))
    return pages


def write_tags(tracker: TrackerConfig | None, path: Path) -> int:
    """Returns the number of pages."""
    if path.suffix.lower() != ".pdf":
        raise ConfigError(f"{path} is no PDF, so it would not print to scale. End it in .pdf.")
    pages = tag_pages(tracker)
    with atomic_write(path) as draft, PdfPages(draft) as pdf:
        for page in pages:
            pdf.savefig(page)
    return len(pages)


def _page(tag: int, side_mm: float, title: str, advice: str) -> Figure:
    """Coordinates are mm from the middle of the page."""
    width_mm, height_mm = PAGE_MM
    figure = Figure(figsize=(width_mm / _MM_PER_INCH, height_mm / _MM_PER_INCH))
    axes = figure.add_axes((0, 0, 1, 1))
    axes.set_axis_off()
    _draw_tag(axes, tag, side_mm)
    margin_mm = side_mm / 2 + side_mm / CELLS  # the detector needs white as far as this
    if tag == ROBOT_TAG:
        outline_mm = margin_mm * np.array([1 + 1j, 1 - 1j, -1 - 1j, -1 + 1j, 1 + 1j])
        axes.plot(outline_mm.real, outline_mm.imag, color=_GREY, linewidth=0.5)
        axes.text(0, margin_mm - 0.5, "↑ forward", color=_GREY, size=7, ha="center", va="top")
    else:
        for direction in (1, 1j, -1, -1j):
            mark_mm = direction * np.array([margin_mm - 2, margin_mm + 6])
            axes.plot(np.real(mark_mm), np.imag(mark_mm), color="black", linewidth=0.6)
    axes.text(0, 120, title, size=18, ha="center")
    axes.text(0, 110, advice, size=10, ha="center")
    _draw_ruler(axes, side_mm)
    axes.set(xlim=(-width_mm / 2, width_mm / 2), ylim=(-height_mm / 2, height_mm / 2))
    return figure


def _draw_tag(axes: Axes, tag: int, side_mm: float) -> None:
    """As one shape, since viewers draw hairlines between cells that are filled one by one."""
    cell_mm = side_mm / CELLS
    square = Outline.unit_rectangle().vertices
    cells = [
        Outline((square + np.array([column, CELLS - 1 - row])) * cell_mm - side_mm / 2, closed=True)
        for row, column in np.argwhere(~white_cells(tag))
    ]
    shape = Outline.make_compound_path(*cells)
    axes.add_patch(PathPatch(shape, facecolor="black", linewidth=0, snap=False))


def _draw_ruler(axes: Axes, side_mm: float) -> None:
    marks_mm = np.linspace(-_RULER_MM / 2, _RULER_MM / 2, 11)
    axes.vlines(marks_mm, -114, -110, color="black", linewidth=0.6)
    axes.hlines(-114, marks_mm[0], marks_mm[-1], color="black", linewidth=0.6)
    text = (
        f'Print at 100%, not "fit to page". This ruler is then {_RULER_MM} mm long, and the black '
        f"square {side_mm:g} mm wide."
    )
    axes.text(0, -122, text, size=10, ha="center")
