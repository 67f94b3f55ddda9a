"""As much of the RP2040's `machine` as the firmware uses, for MicroPython's Unix port."""

import sys

mem32 = {0x40058000: 0}
levels = {23: 1}  # by pin. The user button is not pressed


class Pin:
    """It writes each level of the relay's pin as a line of relay.txt."""

    IN, OUT, PULL_UP, PULL_DOWN = 0, 1, 1, 2

    def __init__(self, number, mode=None, pull=None, value=None):
        self.number = number
        if value is not None:
            self(value)

    def init(self, mode, pull):
        pass

    def __call__(self, level=None):
        if level is None:
            return levels[self.number]
        levels[self.number] = int(bool(level))
        if self.number == 26:
            with open("relay.txt", "a") as file:  # noqa: PTH123
                print(levels[26], file=file)
        return None


class ADC:
    """Behind the Servo 2040's multiplexer: switches 1 and 6 closed, 2 A, and 7.4 V past a relay."""

    def __init__(self, pin):
        pass

    def read_u16(self):
        volts = [3.3, 0, 0, 0, 0, 3.3, levels[26] * 7.4 * 3.9 / 13.9, 2 * 0.003 * 69 + 0.02]
        return round(65535 * volts[levels[22] + 2 * levels[24] + 4 * levels[25]] / 3.3)


class WDT:
    def __init__(self, id=0, timeout=5000):
        mem32[0x40058000] |= 1 << 30

    def feed(self):
        pass


def unique_id():
    return b"\xe6\x61\x38\x52\x83\x4b\x2a\x2f"


def reset():
    sys.exit()  # the test's shell loop boots it again
