"""The config of one device harms no other."""

import os
import select
import shutil
import subprocess
import tty
from contextlib import closing

import pytest

from firmware_sim import VirtualDevice
from robomdp.config import load_config
from robomdp.robots.hardware.drivers import board_probe, chica, own_firmware
from robomdp.robots.hardware.drivers.bus.families import DYNAMIXEL_AX, DYNAMIXEL_X, FEETECH
from robomdp.robots.hardware.setup.doctor import run_doctor
from tests.boards import PluggedBus, emulated_bus, eventually, patient_config

pytestmark = pytest.mark.slow

BOARDS = ["servo2040", "chica"]
BUSES = {"feetech": FEETECH, "dynamixel-ax": DYNAMIXEL_AX, "dynamixel-x": DYNAMIXEL_X}


@pytest.fixture(autouse=True)
def _boards_have_booted(monkeypatch):
    monkeypatch.setattr(chica, "_BOOT_S", 0.3)
    monkeypatch.setattr(own_firmware, "_BOOT_S", 0.3)


def refusal(port, name, **hardware):
    """What the doctor says, when allowed to set anything."""
    *_, last = run_doctor(
        port, patient_config(name, max_silence_s=0.15, **hardware), lambda _: True
    )
    assert (last.check, last.passed) == ("handshake", False)
    return last.detail


@pytest.mark.parametrize("name", BOARDS)
def test_a_board_is_named_and_still_answers(name):
    config = patient_config(name, tick_s=0.1)
    with VirtualDevice(config) as device:
        for other in {*BOARDS, *BUSES} - {name}:
            assert f"Give --config {name}" in refusal(device.port, other)
            assert not device.snapshot().powered.any()
        assert all(result.passed for result in run_doctor(device.port, config))


@pytest.mark.parametrize("name", BUSES)
def test_servos_are_left_as_they_were(name):
    with closing(PluggedBus(patient_config(name))) as bus:
        before = bus.eeproms()
        for other in {*BOARDS, *BUSES} - {name}:
            refusal(bus.port, other, ids=list(range(1, 19)))
        assert bus.eeproms() == before
        assert not bus.physics.powered.any()


@pytest.mark.parametrize("name", BUSES)
def test_a_search_through_all_ids_writes_to_no_family(name):
    bus, cable, physics = emulated_bus(load_config(name))
    before = [bytes(servo.eeprom) for servo in bus.servos]
    for family in BUSES.values():
        for size in range(3, 10):
            for servo in range(253):
                cable.from_host(family.framing.read([servo], family.model.address, size))
                bus.poll()
    assert [bytes(servo.table[: servo.eeprom_size]) for servo in bus.servos] == [
        eeprom[: bus.servos[0].eeprom_size] for eeprom in before
    ]
    assert not physics.powered.any()


def test_a_silent_micropython_is_recognised_by_its_usb_id_and_gets_no_ctrl_c_or_ctrl_d(monkeypatch):
    monkeypatch.setattr(board_probe, "usb_id", lambda _: "2e8a:0005")
    with closing(PluggedBus(patient_config("dynamixel-x"))) as listener:
        for name in [*BOARDS, *BUSES]:
            assert "runs MicroPython" in refusal(listener.port, name)
    assert not set(b"".join(listener.sent)) & set(b"\x03\x04\x05\r\n")


@pytest.mark.skipif(not shutil.which("micropython"), reason=".ci/micropython.sh installs it")
def test_a_micropython_prompt_is_named_and_keeps_its_variables(tmp_path):
    ours, hosts = os.openpty()
    tty.setraw(hosts)

    def await_output(text):
        heard = bytearray()

        def has_come():
            if select.select([hosts], [], [], 0)[0]:
                heard.extend(os.read(hosts, 4096))
            return text in heard

        eventually(has_come)

    environment = os.environ | {"HOME": str(tmp_path)}
    with subprocess.Popen(["micropython", "-i"], stdin=ours, stdout=ours, env=environment) as board:
        try:
            await_output(b">>> ")
            os.write(hosts, b"kept = 6\r")
            await_output(b">>> ")
            for name in [*BOARDS, *BUSES]:
                assert "runs MicroPython" in refusal(os.ttyname(hosts), name)
                os.write(hosts, b"kept * 7\r")
                await_output(b"\n42")
        finally:
            board.kill()
            os.close(ours)
            os.close(hosts)
