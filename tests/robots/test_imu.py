"""The BNO085's frames, and the tilt that comes from them."""

import os
import time
from contextlib import closing

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import robomdp
from firmware_sim.imu import EmulatedImu, rvc_frame
from robomdp.config.imu import ImuConfig
from robomdp.envs.opening import open_world
from robomdp.errors import ConfigError, RobotError
from robomdp.robots.sensors.bno085 import ImuFeed, take_frames
from robomdp.robots.sensors.imu import tilt_rad

# The example in the datasheet.
EXAMPLE = bytes.fromhex("AA AA DE 01 00 92 FF 25 08 8D FE EC FF D1 03 00 00 00 E7")


def test_the_datasheets_example_is_read_and_its_angles_agree_with_its_accelerations():
    (frame,) = take_frames(bytearray(EXAMPLE))
    assert frame.number == 222
    assert np.degrees(frame[1:4]) == pytest.approx([0.01, -1.10, 20.85])
    assert frame.acceleration_g == (-0.371, -0.020, 0.977)
    gravity = np.array(frame.acceleration_g)
    assert frame.up == pytest.approx(gravity / np.linalg.norm(gravity), abs=0.002)
    assert rvc_frame(222, frame.yaw_rad, frame.up)[:9] == EXAMPLE[:9]


@pytest.mark.parametrize("position", range(len(EXAMPLE)))
def test_text_damage_and_any_split_lose_only_the_damaged_frame(position):
    damaged = bytearray(EXAMPLE)
    damaged[position] ^= 0x10
    received = bytearray(b"%Hillcrest Labs\r\n\xaa" + damaged + EXAMPLE[:position])
    assert take_frames(received) == []
    received += EXAMPLE[position:] + EXAMPLE
    assert take_frames(received) == 2 * take_frames(bytearray(EXAMPLE))


def test_a_board_on_its_edge_gives_the_torsos_roll_and_pitch():
    imu = ImuConfig(port="COM9", forward="+y", up="-x")  # so that its z points right
    for roll_rad, pitch_rad in np.random.default_rng(0).uniform([-3, -1.5], [3, 1.5], (20, 2)):
        torso = Rotation.from_euler("xyz", [roll_rad, pitch_rad, 0.7])
        forward, left, up = torso.inv().apply([0, 0, 1])
        (frame,) = take_frames(bytearray(rvc_frame(0, 0, np.array([-up, forward, -left]))))
        assert tilt_rad(imu, frame.up) == pytest.approx([roll_rad, pitch_rad], abs=0.005)


@pytest.mark.parametrize("pty", [False, True][: 1 + hasattr(os, "openpty")])
def test_frames_come_through_a_port(pty):
    emulator = EmulatedImu(ImuConfig(port="COM9"), pty)
    with closing(ImuFeed(emulator.port.name)) as feed:
        feed.start()
        emulator.poll(1.0, np.array([0.2, -0.1]), 0.0)
        samples = []
        for _ in range(1000):
            samples += feed.take()
            if len(samples) > 20:
                break
            feed.wait()
    emulator.port.unplug()
    assert [sample.frame.number for sample in samples] == list(range(80, 101))
    assert tilt_rad(ImuConfig(port="COM9"), samples[-1].frame.up) == pytest.approx(
        [0.2, -0.1], 0.01
    )


def test_axes_that_coincide_or_an_unused_imu_are_refused():
    with pytest.raises(ConfigError, match="two axes"):
        robomdp.load_config({"imu": {"port": "COM9", "up": "-x"}})
    with pytest.raises(ConfigError, match="measures it"):
        robomdp.load_config({"imu": {"port": "COM9"}, "sensing": {"orientation": "absent"}})


@pytest.mark.slow
def test_it_stops_a_virtual_robot_when_it_falls_silent_or_is_turned_over():
    config = {"extends": "chica", "imu": {"port": "COM9", "forward": "-y"}}
    with open_world("virtual", config) as world:
        device = world.robot.device
        assert world.description.meaning.state_names[-2:] == ("torso_roll", "torso_pitch")
        assert np.abs(world.reset([0])[0, -2:]).max() < 0.1
        device.inject("imu")
        time.sleep(0.3)
        with pytest.raises(RobotError, match="sends no frames"):
            world.step([0])
        device.inject("imu", 0)
        world.reset([0])
        device.inject("overturned")
        assert world.step([0]).terminated[0]
        with pytest.raises(RobotError, match="does not get up"):
            world.reset([0], brought_back=True)
        assert not device.snapshot().powered.any()
