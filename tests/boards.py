"""Boards for tests of the firmware and of the host."""

import os
import pkgutil
import termios
import threading
import time

import numpy as np

from firmware_sim import FAULTS
from firmware_sim.cable import Cable
from firmware_sim.device import EMULATORS
from firmware_sim.ports import PtyPort
from robomdp.config import load_config
from robomdp.firmware import codec
from robomdp.firmware.board import Board, Stream
from robomdp.firmware.core import Firmware
from robomdp.robots.body.kinematics import Body
from robomdp.robots.hardware import robot


def settings(**hardware):
    """Quick to get up, and patient enough for a loaded machine."""
    quick = {"gentle_speed_rad_s": 6.0, "max_silence_s": 2.0}
    return {"extends": "servo2040", "hardware": quick | hardware}


def quick_config(**hardware):
    return load_config(settings(**hardware))


def rigid_servos():
    """A [servo] table that takes any bundled config back to the rigid servos of `hexapod`."""
    return load_config().servo.model_dump()


def patient_config(name, tick_s=0.05, **hardware):
    """Any bundled config, as `settings` has it and with longer ticks."""
    return load_config(settings(**hardware) | {"extends": name, "timing": {"tick_s": tick_s}})


def hurry(monkeypatch, settling=False):
    """One tick for each leg to be powered, and none to settle unless there is physics."""
    monkeypatch.setattr(robot, "_LEG_POWER_UP_S", 0)
    if not settling:
        monkeypatch.setattr(robot, "SETTLING_S", 0)


def eventually(condition, patience_s=30):
    deadline_s = time.monotonic() + patience_s
    while not condition():
        assert time.monotonic() < deadline_s
        time.sleep(0.01)


def unsigned_port():
    """A pty that is not signed as virtual, and so counts as real."""
    port = PtyPort()
    descriptor = os.open(port.name, os.O_RDWR | os.O_NOCTTY)
    termios.tcsetwinsize(descriptor, (0, 0))
    os.close(descriptor)
    return port


class RecordingBoard(Board):
    name, serial, switches = "test board", "abc123", 6

    def __init__(self, channels=18):
        self.channels, self.history = channels, []
        self.bits, self.power, self.positions = 0b111111, [7400, 1000], []

    @property
    def pulses(self):
        return self.history[-1]

    def drive(self, pulses_us):
        self.history.append(list(pulses_us))

    def read_switches(self):
        return self.bits

    def read_power(self):
        return self.power

    def read_positions(self):
        return self.positions


class Plugged:
    """A device whose `turn` runs over and over, behind a port that counts as real."""

    def plug_in(self):
        self._port, self._unplugged = unsigned_port(), threading.Event()
        self.port, self.tamper = self._port.name, lambda replies: replies
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def close(self):
        self._unplugged.set()
        self._thread.join()
        self._port.unplug()

    def _serve(self):
        while not self._unplugged.is_set():
            self.turn()


class PluggedBoard(Plugged, RecordingBoard, Stream):
    """The firmware core."""

    def __init__(self):
        super().__init__()
        self._decoder, self.requests = codec.Decoder(), []
        self.firmware = Firmware(lambda: int(1000 * time.monotonic()), self, self)
        self.plug_in()

    def read(self):
        data = self._port.read(0.005)
        for _, kind, _, payload in self._decoder.feed(data):
            self.requests.append((kind, codec.unpack(payload)))
        return data

    def write(self, data):
        self._port.write(self.tamper(data))

    def turn(self):
        self.firmware.poll()


class HandPosedJoints:
    """In place of physics: joints stay where a test puts them."""

    def __init__(self):
        self.angles_rad, self.velocities_rad_s, self.goals_rad, self.loads = np.zeros((4, 18))
        self.powered, self.eeproms = np.zeros(18, bool), []
        self.voltage_v, self.stall_a, self.browned_out = 11.1, 0, False


def emulated_bus(config, now_s=time.perf_counter):
    """The emulator, its cable and its joints."""
    cable, physics = Cable(dict.fromkeys(FAULTS, 0), 0, now_s), HandPosedJoints()
    boot = pkgutil.resolve_name(EMULATORS[config.hardware.driver])
    bus = boot(cable, physics, config, Body(config.body))
    bus.tune()
    return bus, cable, physics


class PluggedBus(Plugged):
    """Emulated servos, with their registers in reach."""

    def __init__(self, config):
        self._bus, self.cable, self.physics = emulated_bus(config)
        self.config, self.servos, self.sent = config, self._bus.servos, []
        self.lock = threading.Lock()  # held while the servos are at work
        self.plug_in()

    def store(self, servo, address, value, size=1):
        """Change a setting, as the maker's tool would have."""
        self.servos[servo - 1].eeprom[address : address + size] = value.to_bytes(size, "little")
        self.servos[servo - 1].set(address, size, value)

    def eeproms(self):
        return [bytes(servo.table[: servo.eeprom_size] + servo.eeprom) for servo in self.servos]

    def turn(self):
        wait_s = min(0.02, self.cable.next_arrival_s - time.perf_counter())
        data = self._port.read(max(0, wait_s))
        with self.lock:
            if data:
                self.sent.append(data)
                self.cable.baud = self._port.baud
                self.cable.from_host(data)
            self._bus.poll()
            if replies := self.cable.to_host():
                self._port.write(self.tamper(replies))
