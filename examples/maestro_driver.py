"""A driver of your own, here for a Pololu Maestro in its "USB Dual Port" mode.

Name it in the pyproject.toml of the package that holds this file, and install that:

    [project.entry-points."robomdp.drivers"]
    maestro = "maestro_driver:Maestro"

A config then says `driver = "maestro"` and `counts_per_rad = 2546` (quarters of a µs).
"""

from robomdp.errors import RobotError
from robomdp.robots.hardware.driver import Device, Reading

SET_TARGET = 0x84
GET_ERRORS = 0xA1
CHANNELS = tuple(range(18))
TARGET_RANGE = (3968, 8000)  # quarters of a µs


class Maestro:
    def __init__(self, link, config):
        self.link = link
        self.timeout_s = config.hardware.max_silence_s
        self.armed = False

    def identify(self):
        self.armed = False
        self.read_errors()
        serial = self.link.usb_serial() or "unknown"
        return Device("a Maestro", serial, CHANNELS, TARGET_RANGE, switches=0, watchdog=False)

    def arm(self, spans):
        self.read_errors()  # reading clears them
        self.armed = True

    def exchange(self, goals):
        error_bits = self.read_errors()
        if error_bits:  # any error has turned every servo off
            self.armed = False
            raise RobotError(f"The Maestro reports the errors {error_bits:#x}. Check its cable.")
        if goals and not self.armed:
            raise RobotError("The Maestro has stopped. Reset the robot.")
        self.set_targets(goals)
        return Reading()  # it measures nothing

    def release(self):
        self.armed = False
        self.set_targets(dict.fromkeys(CHANNELS, 0))

    def set_targets(self, goals):
        message = bytearray()
        for channel, goal in goals.items():
            high_bits, low_bits = divmod(goal, 128)  # a data byte holds seven bits
            message.extend([SET_TARGET, channel, low_bits, high_bits])
        self.link.send(bytes(message))

    def read_errors(self):
        received = bytearray()

        def find_reply(data):
            received.extend(data)
            return int.from_bytes(received, "little") if len(received) >= 2 else None

        return self.link.ask(bytes([GET_ERRORS]), find_reply, self.timeout_s)
