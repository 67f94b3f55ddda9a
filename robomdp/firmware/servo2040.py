"""The Pimoroni Servo 2040, on Pimoroni's build of MicroPython."""

import binascii
import gc
from time import sleep_us, ticks_ms  # type: ignore[attr-defined]

import machine
import micropython
from servo import ServoCluster
from servo import servo2040 as pins

from .board import Board
from .core import Firmware
from .usb import Console

_WATCHDOG_MS = 2000  # well above the 500 ms for which a write to USB can block
_WATCHDOG_CONTROL, _WATCHDOG_ENABLE = 0x40058000, 1 << 30  # the RP2040's register, and its bit
_SETTLING_US = 10  # of the multiplexer, as in Pimoroni's C++ driver
_RELAY_PIN = 26  # A0, active high, as MakeYourPet's hexapod is wired

# What the ADC's full scale of 16 bits stands for. These are integers, since floats are allocated.
_FULL_SCALE_MV = round(3300 / pins.VOLTAGE_GAIN)
_FULL_SCALE_MA = round(3300 / pins.CURRENT_GAIN / pins.SHUNT_RESISTOR)
_OFFSET_MA = round(1000 * pins.CURRENT_OFFSET / pins.CURRENT_GAIN / pins.SHUNT_RESISTOR)
_HALF_SCALE = 1 << 15


class Servo2040(Board):
    name = "Servo 2040"
    channels = pins.NUM_SERVOS
    switches = pins.NUM_SENSORS

    def __init__(self) -> None:
        self.serial = binascii.hexlify(machine.unique_id()).decode()
        gc.collect()  # the cluster needs one large block of memory
        self._servos = ServoCluster(0, 0, list(range(pins.SERVO_1, pins.SERVO_18 + 1)))
        self._relay = machine.Pin(_RELAY_PIN, machine.Pin.OUT, value=0)
        # All eight inputs share one ADC, behind a multiplexer. Pimoroni's Analog and AnalogMux
        # would take 2 ms to read them.
        self._read_adc = machine.ADC(pins.SHARED_ADC).read_u16
        self._adc_pin = machine.Pin(pins.SHARED_ADC)
        address_pins = pins.ADC_ADDR_0, pins.ADC_ADDR_1, pins.ADC_ADDR_2
        self._address_bits = [machine.Pin(pin, machine.Pin.OUT) for pin in address_pins]

    @micropython.native
    def drive(self, pulses_us: list[int]) -> None:
        set_pulse = self._servos.pulse  # which disables a servo at 0
        for channel in range(len(pulses_us)):
            set_pulse(channel, pulses_us[channel], False)  # False: not loaded yet
        self._servos.load()

    def switch_supply(self, on: bool) -> None:
        self._relay(on)

    @micropython.native
    def read_switches(self) -> int:
        self._adc_pin.init(machine.Pin.IN, machine.Pin.PULL_DOWN)
        bits, first = 0, pins.SENSOR_1_ADDR
        for switch in range(self.switches):
            if self._read_input(first + switch) >= _HALF_SCALE:
                bits |= 1 << switch
        return bits

    @micropython.native
    def read_power(self) -> list[int]:
        self._adc_pin.init(machine.Pin.IN, None)
        millivolts = self._read_input(pins.VOLTAGE_SENSE_ADDR) * _FULL_SCALE_MV >> 16
        milliamps = (self._read_input(pins.CURRENT_SENSE_ADDR) * _FULL_SCALE_MA >> 16) + _OFFSET_MA
        return [millivolts, milliamps if milliamps > 0 else 0]

    @micropython.native
    def _read_input(self, address: int) -> int:
        bit_0, bit_1, bit_2 = self._address_bits
        bit_0(address & 1)
        bit_1(address & 2)
        bit_2(address & 4)
        sleep_us(_SETTLING_US)
        return self._read_adc()


def main() -> None:
    """Serve the host until it says QUIT or the user button is pressed."""
    board, console = Servo2040(), Console()
    button = machine.Pin(pins.USER_SW, machine.Pin.IN, machine.Pin.PULL_UP)
    watchdog = machine.WDT(timeout=_WATCHDOG_MS)  # the pulses would outlive a hung program
    try:
        firmware = Firmware(ticks_ms, console, board)
        while firmware.running:
            watchdog.feed()
            firmware.poll()
            if not button():  # pressed
                firmware.quit()
    finally:
        board.drive([0] * board.channels)
        board.switch_supply(False)
        console.close()
        # MicroPython has no call that stops it, and it would reset the board during a flash.
        machine.mem32[_WATCHDOG_CONTROL] &= ~_WATCHDOG_ENABLE
