"""Calibration as a dialogue with the robot's owner."""

import math
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np

from robomdp.config import Config
from robomdp.errors import ConfigError, unknown
from robomdp.robots.body.kinematics import Body
from robomdp.robots.hardware.calibration import (
    Calibration,
    FootWiring,
    JointWiring,
    calibration_path,
    load_calibration,
)
from robomdp.robots.hardware.driver import connect, hardware_of
from robomdp.robots.hardware.drivers.bus import BusDriver
from robomdp.robots.hardware.setup.jog import Jog
from robomdp.robots.hardware.setup.posing import Posing, inward
from robomdp.robots.hardware.wiring import Wiring, require_enough_channels

Ask = Callable[[str], str]
Say = Callable[[str], None]
_WIGGLE_RAD = 0.15
_MAX_NUDGE_DEG = 30


def calibrate(port: str, config: Config, ask: Ask, say: Say, redo: Sequence[str] = ()) -> Path:
    """Go through the joints and feet that are missing or in `redo`, saving after each."""
    body, hardware = Body(config.body), hardware_of(config)
    for name in redo:
        if name not in (names := [*body.joint_names, *body.leg_names]):
            raise ConfigError(unknown("joint or foot", name, names))
    with ExitStack() as stack:
        link, driver = connect(port, config)
        stack.enter_context(closing(link))
        feet = config.sensing.contacts == "measured" and not link.virtual  # nobody can press those
        device = driver.identify()
        require_enough_channels(device, body, feet)
        path = calibration_path(hardware, device)
        known = load_calibration(path, device)
        known.save(path)  # fail now, not after the first joint
        say(f"Each joint is saved to {path} when it is done. Ctrl-C keeps those.")
        if isinstance(driver, BusDriver) and not link.virtual:  # no hand reaches a virtual leg
            posing = Posing(driver, body, hardware.counts_per_rad, ask, say)
            _fill_in_joints(posing, body, known, path, list(redo), say)
        else:
            link.close()  # only the device process powers servos
            jog = stack.enter_context(closing(Jog(port, config)))
            jogging = Jogging(jog, body, hardware.counts_per_rad, known, ask, say)
            _fill_in_joints(jogging, body, known, path, list(redo), say)
            _fill_in_feet(jogging, body.leg_names if feet else (), known, path, list(redo))
    Wiring(known, body, device, feet)
    return path


def _fill_in_joints(
    method: "Posing | Jogging",
    body: Body,
    known: Calibration,
    path: Path,
    redo: list[str],
    say: Say,
) -> None:
    """A channel that turns out to be another joint's sends that joint back to be done."""
    names = body.joint_names
    if any(name in redo or name not in known.joints for name in names):
        method.begin()
    while todo := [name for name in names if name in redo or name not in known.joints]:
        name, index = todo[0], names.index(todo[0])
        say(f"\n{name}, joint {index + 1} of {len(names)}")
        joint = method.joint(index, *_directions(body, index))
        owners = {wiring.channel: owner for owner, wiring in known.joints.items()}
        known.joints.pop(owners.get(joint.channel, ""), None)
        known.joints[name] = joint
        known.save(path)
        redo = [other for other in redo if other != name]


def _fill_in_feet(
    jogging: "Jogging", legs: Sequence[str], known: Calibration, path: Path, redo: list[str]
) -> None:
    """A switch that turns out to be another foot's sends that foot back to be done."""
    while todo := [leg for leg in legs if leg in redo or leg not in known.feet]:
        foot = jogging.foot(todo[0])
        owners = {wiring.switch: leg for leg, wiring in known.feet.items()}
        known.feet.pop(owners.get(foot.switch, ""), None)
        known.feet[todo[0]] = foot
        known.save(path)
        redo = [other for other in redo if other != todo[0]]


class Jogging:
    """Calibrating servos that cannot be posed by hand: each is powered, and turned on request."""

    def __init__(
        self, jog: Jog, body: Body, counts_per_rad: float, known: Calibration, ask: Ask, say: Say
    ) -> None:
        self._jog, self._body, self._counts_per_rad = jog, body, counts_per_rad
        self._known, self._ask, self._say = known, ask, say

    def begin(self) -> None:
        self._ask("Put the robot on a stand, legs free. Servos will move. Press Enter")

    def joint(self, joint: int, onward: str, back: str) -> JointWiring:
        name = self._body.joint_names[joint]
        channel, count = self._channel(name)
        count = self._jog.go(count + _WIGGLE_RAD * self._counts_per_rad)
        forward = agrees(self._ask, f"It has just turned once more. Did the foot move {onward}?")
        scale = self._counts_per_rad if forward else -self._counts_per_rad
        self._say(f"Positive degrees move the foot {onward}, and negative ones {back}.")
        zero = self._nudge(count, scale, "to where the URDF has it at zero")
        stand_rad = self._body.stand_rad[joint]
        while True:
            ends = []
            for way in (back, onward):
                start = self._jog.go(zero)
                ends.append(self._nudge(start, scale, f"as far {way} as is safe", zero))
            lower, upper = sorted((end - zero) / scale for end in ends)
            if lower < stand_rad < upper:
                break
            self._say(f"It stands at {math.degrees(stand_rad):.0f}°. Find a limit on each side.")
        self._jog.go(zero)
        self._jog.release()
        return JointWiring(
            channel=channel,
            zero=round(zero, 1),
            counts_per_rad=scale,
            limits_rad=inward(lower, upper),
        )

    def _channel(self, name: str) -> tuple[int, float]:
        channels = self._jog.device.channels
        taken = {wiring.channel for other, wiring in self._known.joints.items() if other != name}
        likely = next((channel for channel in channels if channel not in taken), channels[0])
        while True:
            answer = self._ask(f"Channel of {name} (Enter for {likely})").strip() or str(likely)
            if answer not in map(str, channels):
                self._say(f"There is no channel {answer}. Give {channels[0]} to {channels[-1]}.")
                continue
            start = self._jog.select(int(answer))
            for offset_rad in (-_WIGGLE_RAD, 0):
                self._jog.go(start + offset_rad * self._counts_per_rad)
            if agrees(self._ask, f"Was it {name} that moved?"):
                return int(answer), start
            self._jog.release()

    def _nudge(self, count: float, scale: float, aim: str, zero: float | None = None) -> float:
        self._say(f"Turn it {aim}.")
        while True:
            place = "" if zero is None else f"At {math.degrees((count - zero) / scale):.0f}°. "
            if not (answer := self._ask(f"{place}Degrees to turn (Enter when there)").strip()):
                return count
            try:
                degrees = float(answer.replace(",", ".").rstrip("°"))
            except ValueError:
                degrees = math.nan
            if not abs(degrees) <= _MAX_NUDGE_DEG:
                self._say(f"Give a number from -{_MAX_NUDGE_DEG} to {_MAX_NUDGE_DEG}.")
                continue
            wanted = count + math.radians(degrees) * scale
            if (count := self._jog.go(wanted)) != wanted:
                self._say("That is the end of the servo's range.")

    def foot(self, leg: str) -> FootWiring:
        while True:
            self._ask("\nLet go of all feet, and press Enter")
            free = self._jog.read().switches
            self._ask(f"Hold the {leg} foot pressed, and press Enter")
            pressed = self._jog.read().switches
            changed = np.flatnonzero(np.not_equal(free, pressed)).tolist()
            if len(changed) == 1:
                return FootWiring(switch=changed[0] + 1, high_when_down=pressed[changed[0]])
            self._say(
                f"{len(changed)} switches changed, not one. Check the wiring or, if the robot has "
                'no switches, set sensing.contacts = "estimated".'
            )


def agrees(ask: Ask, question: str) -> bool:
    while (answer := ask(f"{question} (y/n)").strip().lower()[:1]) not in ("y", "n"):
        pass
    return answer == "y"


def _directions(body: Body, joint: int) -> tuple[str, str]:
    """In words, which way a positive and a negative turn of this joint move its foot."""
    x, y, up = body.jacobian(np.zeros_like(body.stand_rad))[joint]
    outward = complex(*body.stand_feet_m[body.leg_of_joint[joint], :2])
    along = complex(x, y) * abs(outward) / outward
    if abs(up) > 0.5 * abs(along):
        words, positive = ("up", "down"), up > 0
    elif abs(along.real) > abs(along.imag):
        words, positive = ("away from the body", "toward the body"), along.real > 0
    else:
        words, positive = ("toward the front", "toward the rear"), x > 0
    return (words[0], words[1]) if positive else (words[1], words[0])
