"""Boards for tests of the firmware and of the host."""

import os
import termios
import threading
import time

from firmware_sim.ports import PtyPort
from robomdp.config import load_config
from robomdp.firmware import codec
from robomdp.firmware.board import Board, Stream
from robomdp.firmware.core import Firmware


def settings(**hardware):
    """Quick to get up, and patient enough for a loaded machine."""
    quick = {"gentle_speed_rad_s": 6.0, "max_silence_s": 2.0}
    return {"extends": "servo2040", "hardware": quick | hardware}


def quick_config(**hardware):
    return load_config(settings(**hardware))


def eventually(condition, patience_s=30):
    deadline_s = time.monotonic() + patience_s
    while not condition():
        assert time.monotonic() < deadline_s
        time.sleep(0.01)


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


class PluggedBoard(RecordingBoard, Stream):
    """The firmware core behind a pty that is not signed as virtual, and so counts as real."""

    def __init__(self):
        super().__init__()
        self._port, self._decoder = PtyPort(), codec.Decoder()
        self.port, self.requests = self._port.name, []
        self.tamper = lambda reply: reply
        descriptor = os.open(self.port, os.O_RDWR | os.O_NOCTTY)
        termios.tcsetwinsize(descriptor, (0, 0))
        os.close(descriptor)
        self.firmware = Firmware(lambda: int(1000 * time.monotonic()), self, self)
        self._plugged, self._thread = True, threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def read(self):
        data = self._port.read(0.005)
        for _, kind, _, payload in self._decoder.feed(data):
            self.requests.append((kind, codec.unpack(payload)))
        return data

    def write(self, data):
        self._port.write(self.tamper(data))

    def close(self):
        self._plugged = False
        self._thread.join()
        self._port.unplug()

    def _serve(self):
        while self._plugged:
            self.firmware.poll()
