"""The device's end of a serial port: a pty or, where there is none, a loopback socket."""

import os
import select
import socket
import struct
import sys
from contextlib import suppress

from robomdp.robots.serial_port import VIRTUAL_FRAGMENT, VIRTUAL_WINDOW

HAS_PTY = sys.platform == "linux"  # elsewhere, ptys do not take the baud rates of a servo bus
_TCGETS2 = 0x802C542A  # the ioctl that reads a terminal's settings
_TERMIOS2 = struct.Struct("40xI")  # its result, which ends in the baud rate


class PtyPort:
    def __init__(self) -> None:
        import termios
        import tty

        # The host's end stays open here too, so that hosts can come and go.
        self._device_end, self._host_end = os.openpty()
        tty.setraw(self._host_end)
        termios.tcsetwinsize(self._host_end, VIRTUAL_WINDOW[::-1])
        os.set_blocking(self._device_end, False)
        self.name = os.ttyname(self._host_end)
        self._plugged = True

    @property
    def baud(self) -> int | None:
        import fcntl

        return _TERMIOS2.unpack(fcntl.ioctl(self._host_end, _TCGETS2, bytes(_TERMIOS2.size)))[0]

    def read(self, wait_s: float) -> bytes:
        ready, _, _ = select.select([self._device_end] if self._plugged else [], [], [], wait_s)
        return os.read(self._device_end, 4096) if ready else b""

    def write(self, data: bytes) -> None:
        if self._plugged:
            with suppress(BlockingIOError):  # nobody is reading
                os.write(self._device_end, data)

    def unplug(self) -> None:
        """This is permanent, since a new pty would have another name."""
        if self._plugged:
            self._plugged = False
            os.close(self._device_end)
            os.close(self._host_end)


class LoopbackPort:
    baud = None

    def __init__(self) -> None:
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._host: socket.socket | None = None
        self.name = f"socket://127.0.0.1:{self._listener.getsockname()[1]}{VIRTUAL_FRAGMENT}"

    def read(self, wait_s: float) -> bytes:
        ready, _, _ = select.select(
            list(filter(None, [self._host, self._listener])), [], [], wait_s
        )
        if self._host and self._host in ready:
            with suppress(OSError):
                data = self._host.recv(4096)
                if data:
                    return data
            self.unplug()
        elif ready:
            caller, _ = self._listener.accept()
            if self._host:
                caller.close()  # one host at a time
            else:
                caller.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                caller.setblocking(False)
                self._host = caller
        return b""

    def write(self, data: bytes) -> None:
        if self._host:
            with suppress(OSError):
                self._host.send(data)

    def unplug(self) -> None:
        """The host may connect again."""
        if self._host:
            self._host.close()
            self._host = None
