"""Servos on one line behind a USB adapter, with the time that both take."""

import math
import struct
from collections.abc import Iterator, Mapping

import numpy as np

from firmware_sim.bus.packets import DAMAGED, Instruction
from firmware_sim.bus.servos import (
    PING,
    READ,
    REBOOT,
    SYNC_READ,
    SYNC_WRITE,
    WRITE,
    EmulatedServo,
    ServoInputs,
)
from firmware_sim.cable import Cable
from firmware_sim.physics import Physics
from robomdp.config import Config
from robomdp.robots.body.kinematics import Body
from robomdp.robots.hardware.driver import hardware_of
from robomdp.robots.servo import UNLIMITED_RAD_S2

_BROADCAST = 254
# An FTDI chip passes bytes on to the host when either of these is reached.
_PACKET_BYTES = 62
_LATENCY_TIMER_S = 0.001
_TO_ADAPTER_S = 0.000125  # a USB microframe
_GAP_S = 0.008  # after which servos give up on half a packet
_REBOOT_S = 0.1
_JAMMED_JOINT = 1


class EmulatedBus:
    """A servo is centred where its joint stands. Packets queue for the line, and never collide."""

    def __init__(
        self,
        kinds: Mapping[float, type[EmulatedServo]],
        cable: Cable,
        physics: Physics,
        config: Config,
        body: Body,
    ) -> None:
        kind = next(kind for highest_v, kind in kinds.items() if physics.voltage_v <= highest_v)
        self._kind = kind
        self._cable = cable
        self._physics = physics
        self._centres_rad = body.stand_rad
        hardware = hardware_of(config)
        ids = hardware.ids or range(1, len(body.joint_names) + 1)
        if not physics.eeproms:
            physics.eeproms = [kind.fresh_eeprom(id_, hardware.baud) for id_ in ids]
        self.servos = [kind(eeprom) for eeprom in physics.eeproms][: len(body.joint_names)]
        self._awake_at_s = [0.0] * len(self.servos)
        self._heard = bytearray()
        self._heard_at_s = self._instructed_at_s = self._free_at_s = self._flushed_at_s = 0.0
        self._watched_at_s = 0.0
        # The motor has a limit of its own, whatever the servo's ramp.
        limits_rad_s2 = config.servo.per_joint(body.joint_names).max_acceleration_rad_s2
        self._motors_rad_s2 = np.minimum(limits_rad_s2, UNLIMITED_RAD_S2).tolist()
        self._ramps_rad_s2 = np.array(self._motors_rad_s2)
        physics.max_acceleration_rad_s2 = self._ramps_rad_s2

    def tune(self) -> None:
        for servo in self.servos:
            servo.tune()

    def poll(self) -> None:
        cable = self._cable
        now_s = cable.now_s()
        data = cable.read()
        if cable.faults.get("factory"):
            cable.faults["factory"] = 0
            for servo in self.servos:
                servo.eeprom[:] = servo.fresh_eeprom(servo.id, baud=None)
            self._restart_all(now_s)
        if self._physics.browned_out:
            self._restart_all(now_s + _REBOOT_S)
        if data:
            if now_s - self._heard_at_s > _GAP_S:
                self._heard.clear()
            self._heard += data
            self._heard_at_s = now_s
            while instruction := self._kind.protocol.next_instruction(self._heard):
                self._transmit(instruction, now_s)
        elif now_s - self._instructed_at_s > 0.02 and now_s - self._watched_at_s > 0.01:
            self._watched_at_s = now_s
            for joint, servo in enumerate(self.servos):
                self._sense(joint)
                servo.check_watchdog(now_s - self._instructed_at_s)
                self._drive(joint)

    def _restart_all(self, awake_at_s: float) -> None:
        for joint in range(len(self.servos)):
            self._restart(joint, awake_at_s)

    def _restart(self, joint: int, awake_at_s: float) -> None:
        self._sense(joint)
        self.servos[joint].restart()
        self._awake_at_s[joint] = awake_at_s
        self._drive(joint)

    def _transmit(self, instruction: Instruction, now_s: float) -> None:
        """Put an instruction on the line, and send the host whatever follows it."""
        baud = self._cable.baud or self.servos[0].baud
        byte_s = 10 / baud
        missing = self._cable.faults.get("missing")
        listeners = {
            servo.id: joint
            for joint, servo in enumerate(self.servos)
            if instruction.target in (servo.id, _BROADCAST)
            and servo.baud == baud
            and now_s >= self._awake_at_s[joint]
            and joint + 1 != missing
        }
        at_s = max(now_s + _TO_ADAPTER_S, self._free_at_s) + instruction.length * byte_s
        self._instructed_at_s = now_s
        waiting = b""  # in the adapter's buffer
        for delay_s, packet in self._execute(instruction, listeners, now_s):
            if waiting and self._timer_expiry_s(at_s) <= at_s + delay_s:
                waiting = self._flush(waiting, self._timer_expiry_s(at_s))
            at_s += delay_s + len(packet) * byte_s
            waiting += packet
            while (excess := len(waiting) - _PACKET_BYTES) >= 0:
                self._flush(waiting[:_PACKET_BYTES], at_s - excess * byte_s)
                waiting = waiting[_PACKET_BYTES:]
        if waiting:
            self._flush(waiting, self._timer_expiry_s(at_s))
        self._free_at_s = at_s

    def _timer_expiry_s(self, at_s: float) -> float:
        """The timer runs on from the latest packet to the host."""
        periods = math.ceil((at_s - self._flushed_at_s) / _LATENCY_TIMER_S)
        return self._flushed_at_s + periods * _LATENCY_TIMER_S

    def _flush(self, data: bytes, at_s: float) -> bytes:
        self._flushed_at_s = at_s
        self._cable.write_at(data, at_s)
        return b""

    def _execute(
        self, instruction: Instruction, listeners: dict[int, int], now_s: float
    ) -> Iterator[tuple[float, bytes]]:
        """Each reply, and the delay before it."""
        code = instruction.code
        protocol = self._kind.protocol
        if code not in self._kind.instructions:
            if self._kind.error_codes and instruction.target in listeners:
                servo = self.servos[listeners[instruction.target]]
                error = servo.error_byte | self._kind.error_codes[code != DAMAGED]
                yield servo.delay_s, protocol.status(servo.id, error, b"")
            return
        silent = instruction.target == _BROADCAST and code not in (PING, SYNC_READ)
        for id_, address, size, data in self._requests_by_servo(instruction, list(listeners)):
            if id_ not in listeners:
                if code == SYNC_READ:  # the servos after it wait for its reply, so they stay silent
                    return
                continue
            joint = listeners[id_]
            servo = self.servos[joint]
            error = 0
            reply = b""
            self._sense(joint)
            delay_s = servo.delay_s
            if code == PING:
                reply = servo.ping_data
            elif code in (READ, SYNC_READ):
                reply = bytes(servo.table[address : address + min(size, 250)])
            elif code in (WRITE, SYNC_WRITE):
                error = servo.write(address, data)
            if not silent and servo.replies_to(code):
                yield delay_s, protocol.status(id_, servo.error_byte | error, reply)
            if code == REBOOT:
                self._restart(joint, now_s + _REBOOT_S)
            self._drive(joint)

    def _requests_by_servo(
        self, instruction: Instruction, ids: list[int]
    ) -> list[tuple[int, int, int, bytes]]:
        """The ID, address, size and data for each servo. Empty if the instruction is malformed."""
        code = instruction.code
        parameters = instruction.parameters
        word_count = {PING: 0, REBOOT: 0, WRITE: 1}.get(code, 2)  # an address, and then a size
        layout = "<" + self._kind.protocol.word * word_count
        if len(parameters) < struct.calcsize(layout):
            return []
        rest = parameters[struct.calcsize(layout) :]
        words = struct.unpack_from(layout, parameters)
        address = words[0] if words else 0
        size = words[1] if word_count == 2 else len(rest)
        if address + size > 256:
            return []
        if code == SYNC_READ:
            return [(id_, address, size, b"") for id_ in rest]
        if code == SYNC_WRITE:
            starts = range(0, len(rest) - size, size + 1)
            return [(rest[at], address, size, rest[at + 1 : at + 1 + size]) for at in starts]
        return [(id_, address, size, rest) for id_ in ids]

    def _sense(self, joint: int) -> None:
        physics = self._physics
        servo = self.servos[joint]
        angle_rad = physics.angles_rad.item(joint) - self._centres_rad.item(joint)
        jammed = physics.stall_a > 0 and joint == _JAMMED_JOINT
        voltage_v = physics.voltage_v + self._cable.faults.get("overvoltage", 0)
        speed_rad_s = physics.velocities_rad_s.item(joint)
        load = physics.loads.item(joint)
        servo.inputs = ServoInputs(angle_rad, speed_rad_s, voltage_v, jammed, load)
        servo.update_registers()

    def _drive(self, joint: int) -> None:
        servo = self.servos[joint]
        self._physics.goals_rad[joint] = self._centres_rad[joint] + servo.goal_rad
        self._ramps_rad_s2[joint] = min(servo.max_acceleration_rad_s2, self._motors_rad_s2[joint])
        self._physics.powered[joint] = servo.driving and joint + 1 != self._cable.faults.get(
            "missing"
        )
