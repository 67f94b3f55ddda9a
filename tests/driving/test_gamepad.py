"""The gamepad, with SDL's virtual joystick as the device."""

import sys
import time
from contextlib import closing

import pytest

from robomdp.driving import gamepad
from robomdp.driving.controls import OperatorInput
from robomdp.driving.gamepad import GamepadControls
from robomdp.driving.keys import KeyControls
from robomdp.errors import ConfigError

sdl = gamepad._import_sdl()


class VirtualGamepad:
    def __init__(self):
        counts = sdl.SDL_CONTROLLER_AXIS_MAX, sdl.SDL_CONTROLLER_BUTTON_MAX, 0
        self._index = sdl.SDL_JoystickAttachVirtual(sdl.SDL_JOYSTICK_TYPE_GAMECONTROLLER, *counts)
        self._joystick = sdl.SDL_JoystickOpen(self._index)

    def push(self, name, position):
        axis = sdl.SDL_GameControllerGetAxisFromString(name.encode())
        sdl.SDL_JoystickSetVirtualAxis(self._joystick, axis, position)

    def hold(self, name, is_down=True):
        button = sdl.SDL_GameControllerGetButtonFromString(name.encode())
        sdl.SDL_JoystickSetVirtualButton(self._joystick, button, is_down)

    def unplug(self):
        sdl.SDL_JoystickDetachVirtual(self._index)


@pytest.fixture
def _sdl_without_real_gamepads(monkeypatch):
    monkeypatch.setenv("SDL_GAMECONTROLLER_IGNORE_DEVICES_EXCEPT", "0x0000/0x0000")
    sdl.SDL_SetHint(sdl.SDL_HINT_NO_SIGNAL_HANDLERS, b"1")
    sdl.SDL_InitSubSystem(sdl.SDL_INIT_GAMECONTROLLER)
    yield
    sdl.SDL_Quit()


@pytest.fixture
def pad(_sdl_without_real_gamepads):
    return VirtualGamepad()


@pytest.fixture
def controls(pad):
    with closing(GamepadControls()) as controls:
        controls.read()
        yield controls


def test_the_sticks_count_only_while_the_shoulder_button_is_held(pad, controls):
    pad.push("lefty", -32768)
    pad.push("leftx", 3000)
    pad.push("rightx", round(0.575 * 32767))  # halfway from the dead zone to the rim
    assert controls.read() == OperatorInput()
    pad.hold("leftshoulder")
    before_s = time.monotonic()
    asked = controls.read()
    assert asked.shares == pytest.approx((1, 0, -0.5), abs=1e-4)
    assert before_s <= asked.at_s <= time.monotonic()
    pad.hold("leftshoulder", False)
    assert controls.read() == OperatorInput()


def test_a_lost_gamepad_asks_for_nothing_and_another_takes_its_place(pad, controls):
    pad.push("lefty", -32768)
    pad.hold("leftshoulder")
    assert controls.read().shares == (1, 0, 0)
    pad.unplug()
    assert controls.read() == OperatorInput()
    another = VirtualGamepad()
    assert controls.read() == OperatorInput()
    another.push("leftx", -32768)
    another.hold("leftshoulder")
    assert controls.read().shares == (0, 1, 0)


def test_a_state_that_does_not_change_is_input_only_over_a_cable(pad, controls):
    pad.push("lefty", -32768)
    pad.hold("leftshoulder")
    changed_at_s = controls.read().at_s
    assert controls.read().at_s == changed_at_s
    pad.push("lefty", -32000)
    moved_at_s = controls.read().at_s
    assert moved_at_s > changed_at_s
    with closing(GamepadControls(is_wired=True)) as wired:
        assert wired.read().at_s < wired.read().at_s


def test_space_holds_the_gamepad_until_its_shoulder_button_is_pressed_anew(pad):
    keys = KeyControls()
    with closing(GamepadControls(keys, is_wired=True)) as controls:
        controls.read()
        pad.push("lefty", -32768)
        pad.hold("leftshoulder")
        assert controls.read().shares == (1, 0, 0)
        keys.press("-", time.monotonic())
        assert (controls.read().shares, controls.read().throttle) == ((1, 0, 0), 0.4)
        keys.press(" ", time.monotonic())
        pad.push("lefty", -32000)
        assert controls.read() == OperatorInput()
        pad.hold("leftshoulder", False)
        controls.read()
        pad.hold("leftshoulder")
        assert controls.read().shares[0] > 0.9


def test_start_confirms(pad, controls):
    before_s = time.monotonic()
    pad.hold("start")
    assert controls.read().confirmed_at_s >= before_s


@pytest.mark.usefixtures("_sdl_without_real_gamepads")
def test_a_missing_gamepad_or_library_is_explained(monkeypatch):
    with pytest.raises(ConfigError, match="No gamepad"):
        GamepadControls()
    monkeypatch.setitem(sys.modules, "sdl2", None)
    with pytest.raises(ConfigError, match=r"pip install.*gamepad"):
        GamepadControls()
