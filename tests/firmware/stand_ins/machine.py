"""As much of the RP2040's `machine` as the firmware uses, for MicroPython's Unix port."""

import sys

mem32 = {0x40058000: 0}


class Pin:
    PULL_DOWN = 2

    def __init__(self, number):
        self.number = number


class WDT:
    def __init__(self, id=0, timeout=5000):
        mem32[0x40058000] |= 1 << 30

    def feed(self):
        pass


def unique_id():
    return b"\xe6\x61\x38\x52\x83\x4b\x2a\x2f"


def reset():
    sys.exit()  # the test's shell loop boots it again
