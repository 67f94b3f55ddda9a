import fcntl
import socket
import struct
import termios
from contextlib import closing

import pytest

from firmware_sim import ports
from robomdp.errors import RobotError
from robomdp.robots.hardware.link import Link
from robomdp.robots.serial_port import open_port, shorten_latency
from tests.boards import eventually, unsigned_port


@pytest.fixture
def ioctls(monkeypatch):
    """An open port, and what it asks of the system from now on."""
    device, calls = unsigned_port(), []
    with closing(open_port(device.name, 115_200)) as port:
        monkeypatch.setattr(fcntl, "ioctl", lambda _, *call: calls.append(call))
        yield port, calls
    device.unplug()


def test_macos_is_asked_for_the_least_latency(ioctls):
    port, calls = ioctls
    shorten_latency(port, "darwin")
    # _IOW('T', 0, unsigned long), by the rule in sys/ioccom.h
    assert calls == [(0x80000000 | 8 << 16 | ord("T") << 8, struct.pack("L", 1))]


def test_linux_is_asked_for_the_least_latency(ioctls):
    port, calls = ioctls
    shorten_latency(port, "linux")
    request, serial_struct = calls[-1]
    assert (request, serial_struct[4]) == (termios.TIOCSSERIAL, 1 << 13)  # ASYNC_LOW_LATENCY


def test_a_socket_sends_small_writes_at_once_and_counts_what_waits():
    device = ports.LoopbackPort()
    with closing(open_port(device.name, 115_200)) as port:
        assert port._socket.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)
        assert port.in_waiting == 0
        device.read(1)
        device.write(bytes(300))
        eventually(lambda: port.in_waiting == 300)
    device.unplug()


def test_a_socket_that_is_closed_at_the_far_end_has_vanished():
    device = ports.LoopbackPort()
    with closing(Link(device.name, 115_200, retry_s=0.01)) as link:
        device.read(1)
        device.unplug()
        with pytest.raises(RobotError, match="vanished"):
            link.listen(lambda _: None, 5)
