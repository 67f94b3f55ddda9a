import math
import random
from contextlib import suppress

import numpy as np
import pytest

from robomdp.errors import FileError
from robomdp.robots.hardware.setup.chica_file import read_chica_file
from tests.robots.hardware.chica_files import TEXT, written


def test_the_stock_measures_put_a_leg_at_each_corner_and_side(tmp_path):
    robot = read_chica_file(written(tmp_path))
    assert (robot.coxa_m, robot.femur_m, robot.tibia_m, robot.belly_m) == (0.043, 0.08, 0.134, 0.04)
    assert np.degrees(robot.stand_rad) == pytest.approx([0, 35, -22])
    yaws_deg = [math.degrees(leg.yaw_rad) for leg in robot.legs]
    assert yaws_deg == pytest.approx([45, 90, 135, -45, -90, -135], abs=0.05)
    assert (robot.legs[0].name, robot.legs[0].hip_m) == ("left_front", (0.0835, 0.063, -0.01))
    assert (robot.legs[4].name, robot.legs[4].hip_m) == ("right_middle", (0, -0.0815, -0.01))
    assert [leg.switch for leg in robot.legs] == [6, 4, 2, 5, 3, 1]
    assert [servo.channel for servo in robot.legs[0].servos] == [16, 17, 18]
    assert (robot.min_voltage_v, robot.max_current_a) == (6, 10)


@pytest.mark.parametrize(
    "data",
    [
        b"\xef\xbb\xbf" + TEXT.partition("\n")[2].replace("\n", "\r\n").encode(),
        TEXT.replace("\n", "\r").encode(),
        TEXT.replace(" ", "\t").lower().encode(),
        TEXT.replace("\n", "  # 45°\n\n  ").encode("cp1252"),
        TEXT.replace(" ", "\N{NO-BREAK SPACE}").replace("134", "134,0").encode(),
        f"Calibrated on Monday\n{TEXT}{TEXT}".encode(),
    ],
    ids=range(6),
)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, data):
    (tmp_path / "saved.txt").write_bytes(data)
    assert read_chica_file(tmp_path / "saved.txt") == read_chica_file(written(tmp_path))


def test_switches_and_cut_offs_may_be_left_out(tmp_path):
    assert read_chica_file(written(tmp_path, "TS_L1", "# TS_L1")).legs[0].switch is None
    assert read_chica_file(written(tmp_path, "WARN_", "#")).min_voltage_v is None
    assert not read_chica_file(written(tmp_path, "P23 1", "P23 0")).legs[0].high_when_down


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("L12 P16", "L12 S04", "line 3, L12: S04 is on a second board"),
        ("L12 P16", "L12 P15", "line 3, L12: L11 is on P15 too"),
        ("L12 P16", "L12 P18", "give P0 to P17"),
        ("L12 P16", "L12", "line 3, L12: found 2 values"),
        ("L12 P16", "L11 P16", "line 3, L11: an earlier line"),
        ("2030", "2,030", "line 2, L11: found '2,030'. Give a number from 500 to 2500"),
        ("2030", "1030", "too close"),
        ("P23 1", "P23 yes", "Give 1 for active high"),
        ("RELAY P26 1", "RELAY P26 0", "Make the relay active high"),
        ("RELAY P26", "RELAY P27", "give P26"),
        ("FEMUR_LEN 80", "FEMUR_LEN nan", "found 'NAN'"),
        ("FEMUR_LEN 80", "", "no line for FEMUR_LEN"),
        ("# My", "\0", "not a Chica file"),
    ],
)
def test_a_faulty_line_is_named(tmp_path, old, new, message):
    with pytest.raises(FileError, match=message):
        read_chica_file(written(tmp_path, old, new))


def test_any_damage_gives_a_valid_robot_or_a_file_error(tmp_path):
    chance, path = random.Random(0), tmp_path / "damaged.txt"
    scraps = [b"", b"\n", b" ", b"-", b".", b"#", b"9" * 5000, b"1e999", b"\xff", "²٣".encode()]
    for _ in range(400):
        data = bytearray(TEXT.encode())
        at = chance.randrange(len(data))
        data[at : at + chance.randrange(3)] = chance.choice([*scraps, chance.randbytes(1)])
        path.write_bytes(data)
        with suppress(FileError):
            servos = [servo for leg in read_chica_file(path).legs for servo in leg.servos]
            assert sorted(servo.channel for servo in servos) == list(range(1, 19))
            assert all(500 < servo.centre_us < 2500 for servo in servos)
