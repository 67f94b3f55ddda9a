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
from robomdp.robots.hardware.setup.posing import CalibrationByHand, rounded_inward
from robomdp.robots.hardware.wiring import Wiring, require_enough_channels

Ask = Callable[[str], str]
Say = Callable[[str], None]
_WIGGLE_RAD = 0.15
_MAX_TURN_DEG = 30


def calibrate(port: str, config: Config, ask: Ask, say: Say, redo: Sequence[str] = ()) -> Path:
    """Go through the joints and feet that are missing or in `redo`, saving after each."""
    body = Body(config.body)
    hardware = hardware_of(config)
    names = [*body.joint_names, *body.leg_names]
    for name in redo:
        if name not in names:
            raise ConfigError(unknown("joint or foot", name, names))
    with ExitStack() as stack:
        link, driver = connect(port, config)
        stack.enter_context(closing(link))
        # Nobody can press the feet of a virtual robot, or turn its legs by hand.
        feet = config.sensing.contacts == "measured" and not link.virtual
        device = driver.identify()
        require_enough_channels(device, body, feet)
        path = calibration_path(hardware, device)
        calibration = load_calibration(path, device)
        calibration.save(path)  # fail now, not after the first joint
        say(f"Each joint is saved to {path} when it is done. Ctrl-C keeps those.")
        if isinstance(driver, BusDriver) and not link.virtual:
            posing = CalibrationByHand(driver, body, hardware.counts_per_rad, ask, say)
            _fill_in_joints(posing, body, calibration, path, list(redo), say)
        else:
            link.close()  # only the device process powers servos
            jog = stack.enter_context(closing(Jog(port, config)))
            jogging = CalibrationByJogging(
                jog, body, hardware.counts_per_rad, calibration, ask, say
            )
            _fill_in_joints(jogging, body, calibration, path, list(redo), say)
            _fill_in_feet(jogging, body.leg_names if feet else (), calibration, path, list(redo))
    Wiring(calibration, body, device, feet)
    return path


def _fill_in_joints(
    method: "CalibrationByHand | CalibrationByJogging",
    body: Body,
    calibration: Calibration,
    path: Path,
    redo: list[str],
    say: Say,
) -> None:
    """If another joint was saved with the same servo channel, that joint is calibrated again."""
    names = body.joint_names
    if any(name in redo or name not in calibration.joints for name in names):
        method.begin()
    while todo := [name for name in names if name in redo or name not in calibration.joints]:
        name = todo[0]
        index = names.index(name)
        say(f"\n{name}, joint {index + 1} of {len(names)}")
        joint = method.joint(index, *_directions(body, index))
        owners = {wiring.channel: owner for owner, wiring in calibration.joints.items()}
        calibration.joints.pop(owners.get(joint.channel, ""), None)
        calibration.joints[name] = joint
        calibration.save(path)
        redo = [other for other in redo if other != name]


def _fill_in_feet(
    jogging: "CalibrationByJogging",
    legs: Sequence[str],
    calibration: Calibration,
    path: Path,
    redo: list[str],
) -> None:
    """If another foot was saved with the same switch, that foot is calibrated again."""
    while todo := [leg for leg in legs if leg in redo or leg not in calibration.feet]:
        foot = jogging.foot(todo[0])
        owners = {wiring.switch: leg for leg, wiring in calibration.feet.items()}
        calibration.feet.pop(owners.get(foot.switch, ""), None)
        calibration.feet[todo[0]] = foot
        calibration.save(path)
        redo = [other for other in redo if other != todo[0]]


class CalibrationByJogging:
    """Calibrating servos that cannot be posed by hand: each is powered, and turned on request."""

    def __init__(
        self,
        jog: Jog,
        body: Body,
        counts_per_rad: float,
        calibration: Calibration,
        ask: Ask,
        say: Say,
    ) -> None:
        self._jog = jog
        self._body = body
        self._counts_per_rad = counts_per_rad
        self._calibration = calibration
        self._ask = ask
        self._say = say

    def begin(self) -> None:
        self._ask("Put the robot on a stand, legs free. Servos will move. Press Enter")

    def joint(self, joint: int, positive_way: str, negative_way: str) -> JointWiring:
        name = self._body.joint_names[joint]
        channel, count = self._channel(name)
        count = self._jog.go(count + _WIGGLE_RAD * self._counts_per_rad)
        forward = agrees(
            self._ask, f"It has just turned once more. Did the foot move {positive_way}?"
        )
        scale = self._counts_per_rad if forward else -self._counts_per_rad
        self._say(
            f"Positive degrees move the foot {positive_way}, and negative ones {negative_way}."
        )
        zero = self._turn_on_request(count, scale, "to where the URDF has it at zero")
        stand_rad = self._body.stand_rad[joint]
        while True:
            ends = []
            for way in (negative_way, positive_way):
                start = self._jog.go(zero)
                ends.append(self._turn_on_request(start, scale, f"as far {way} as is safe", zero))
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
            limits_rad=rounded_inward(lower, upper),
        )

    def _channel(self, name: str) -> tuple[int, float]:
        channels = self._jog.device.channels
        taken = {
            wiring.channel for other, wiring in self._calibration.joints.items() if other != name
        }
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

    def _turn_on_request(
        self, count: float, scale: float, aim: str, zero: float | None = None
    ) -> float:
        self._say(f"Turn it {aim}.")
        while True:
            place = "" if zero is None else f"At {math.degrees((count - zero) / scale):.0f}°. "
            answer = self._ask(f"{place}Degrees to turn (Enter when there)").strip()
            if not answer:
                return count
            try:
                degrees = float(answer.replace(",", ".").rstrip("°"))
            except ValueError:
                degrees = math.nan
            if not abs(degrees) <= _MAX_TURN_DEG:
                self._say(f"Give a number from -{_MAX_TURN_DEG} to {_MAX_TURN_DEG}.")
                continue
            wanted = count + math.radians(degrees) * scale
            count = self._jog.go(wanted)
            if count != wanted:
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
    while True:
        letter = ask(f"{question} (y/n)").strip().lower()[:1]
        if letter in ("y", "n"):
            return letter == "y"


def _directions(body: Body, joint: int) -> tuple[str, str]:
    """In words, which way a positive and a negative turn of this joint move its foot."""
    x, y, up = body.jacobian(np.zeros_like(body.stand_rad))[joint]
    outward = complex(*body.stand_feet_m[body.leg_of_joint[joint], :2])
    # The foot's horizontal motion: its real part is outward, and its imaginary part sideways.
    motion = complex(x, y) * abs(outward) / outward
    if abs(up) > 0.5 * abs(motion):
        return ("up", "down") if up > 0 else ("down", "up")
    if abs(motion.real) > abs(motion.imag):
        away = "away from the body"
        toward = "toward the body"
        return (away, toward) if motion.real > 0 else (toward, away)
    front = "toward the front"
    rear = "toward the rear"
    return (front, rear) if x > 0 else (rear, front)
