"""Finding and opening serial ports."""

import errno
import os
import socket
import struct
import sys
from contextlib import suppress
from dataclasses import dataclass

import serial
from serial.tools import list_ports
from serial.tools.list_ports_common import ListPortInfo
from serial.urlhandler import protocol_socket

from robomdp.errors import RobotError

# A virtual device is recognised by its port, so that its replies can equal the real device's.
# Its pty has this window size, or its loopback URL ends in this fragment.
VIRTUAL_WINDOW = (0x726F, 0x626F)
VIRTUAL_FRAGMENT = "#virtual"

_LATENCY_REMEDIES = {
    "linux": "Set the USB adapter's latency timer to 1 ms, in "
    "/sys/bus/usb-serial/devices/*/latency_timer",
    "win32": "Set the USB adapter's latency timer to 1 ms, in Device Manager under the port's "
    "advanced settings",
}
# macOS has no such setting for its users. `open_port` has asked the driver already.
LATENCY_REMEDY = _LATENCY_REMEDIES.get(
    sys.platform, "Try an adapter that has no FTDI chip, and so no latency timer"
)

_IOSSDATALAT = 0x80085400  # the request of macOS that sets a serial port's receive latency
_READ_TIMEOUT_S = 0.002
_WRITE_TIMEOUT_S = 0.5
_MAKERS = {
    0x2E8A: "an RP2040 board, such as the Servo 2040",
    0x0403: "an FTDI adapter, such as the U2D2",
    0x1A86: "a WCH adapter, common with bus servos",
}
_PERMISSION_REMEDIES = {
    "linux": "Run `sudo usermod -aG dialout $USER` (on Arch, uucp), then log out and in again.",
    "darwin": "Use the port named /dev/cu.*, and allow the accessory under Privacy & Security.",
}
_BUSY_REMEDIES = {
    "linux": "`fuser -v {port}` names it; if that is ModemManager, disable it.",
    "darwin": "`lsof {port}` names it.",
}


@dataclass(frozen=True)
class UsbPort:
    port: str
    usb_id: str
    description: str


def usb_ports() -> list[UsbPort]:
    """The USB serial ports, known makers first. None is opened."""
    found = [port for port in list_ports.comports() if port.vid is not None]
    return [
        UsbPort(p.device, _usb_id(p), _MAKERS.get(p.vid or 0, p.description))
        for p in sorted(found, key=lambda p: (p.vid not in _MAKERS, p.device))
    ]


def adapter_serial(name: str) -> str | None:
    """The serial number of the USB adapter behind a port, if it has one."""
    port = _usb_port(name)
    return port.serial_number if port else None


def usb_id(name: str) -> str | None:
    """The vendor and product of the USB device behind a port, such as 0403:6014."""
    port = _usb_port(name)
    return _usb_id(port) if port else None


def _usb_port(name: str) -> ListPortInfo | None:
    names = (name.upper(), os.path.realpath(name))
    return next((p for p in list_ports.comports() if p.device in names and p.vid), None)


def _usb_id(port: ListPortInfo) -> str:
    return f"{port.vid:04x}:{port.pid:04x}"


class SocketPort(protocol_socket.Serial):
    """Faster than pyserial's own, which delays small writes, reads little and sleeps on closing."""

    _socket: socket.socket

    def open(self) -> None:
        super().open()
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def close(self) -> None:
        if self.is_open:
            self.is_open = False
            self._socket.close()

    @property
    def in_waiting(self) -> int:
        try:
            return len(self._socket.recv(4096, socket.MSG_PEEK))
        except BlockingIOError:
            return 0


def open_port(name: str, baud: int) -> serial.SerialBase:
    make_port = SocketPort if name.startswith("socket://") else serial.serial_for_url
    try:
        port = make_port(
            name, baud, timeout=_READ_TIMEOUT_S, write_timeout=_WRITE_TIMEOUT_S, exclusive=True
        )
    except (OSError, ValueError) as error:
        raise RobotError(explain_refusal(name, error)) from error
    if isinstance(port, serial.Serial):
        shorten_latency(port)
    return port


def shorten_latency(port: serial.Serial, system: str = sys.platform) -> None:
    """An FTDI chip holds a short reply back for 16 ms, unless its driver is asked for 1 ms."""
    with suppress(OSError, ValueError):  # other ports have no such timer
        if system == "linux":
            port.set_low_latency_mode(True)
        elif system == "darwin":
            import fcntl

            fcntl.ioctl(port.fileno(), _IOSSDATALAT, struct.pack("L", 1))


def explain_refusal(name: str, error: Exception, system: str = sys.platform) -> str:
    code = getattr(error, "errno", None)  # on Windows, pyserial keeps the cause only as text
    if code == errno.ENOENT or "FileNotFoundError" in str(error):
        found = ", ".join(usb.port for usb in usb_ports())
        remedy = f"These exist: {found}." if found else "Plug the robot in, with a data cable."
        return f"There is no port {name}. {remedy}"
    if code in (errno.EAGAIN, errno.EBUSY) or "PermissionError" in str(error):
        finder = _BUSY_REMEDIES.get(system, "Thonny and the Arduino IDE keep ports open.")
        return f"{name} is in use. Close the program that holds it. {finder.format(port=name)}"
    if code in (errno.EACCES, errno.EPERM):
        remedy = _PERMISSION_REMEDIES.get(system, "Ask for read and write access to it.")
        return f"You are not permitted to use {name}. {remedy}"
    return f"Cannot open {name} as a serial port ({error}). `robomdp robot ports` lists them."


def is_virtual(name: str, port: serial.SerialBase) -> bool:
    if name.startswith("socket://127.0.0.1:"):
        return name.endswith(VIRTUAL_FRAGMENT)
    try:
        return tuple(os.get_terminal_size(port.fileno())) == VIRTUAL_WINDOW
    except OSError:
        return False
