"""The real detector, on rendered frames and on the printed pages."""

import cmath
import sys

import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg

import robomdp
from firmware_sim.scene import Scene
from robomdp.errors import ConfigError, RobotError
from robomdp.robots.body.kinematics import Body
from robomdp.robots.hardware.setup.tag_pages import tag_pages, write_tags
from robomdp.robots.sensors.tracking import tags
from robomdp.robots.sensors.tracking.camera import TagLocator, Webcam
from tests.tracked import with_tracker

CONFIG = robomdp.load_config(with_tracker(tag_height_m=0.25))
BODY = Body(CONFIG.body)
HEIGHT_M = -BODY.stand_feet_m[:, 2].mean()
MIDDLE = np.array([1, 0.6, HEIGHT_M, 0, 0, 0])


def calibrated(scene, **changes):
    locator = TagLocator(CONFIG.tracker.model_copy(update=changes))
    for _ in range(8):
        locator.locate(scene.render([MIDDLE]))
    return locator


def located(locator, image):
    """After a jump, it takes a few frames to search the whole image."""
    return [locator.locate(image) for _ in range(7)][-1]


@pytest.fixture(scope="module")
def scene():
    return Scene(CONFIG.tracker, BODY, seed=0)


@pytest.mark.parametrize("seed", range(3))
def test_it_finds_the_pose_through_any_lens_and_at_the_tags_height(seed):
    scene = Scene(CONFIG.tracker, BODY, seed)
    locator = calibrated(scene)
    random = np.random.default_rng(seed)
    for x_m, y_m, yaw_rad in random.uniform([0.3, 0.3, -3], [1.7, 0.9, 3], (4, 3)):
        pose = located(locator, scene.render([np.array([x_m, y_m, HEIGHT_M, 0, 0, yaw_rad])]))
        assert abs(pose.position_m - complex(x_m, y_m)) < 0.005
        assert pose.heading_rad == pytest.approx(yaw_rad, abs=0.015)
        assert abs(pose.rise_m) < 0.04


def test_it_tells_a_lifted_tag_from_a_tilted_one_and_loses_a_covered_one(scene):
    locator = calibrated(scene)
    lifted = located(locator, scene.render([MIDDLE + np.array([0, 0, 0.3, 0, 0, 0])]))
    assert lifted.rise_m == pytest.approx(0.3, abs=0.04)
    tilted = located(locator, scene.render([MIDDLE + np.array([0.7, 0, 0, 0, 0.15, 0])]))
    assert abs(tilted.rise_m) < 0.06
    assert located(locator, scene.render([MIDDLE], is_covered=True)) is None
    assert "robot's tag" in locator.problem


def test_a_camera_that_is_bumped_is_calibrated_again(scene):
    locator = calibrated(scene)
    poses = [locator.locate(np.roll(scene.render([MIDDLE]), 12, axis=1)) for _ in range(24)]
    assert None in poses
    assert abs(poses[-1].position_m - (1 + 0.6j)) < 0.005


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"corners_m": ((0, 0), (2, 0), (2, 1.5), (0, 1.5))}, "corners_m"),
        ({"corners_m": ((0, 1.2), (2, 1.2), (2, 0), (0, 0))}, "anticlockwise"),
        ({"floor_tag_m": 0.12}, "0.149 m wide"),
    ],
)
def test_a_wrong_measurement_is_noticed(scene, changes, message):
    with pytest.raises(RobotError, match=message):
        calibrated(scene, **changes)


def test_it_names_a_floor_tag_that_it_cannot_see(scene):
    locator = calibrated(scene, corners_m=(*CONFIG.tracker.corners_m, (0, 0.6)))
    assert "floor tag 5" in locator.problem


def test_the_pages_hold_the_tags_to_scale_with_the_arrow_forward(tmp_path):
    px_per_m = 100 / 0.0254
    for tag, page in enumerate(tag_pages(CONFIG.tracker)):
        page.set_dpi(100)
        canvas = FigureCanvasAgg(page)
        canvas.draw()
        found = tags.TagDetector().find_all(np.array(canvas.buffer_rgba())[..., 0].copy())
        assert list(found) == [tag]
        assert tags.side_of(found[tag]) / px_per_m == pytest.approx(0.15 if tag else 0.1, rel=0.005)
        seen_from_above = found[tag].conj()
        assert cmath.phase(np.vdot(tags.CORNERS, seen_from_above)) == pytest.approx(np.pi / 2, 0.01)
    assert write_tags(None, tmp_path / "tags.pdf") == 5
    assert (tmp_path / "tags.pdf").read_bytes().startswith(b"%PDF")
    with pytest.raises(ConfigError, match="End it in .pdf"):
        write_tags(None, tmp_path / "tags.png")


def test_a_webcam_is_read_through_opencv_until_it_stops(tmp_path, scene):
    """OpenCV opens a numbered series of images as it does a camera."""
    frame = scene.render([MIDDLE])
    tags.cv2.imwrite(str(tmp_path / "0.png"), np.dstack([frame] * 3))
    webcam = Webcam(CONFIG.tracker.model_copy(update={"camera": str(tmp_path / "%d.png")}))
    assert (webcam.read() == frame).all()
    with pytest.raises(RobotError, match="has stopped"):
        webcam.read()
    webcam.close()
    for name, message in {"0.png": "is the file", "none": "Cannot open"}.items():
        with pytest.raises(RobotError, match=message):
            Webcam(CONFIG.tracker.model_copy(update={"camera": str(tmp_path / name)}))


def test_without_opencv_the_error_has_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "cv2", None)
    monkeypatch.delitem(sys.modules, tags.__name__)
    with pytest.raises(ConfigError, match="pip install"):
        __import__(tags.__name__)
