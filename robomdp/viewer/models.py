"""Where the page's model comes from. It is loaded or estimated off the thread that draws."""

import threading
import time
from collections import deque
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from robomdp.errors import RobomdpError
from robomdp.files import load_archive
from robomdp.logs.header import Header
from robomdp.logs.transitions import Transitions
from robomdp.viewer.log_index import IndexedLog

if TYPE_CHECKING:
    from robomdp.viewer.decisions import Decisions

MAX_COUNTED_STEPS = 5000  # of a live robot that has no model
UNLIKELY_STEPS = 20
_REFRESH_S = 2.0
_CURVE_FILE = "curve.npz"


class ModelSource:
    """A model file, which is read again when it changes, or else the counts of the shown steps."""

    def __init__(self, header: Header, file: Path | None) -> None:
        self._header = header
        self._file = file
        self._file_stamp: tuple[int, int] | None = None
        self._decisions: Decisions | None = None
        self._status = "There is no model yet."
        self.curve: list[dict[str, float]] | None = None  # if the file is in a folder of `learn`

    @property
    def version(self) -> object:
        """Changes when `section` would."""
        return self._decisions, self._status

    def section(self, row: Transitions, before: Transitions | None) -> dict[str, object]:
        decisions = self._decisions
        return decisions.section(row, before) if decisions else {"source": self._status}

    def _refresh(self, steps: list[Path] | tuple[Header, Transitions] | None) -> None:
        # These load SciPy, which must not delay the first picture.
        from robomdp.estimation.estimate import estimate
        from robomdp.estimation.model import load_model
        from robomdp.viewer.decisions import decisions_of

        if not self._header.meaning.finite_actions:
            self._status = "The actions are joint targets, so there is no table to show."
            return
        try:
            if self._file:
                self._refresh_curve(self._file.with_name(_CURVE_FILE))
                if self._has_file_changed(self._file):
                    source = f"From {self._file}"
                    self._decisions = decisions_of(load_model(self._file), self._header, source)
            elif steps:
                model = estimate(steps)
                source = (
                    f"Counted from {model.n_transitions:,} of these steps, in the config's grid"
                )
                self._decisions = decisions_of(model, self._header, source)
        except RobomdpError as error:
            self._decisions = None
            self._status = f"There is no model to show. {error}"

    def _has_file_changed(self, file: Path) -> bool:
        earlier = self._file_stamp
        if file.exists():
            status = file.stat()
            self._file_stamp = status.st_mtime_ns, status.st_size
        return self._file_stamp != earlier

    def _refresh_curve(self, file: Path) -> None:
        from robomdp.learning.folder import CURVE_VERSION

        if file.is_file():
            facts, _ = load_archive(file, "learning curve", CURVE_VERSION)
            self.curve = facts["points"]


class LiveModel(ModelSource):
    def __init__(self, header: Header, file: Path | None) -> None:
        super().__init__(header, file)
        self._rows: deque[Transitions] = deque(maxlen=MAX_COUNTED_STEPS)
        self._has_new_rows = False
        self._refreshed_at_s = -np.inf

    def add(self, row: Transitions) -> None:
        if not self._file:
            self._rows.append(row)
            self._has_new_rows = True

    def keep_fresh(self) -> None:
        """Call this often. It never waits."""
        is_due = time.monotonic() - self._refreshed_at_s > _REFRESH_S
        if is_due and (self._file or self._has_new_rows):
            self._refreshed_at_s = np.inf
            self._has_new_rows = False
            threading.Thread(target=self._count, args=[list(self._rows)], daemon=True).start()

    def _count(self, rows: list[Transitions]) -> None:
        self._refresh((self._header, Transitions.join(rows)) if rows else None)
        self._refreshed_at_s = time.monotonic()


class LogModel(ModelSource):
    """`unlikely` has the place and a description of the steps that the model expected least."""

    def __init__(self, log: IndexedLog, file: Path | None) -> None:
        super().__init__(log.header, file)
        self._log = log
        self._status = "Reading the model…" if file else "Counting the steps…"
        self.unlikely: list[tuple[int, str]] | None = None

    def prepare(self) -> None:
        """It takes a while, so call it on a thread of its own."""
        log = self._log
        if self._file:
            self._refresh(None)
        log.is_read.wait()
        if not self._file:
            self._refresh([file.path for file in log.files])
        self.unlikely = (
            self._least_likely(self._decisions) if self._decisions and not log.problem else []
        )

    def _least_likely(self, decisions: "Decisions") -> list[tuple[int, str]]:
        columns = self._log.order.columns
        size = columns.number.max() + 1
        previous_actions = np.zeros(size, np.int32)  # standing, at the start of an episode
        previous_actions[columns.number] = np.roll(columns.action, 1) * (columns.step > 0)
        surprises = np.full(size, np.nan, np.float32)
        for first, rows in self._log.numbered_batches():
            rows = rows[: max(size - first, 0)]  # the rest are discarded or repeated
            if len(rows):
                own = slice(first, first + len(rows))
                surprises[own] = decisions.surprises(rows, previous_actions[own])
        by_place = surprises[columns.number]
        places = np.argsort(-by_place, kind="stable")[:UNLIKELY_STEPS]
        return [
            (place, decisions.surprise_text(float(by_place[place])))
            for place in places.tolist()
            if np.isfinite(by_place[place])
        ]
