import base64
from html.parser import HTMLParser
from xml.etree import ElementTree

import gymnasium
import numpy as np
import pytest
from matplotlib.figure import Figure

import robomdp
from robomdp.report.check_page import write_page
from robomdp.report.page import Section
from tests.analysis.check.walks import coin, noise, walk


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text, self.figures = set(), "", {}
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        if tag == "img":
            kind, data = dict(attributes)["src"].split(",")
            assert kind == "data:image/svg+xml;base64"
            picture = ElementTree.fromstring(base64.b64decode(data))
            self.figures[dict(attributes)["alt"]] = [text.strip() for text in picture.itertext()]

    def handle_data(self, text):
        self.text += text


def test_user_text_is_escaped_and_the_page_is_self_contained(tmp_path):
    log = walk(coin)
    names = np.array(["<script>alert(1)</script>", "$x^{ 待\x01 $"])
    found = robomdp.check(
        log | {key: names[log[key]] for key in ("state", "next_state")}, discount=0.9
    )
    extra = Section('"><b>Curve', "It <i>rose</i>.", Figure())
    write_page(tmp_path / "page.html", found, "<u>$title", [extra])
    page = Page(tmp_path / "page.html")
    assert not page.tags & {"script", "link", "a", "b", "i", "u"}
    for text in (found.summary, "<u>$title", "It <i>rose</i>.", names[0]):
        assert text in page.text
    assert "\x01" not in page.text
    assert list(page.figures)[:2] == ['"><b>Curve', "The states that the policy uses"]
    assert {names[0], repr(str(names[1]))} <= set(page.figures["Transitions"])


@pytest.mark.slow
def test_a_large_model_shows_its_most_visited_states(tmp_path):
    write_page(tmp_path / "page.html", robomdp.check(walk(noise(2000)), reward=""))
    assert "the 30 most visited states" in Page(tmp_path / "page.html").text
    assert (tmp_path / "page.html").stat().st_size < 1_000_000


@pytest.mark.slow
def test_a_robot_log_gets_a_footfall_diagram(tmp_path):
    robomdp.run("tripod", steps=30, seed=0, log=tmp_path / "log")
    write_page(tmp_path / "page.html", robomdp.check(tmp_path / "log"))
    assert "left_front" in Page(tmp_path / "page.html").figures["Footfall"]


def test_figures_label_states_and_actions_by_their_ranges(tmp_path):
    log = {"x": np.arange(40) % 4 + 0.5, "action": np.arange(40) % 3 - 0.5}
    write_page(tmp_path / "page.html", robomdp.check(log, bins={"x": [1, 2.5], "action": [0.0]}))
    labels = set(Page(tmp_path / "page.html").figures["Coverage"])
    assert {"x < 1", "1 ≤ x < 2.5", "x ≥ 2.5", "action < 0"} <= labels


def test_a_failed_test_stays_open_and_the_rest_is_folded(tmp_path):
    write_page(tmp_path / "page.html", robomdp.check({"state": [0, 0, 1, 1] * 50}))
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert "<section><h2>Markov test" in page
    assert "<details><summary><h2>Coverage" in page


def test_the_figures_hold_the_models_numbers():
    shown = robomdp.check(walk(coin, episodes=400), discount=0.9).figure_data
    assert shown.transitions == pytest.approx(np.array([[0.45, 0.55]] * 2), abs=0.02)
    assert shown.policy == ("1", "1")
    assert shown.returns.observed == pytest.approx(shown.returns.predicted, abs=0.25)


def played(name, steps, folder):
    with robomdp.LogTransitions(gymnasium.make(name), folder) as env:
        env.reset(seed=0)
        for action in np.random.default_rng(0).integers(env.action_space.n, size=steps):
            if any(env.step(action)[2:4]):
                env.reset()
    return robomdp.check(folder, discount=0.95)


def test_a_markov_model_lies_on_the_diagonal_although_later_actions_are_random(tmp_path):
    returns = played("FrozenLake-v1", 6000, tmp_path).figure_data.returns
    assert returns.observed == pytest.approx(returns.predicted, abs=0.05)
    assert returns.predicted.min() > -0.02  # no reward is negative


@pytest.mark.slow
def test_a_termination_is_not_drawn_as_a_self_loop(tmp_path):
    found = played("Blackjack-v1", 1000, tmp_path / "log")
    assert not found.figure_data.transitions.diagonal().any()  # a card always changes the hand
    assert found.figure_data.termination.mean() > 0.5
    write_page(tmp_path / "page.html", found)
    assert "(ends)" in Page(tmp_path / "page.html").figures["Transitions"]
