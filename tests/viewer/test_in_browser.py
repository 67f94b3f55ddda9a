"""The page in headless Chromium, served by the real commands."""

import io
import json
import re
import signal
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

import robomdp
from robomdp.channels import Channel
from robomdp.logs.reader import open_log
from robomdp.robots.body.kinematics import Body
from robomdp.robots.body.transforms import rotation
from tests.browser import command_with_page, position_of, wait_until_shown
from tests.robots.meshes import write_meshed_urdf
from tests.viewer.test_logs import rows_of, write

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("browser")]

ROBOT = "/world/robot"
FIRST_FOOT = f"{ROBOT}/joint0/joint1/joint2/contact"
MARKUP = "<img src=x onerror=throw(1)><b>bold</b>"


def visit(tab, url):
    tab.goto(url)
    wait_until_shown(tab)


def wait_until(tab, condition):
    for _ in range(1200):
        if condition():
            return
        tab.wait_for_timeout(50)
    pytest.fail("The page never got there.")


def is_at(tab, node, position_m, tolerance_m=1e-4):
    return lambda: position_of(tab, node) == pytest.approx(position_m, abs=tolerance_m)


def share_of_torso_colour(tab):
    picture = np.asarray(Image.open(io.BytesIO(tab.locator("#scene").screenshot())).convert("RGB"))
    red, _, blue = picture.astype(int).transpose(2, 0, 1)
    return (red - blue > 100).mean()


def test_a_log_is_played_scrubbed_and_searched(tab):
    robomdp.run("tripod", robot="mujoco", steps=150, seed=0, log="walk")
    rows = rows_of("walk")
    marked = replace(rows, late=np.isin(np.arange(150), [7, 120]), terminated=np.arange(150) == 149)
    belief = Channel("belief", "probability", ("sound", MARKUP), "estimated", per_tick=False)
    beliefs = np.tile(np.float32([0.25, 0.75]), (150, 1))
    marked = replace(marked, channels={**rows.channels, "belief": beliefs})
    header = open_log("walk")[0].header
    changes = {"policy": MARKUP, "channels": (*header.channels, belief)}
    write("marked", header.model_copy(update=changes), [marked])
    position = tab.locator("#position")
    with command_with_page("view", "marked", "--ghost", "hexapod", "--port", 0) as (_, url):
        visit(tab, url)
        expect(tab.locator("#subtitle")).to_contain_text(MARKUP)
        expect(tab.locator("#conditions")).to_have_text(f"{MARKUP}75%sound25%")
        wait_until(tab, lambda: share_of_torso_colour(tab) > 0.01)

        tab.get_by_label("Step", exact=True).fill("40")
        expect(position).to_have_text("Step 41 of 100, 8.20 s")
        pose = rows.channels["pose"][40]
        wait_until(tab, is_at(tab, ROBOT, pose[:3]))
        foot_m = Body(robomdp.load_config().body).feet(rows.next_state[40, :18])[0]
        wait_until(tab, is_at(tab, FIRST_FOOT, pose[:3] + rotation(*pose[3:]) @ foot_m))
        wait_until(tab, is_at(tab, "/world/ghost", pose[:3], tolerance_m=0.15))  # after 1.2 m
        expect(tab.locator("#cell")).to_contain_text("tripod")
        expect(tab.locator("tr.taken")).to_contain_text("(taken)")

        tab.keyboard.press("ArrowRight")
        expect(position).to_contain_text("Step 42 of")
        tab.get_by_text("Next late step (2)").click()
        expect(position).to_contain_text("Step 21 of 50")
        tab.get_by_text("Next late step").click()
        expect(position).to_contain_text("Step 8 of 100")
        tab.get_by_text("Next fall (1)").click()
        expect(position).to_contain_text("Step 50 of 50")
        tab.get_by_label("Step", exact=True).fill("45")
        expect(position).to_contain_text("Step 46 of 50")
        tab.get_by_role("button", name="Play").click()
        expect(position).to_have_text("Step 50 of 50, 10.00 s")


def test_a_short_run_waits_for_the_page_and_leaves_its_last_pose_there(tab):
    line = "run --policy tripod --robot mujoco --steps 3 --view --log log --json"
    with command_with_page(*line.split()) as (process, url):
        assert not Path("log").exists()
        visit(tab, url)
        assert json.loads(process.communicate(timeout=60)[0])["steps"] == 3
    expect(tab.locator("#status")).to_contain_text("ended")
    assert np.linalg.norm(position_of(tab, ROBOT)[:2]) > 0.02


def test_driving_lasts_only_while_a_key_is_held_in_a_focused_tab(tab):
    status = tab.locator("#status")
    with command_with_page("drive", "--robot", "mujoco", "--view", "--log", "log") as (
        process,
        url,
    ):
        visit(tab, url)
        expect(status).to_have_text("Standing")
        tab.keyboard.down("w")
        wait_until(tab, lambda: position_of(tab, ROBOT)[0] > 0.1)
        tab.evaluate("window.dispatchEvent(new Event('blur'))")
        expect(status).to_have_text("Standing")
        tab.keyboard.up("w")

        tab.get_by_text("Turn left").hover()
        tab.mouse.down()
        expect(status).to_have_text("Walking")
        tab.keyboard.press("Escape")
        expect(status).to_contain_text("Stopped")
        tab.mouse.up()
        expect(tab.get_by_role("button", name="Stop")).to_be_in_viewport(ratio=1)
        tab.get_by_role("button", name="Resume").click()
        expect(status).to_have_text("Standing")

        tab.keyboard.down("s")
        expect(status).to_have_text("Walking")
        other = tab.context.new_page()
        tab.close()
        other.goto(url)
        expect(other.locator("#status")).to_have_text("Standing")
        process.send_signal(signal.SIGINT)
        process.wait(60)
    commands = rows_of("log").channels["command"]
    directions = {tuple(each) for each in np.sign(commands).tolist()}
    assert directions == {(0, 0, 0), (1, 0, 0), (0, 0, 1), (-1, 0, 0)}


def test_a_served_meshed_robot_is_watched_and_stopped(tab, serve, tmp_path):
    server = serve("mujoco", {"body": {"urdf": str(write_meshed_urdf(tmp_path))}})
    with command_with_page("view", server.url, "--port", 0) as (_, url):
        visit(tab, url)
        expect(tab.locator("#status")).to_contain_text("Waiting")
        with robomdp.HexapodEnv(robot=server.url, log="log") as env:
            env.reset(seed=0)
            for action in env.description.gaits["tripod"] * 2:
                env.step(action)
            env.world.recorder.flush()
            wait_until(tab, is_at(tab, ROBOT, rows_of("log").channels["pose"][-1, :3]))
            expect(tab.locator("#actual")).to_contain_text(re.compile(r"tripod.*%"))
            tab.get_by_role("button", name="Stop").click()
            expect(tab.locator("#status")).to_have_text("Stopped")
            with pytest.raises(robomdp.errors.RobotError, match="Stop was pressed"):
                env.step(0)


def test_a_policy_walks_beside_its_model(tab):
    robomdp.learn("learned", 40, robot="mujoco", seed=0, trial_steps=0)
    with command_with_page("view", "learned/policy.npz", "--port", 0) as (_, url):
        visit(tab, url)
        expect(tab.locator("tbody#actions tr").first).to_contain_text("(taken)")
        wait_until(tab, lambda: position_of(tab, ROBOT)[0] > 0.05)


def test_learning_shows_its_curve_and_model_until_it_is_stopped(tab):
    line = "learn --robot mujoco --steps 5000 --out learned --view"
    with command_with_page(*line.split()) as (process, url):
        visit(tab, url)
        expect(tab.get_by_role("img", name="Learning curve")).to_be_visible()
        expect(tab.locator("#model-source")).to_contain_text("model.npz")
        expect(tab.locator("#cell")).to_contain_text("#")
        tab.get_by_role("button", name="Stop").dispatch_event("click")
        assert "Stop was pressed on the page" in process.communicate(timeout=60)[1]
