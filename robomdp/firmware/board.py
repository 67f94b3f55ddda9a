"""The hardware that the core needs. To support another board, subclass `Board` in one file."""


class Board:
    """The defaults describe a board with nothing attached. An absent sensor reads as []."""

    name = "board"
    serial = "0"  # letters and digits that tell this board from others of its kind
    channels = 0  # how many servos it drives
    switches = 0  # at most 15
    pulse_range_us = (500, 2500)

    def drive(self, pulses_us: list[int]) -> None:
        """Send one pulse width to each servo from now on. Zero stops that servo's pulses."""

    def switch_supply(self, on: bool) -> None:
        """Close or open the relay in the servos' supply, if there is one."""

    def read_switches(self) -> int:
        """One bit for each input that is high, the first in bit 0."""
        return 0

    def read_power(self) -> list[int]:
        """The servos' supply in mV and mA."""
        return []

    def read_tilt(self) -> list[int]:
        """Roll and pitch in mrad."""
        return []

    def read_positions(self) -> list[int]:
        """Where each servo is, as the pulse in µs that would hold it there."""
        return []


class Stream:
    """The bytes to and from the host."""

    def read(self) -> bytes:
        """Whatever has arrived, without waiting."""
        return b""

    def write(self, data: bytes) -> None:
        """Send all of `data`."""
