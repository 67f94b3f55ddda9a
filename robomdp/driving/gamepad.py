"""Steering with a gamepad, through SDL, which gives every known model the same layout."""

import math
import time
import warnings
from typing import Any

from robomdp.driving.controls import Controls, OperatorInput
from robomdp.errors import ConfigError
from robomdp.runtime.limits.steering import NO_INPUT_S

GAMEPAD_HELP = """\
Hold the gamepad's left shoulder button to move.
  Left stick          walk
  Right stick         turn"""
WIRELESS_HELP = "Keep a stick moving a little, or the robot stands. With a cable, give --wired."
_DEAD_ZONE = 0.15  # a released stick does not return exactly to its centre
_FULL_SCALE = 32767


class GamepadControls:
    """The first gamepad that is plugged in. If it is lost, the next one takes its place.

    A wireless gamepad that is out of range keeps its last state, so only a change counts as input
    unless it `is_wired`. SDL cannot tell: some of its drivers report a cable over Bluetooth.

    The `keys` set its throttle. One that steers or stops takes over, until the shoulder button is
    pressed anew.
    """

    def __init__(self, keys: Controls | None = None, is_wired: bool = False) -> None:
        self._keys = keys
        self._is_wired = is_wired
        sdl = self._sdl = _import_sdl()
        sdl.SDL_SetHint(sdl.SDL_HINT_NO_SIGNAL_HANDLERS, b"1")
        sdl.SDL_SetHint(sdl.SDL_HINT_JOYSTICK_ALLOW_BACKGROUND_EVENTS, b"1")  # it has no window
        if sdl.SDL_InitSubSystem(sdl.SDL_INIT_GAMECONTROLLER) != 0:
            problem = sdl.SDL_GetError().decode(errors="replace")
            raise ConfigError(f"Gamepads cannot be read here ({problem}). Leave out --gamepad.")
        self._device: Any = None
        self._state: tuple[int, ...] = ()
        self._changed_at_s = NO_INPUT_S
        self._confirmed_at_s = NO_INPUT_S
        self._held_since_s: float | None = None  # the shoulder button
        self._update()
        if not self._device:
            self.close()
            raise ConfigError("No gamepad was found. Plug one in, or leave out --gamepad.")

    def read(self) -> OperatorInput:
        now_s = time.monotonic()  # before the reading, in case this process is suspended after it
        self._update()
        if not self._device:
            return OperatorInput()
        sdl = self._sdl
        axes = [
            sdl.SDL_GameControllerGetAxis(self._device, axis)
            for axis in range(sdl.SDL_CONTROLLER_AXIS_MAX)
        ]
        buttons = [
            sdl.SDL_GameControllerGetButton(self._device, button)
            for button in range(sdl.SDL_CONTROLLER_BUTTON_MAX)
        ]
        if (*axes, *buttons) != self._state:
            self._state = (*axes, *buttons)
            self._changed_at_s = now_s
            if buttons[sdl.SDL_CONTROLLER_BUTTON_START]:
                self._confirmed_at_s = now_s
        if not buttons[sdl.SDL_CONTROLLER_BUTTON_LEFTSHOULDER]:
            self._held_since_s = None
        elif self._held_since_s is None:
            self._held_since_s = now_s
        keys = self._keys.read() if self._keys else OperatorInput()
        if self._held_since_s is None or keys.at_s > self._held_since_s:
            return OperatorInput(confirmed_at_s=self._confirmed_at_s)
        sticks = (
            sdl.SDL_CONTROLLER_AXIS_LEFTY,
            sdl.SDL_CONTROLLER_AXIS_LEFTX,
            sdl.SDL_CONTROLLER_AXIS_RIGHTX,
        )
        return OperatorInput(
            shares=tuple(_share(-axes[stick]) for stick in sticks),  # SDL counts down and right
            throttle=keys.throttle,
            at_s=now_s if self._is_wired else self._changed_at_s,
            confirmed_at_s=self._confirmed_at_s,
        )

    def close(self) -> None:
        self._release_device()
        self._sdl.SDL_QuitSubSystem(self._sdl.SDL_INIT_GAMECONTROLLER)

    def _update(self) -> None:
        sdl = self._sdl
        sdl.SDL_PumpEvents()
        sdl.SDL_FlushEvents(sdl.SDL_FIRSTEVENT, sdl.SDL_LASTEVENT)  # only the present state counts
        if self._device and not sdl.SDL_GameControllerGetAttached(self._device):
            self._release_device()
        for index in range(sdl.SDL_NumJoysticks()):
            if not self._device and sdl.SDL_IsGameController(index):
                self._device = sdl.SDL_GameControllerOpen(index)

    def _release_device(self) -> None:
        if self._device:
            self._sdl.SDL_GameControllerClose(self._device)
        self._device = None


def _share(position: int) -> float:
    beyond = abs(position) / _FULL_SCALE - _DEAD_ZONE
    if beyond <= 0:
        return 0.0
    return math.copysign(min(beyond / (1 - _DEAD_ZONE), 1), position)


def _import_sdl() -> Any:
    try:
        with warnings.catch_warnings(action="ignore"):  # it says which binaries it has loaded
            import sdl2
    except ImportError as error:
        raise ConfigError(
            'A gamepad needs PySDL2. In the checkout, run: pip install ".[gamepad]"'
        ) from error
    return sdl2
