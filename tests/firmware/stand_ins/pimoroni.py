"""Pimoroni's helpers, on a board with switches 1 and 6 closed, 7.4 V and 2 A."""

VOLTS_AT_ADC = [3.3, 0, 0, 0, 0, 3.3, 7.4 * 3.9 / 13.9, 2 * 0.003 * 69 + 0.02]


class AnalogMux:
    selected = 0

    def __init__(self, addr0, addr1=None, addr2=None, en=None, muxed_pin=None):
        pass

    def configure_pull(self, address, pull=None):
        pass

    def select(self, address):
        AnalogMux.selected = address


class Analog:
    def __init__(self, pin, amplifier_gain=1, resistor=0, offset=0):
        self.scale, self.ohms, self.shift = 1 / amplifier_gain, resistor, offset

    def read_voltage(self):
        return self.scale * (VOLTS_AT_ADC[AnalogMux.selected] + self.shift)

    def read_current(self):
        return self.read_voltage() / self.ohms


class Button:
    def __init__(self, button):
        pass

    def raw(self):
        return False
