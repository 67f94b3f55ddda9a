"""Observers of a world's steps: the log, a viewer, a progress bar, the robot's operator."""

import math
from dataclasses import replace

from robomdp.channels import Readings
from robomdp.logs.recorder import Recorder
from robomdp.logs.transitions import Transitions
from robomdp.runtime.results import Summary
from robomdp.task.description import Description


def condition_in(rows: Transitions, description: Description) -> str | None:
    """The condition that the last row names, in words. None unless its policy has a bank."""
    index = rows.channels["condition"].item(-1) if "condition" in rows.channels else math.nan
    return None if math.isnan(index) else description.conditions[int(index)]


class Observer:
    """The base of everything in `World.observers`. It ignores every event.

    An observer that takes long delays the next step, but no tick: those of hardware are sent by the
    device process.
    """

    needs: tuple[str, ...] = ()  # channels that its rows must hold, besides the logged ones

    def on_reset(self, readings: Readings) -> None:
        """Some robots of a local world stand at the start of an episode."""

    def on_step(self, rows: Transitions) -> None:
        """These steps were taken. Their arrays must not be changed."""

    def close(self) -> None:
        """The world has closed."""


class LogObserver(Observer):
    """Writes each step to a log, with the channels that the header lists."""

    def __init__(self, recorder: Recorder, description: Description) -> None:
        self.recorder = recorder
        self._logged = {channel.name for channel in description.channels}

    def on_step(self, rows: Transitions) -> None:
        if not self._logged.issuperset(rows.channels):  # another observer has asked for more
            kept = {name: array for name, array in rows.channels.items() if name in self._logged}
            rows = replace(rows, channels=kept)
        self.recorder.record(rows)

    def close(self) -> None:
        self.recorder.close()


class RunObserver(Observer):
    """Also follows `run` or `learn` as a whole. The command line shows a progress bar with one.

    With workers, it gets `on_progress` in place of `on_reset` and `on_step`.
    """

    def on_begin(self, title: str, description: Description, steps: int) -> None:
        """A stage of at most `steps` steps starts."""

    def on_step(self, rows: Transitions) -> None:
        self.on_progress(len(rows))

    def on_progress(self, steps: int) -> None:
        """This many more steps are done. The number is negative if an episode was discarded."""

    def on_status(self, text: str) -> None:
        """How things stand, in a few words that replace the status before."""

    def on_summary(self, summary: Summary) -> None:
        """A run is over, perhaps early because of Ctrl-C or a fault."""


class Operator(RunObserver):
    """An observer who stands beside a real robot. These defaults are those of an unattended run."""

    def wants_discard(self) -> bool:
        """Whether they have asked, since the last call, to discard the episode. Never waits."""
        return False

    def wait_until_carried_back(self, reason: str) -> bool:
        """Wait until the robot is back at its start. False if nobody is there to carry it."""
        return False
