"""The person at the terminal: progress bars for them to watch, and keys for a real robot."""

import sys
import time
from contextlib import ExitStack
from typing import Self

from robomdp.cli.console import keyboard
from robomdp.cli.console.output import progress_bar, remark
from robomdp.runtime.observers import Operator
from robomdp.runtime.results import Summary
from robomdp.task.description import Description


class Terminal(Operator):
    def __init__(self) -> None:
        self.summary: Summary | None = None
        self._bar = ExitStack()
        self._keys = ExitStack()
        self._has_begun = False
        self._has_keys = False

    def on_begin(self, title: str, description: Description, steps: int) -> None:
        self._bar.close()
        if not self._has_begun:
            remark(f"Robot: {description.header.robot}")
        if description.is_hardware and sys.stdin.isatty() and not self._has_keys:
            self._keys.enter_context(keyboard.single_keys())
            self._has_keys = True
            remark("Press D to discard the episode under way, or Ctrl-C to stop.")
        self._has_begun = True
        self._advance = self._bar.enter_context(progress_bar(f"{title:<9}", steps))

    def on_progress(self, steps: int) -> None:
        self._advance(steps)

    def on_status(self, text: str) -> None:
        self._advance(0, text)

    def on_summary(self, summary: Summary) -> None:
        self._bar.close()
        self.summary = summary

    def wants_discard(self) -> bool:
        return self._has_keys and "d" in keyboard.pressed().lower()

    def wait_until_carried_back(self, reason: str) -> bool:
        if not self._has_keys:  # piped input does not show that a person has carried the robot
            return False
        keyboard.pressed()  # an Enter from before the request must not start the robot
        remark(f"{reason}. Carry it back to its start, let go, and press Enter.")
        while not {"\n", "\r"} & set(keyboard.pressed()):
            time.sleep(0.05)
        return True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._keys:
            self._bar.close()
