"""A driver of your own, here for a Pololu Maestro in its "USB Dual Port" mode.

Name it in the pyproject.toml of the package that holds this file, and install that:

    [project.entry-points."robomdp.drivers"]
    maestro = "maestro_driver:Maestro"

A config then says `driver = "maestro"` and `counts_per_rad = 2546` (quarters of a µs).
"""

from robomdp.errors import RobotError
from robomdp.robots.hardware.driver import Device, Reading

SET_TARGET, GET_ERRORS = 0x84, 0xA1
CHANNELS = tuple(range(18))


class Maestro:
    def __init__(self, link, config):
        self.link, self.patience_s, self.armed = link, config.hardware.max_silence_s, False

    def identify(self):
        self.armed = False
        self.errors()
        serial = self.link.usb_serial() or "unknown"
        return Device("a Maestro", serial, CHANNELS, (3968, 8000), switches=0, watchdog=False)

    def arm(self, spans):
        self.errors()  # reading clears them
        self.armed = True

    def exchange(self, goals):
        if bits := self.errors():  # any error has turned every servo off
            self.armed = False
            raise RobotError(f"The Maestro reports the errors {bits:#x}. Check its cable.")
        if goals and not self.armed:
            raise RobotError("The Maestro has stopped. Reset the robot.")
        self.set_targets(goals)
        return Reading()  # it measures nothing

    def release(self):
        self.armed = False
        self.set_targets(dict.fromkeys(CHANNELS, 0))

    def set_targets(self, goals):
        commands = ([SET_TARGET, channel, goal & 127, goal >> 7] for channel, goal in goals.items())
        self.link.send(b"".join(map(bytes, commands)))

    def errors(self):
        heard = bytearray()

        def find_reply(data):
            heard.extend(data)
            return int.from_bytes(heard, "little") if len(heard) >= 2 else None

        return self.link.ask(bytes([GET_ERRORS]), find_reply, self.patience_s)
