"""The Pimoroni Servo 2040, on Pimoroni's build of MicroPython."""

import binascii
import gc
import time

import machine
from pimoroni import Analog, AnalogMux, Button
from servo import ServoCluster
from servo import servo2040 as pins

from .board import Board
from .core import Firmware
from .usb import Console

_WATCHDOG_MS = 2000  # well above the 500 ms for which a write to USB can block
_WATCHDOG_CONTROL, _WATCHDOG_ENABLE = 0x40058000, 1 << 30  # the RP2040's register, and its bit
_HIGH_V = 1.65


class Servo2040(Board):
    name = "Servo 2040"
    channels = pins.NUM_SERVOS
    switches = pins.NUM_SENSORS

    def __init__(self) -> None:
        self.serial = binascii.hexlify(machine.unique_id()).decode()
        gc.collect()  # the cluster needs one large block of memory
        self._servos = ServoCluster(0, 0, list(range(pins.SERVO_1, pins.SERVO_18 + 1)))
        shared = pins.SHARED_ADC
        self._sensor, self._voltage = Analog(shared), Analog(shared, pins.VOLTAGE_GAIN)
        self._current = Analog(shared, pins.CURRENT_GAIN, pins.SHUNT_RESISTOR, pins.CURRENT_OFFSET)
        self._selector = AnalogMux(
            pins.ADC_ADDR_0, pins.ADC_ADDR_1, pins.ADC_ADDR_2, muxed_pin=machine.Pin(shared)
        )
        for switch in range(self.switches):
            self._selector.configure_pull(pins.SENSOR_1_ADDR + switch, machine.Pin.PULL_DOWN)

    def drive(self, pulses_us: list[int]) -> None:
        for channel, pulse in enumerate(pulses_us):
            if pulse:
                self._servos.pulse(channel, pulse, load=False)
            else:
                self._servos.disable(channel, load=False)
        self._servos.load()

    def read_switches(self) -> int:
        bits = 0
        for switch in range(self.switches):
            self._selector.select(pins.SENSOR_1_ADDR + switch)
            if self._sensor.read_voltage() > _HIGH_V:
                bits |= 1 << switch
        return bits

    def read_power(self) -> list[int]:
        self._selector.select(pins.VOLTAGE_SENSE_ADDR)
        millivolts = int(1000 * self._voltage.read_voltage())
        self._selector.select(pins.CURRENT_SENSE_ADDR)
        return [millivolts, int(1000 * self._current.read_current())]


def main() -> None:
    """Serve the host until it says QUIT or the user button is pressed."""
    board, button, console = Servo2040(), Button(pins.USER_SW), Console()
    watchdog = machine.WDT(timeout=_WATCHDOG_MS)  # the pulses would outlive a hung program
    try:
        firmware = Firmware(time.ticks_ms, console, board)  # type: ignore[attr-defined]
        while firmware.running:
            watchdog.feed()
            firmware.poll()
            if button.raw():
                firmware.quit()
    finally:
        board.drive([0] * board.channels)
        console.close()
        # MicroPython has no call that stops it, and it would reset the board during a flash.
        machine.mem32[_WATCHDOG_CONTROL] &= ~_WATCHDOG_ENABLE
